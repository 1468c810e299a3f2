/* What we have told the controller, and what a hook could not tell it. Failures are -errno. */
#pragma once

#include "drain/reason.h"

enum {
	DRAIN_MAX_RESUMES = 256 /* remembered; a max_resumes above this is no limit */
};

struct drain_memory {
	bool open;	       /* the controller must be looked at again, even without faults */
	bool own;	       /* nobody else had a hand in the drain when we last looked */
	bool worn_out;	       /* max_resumes kept this very drain in place */
	char ours[REASON_MAX]; /* our part of the reason, as read back */
	int64_t reason_time_s; /* as read back */
	char sent[REASON_MAX]; /* our part as written, until it has been read back */
	size_t resume_count;
	int64_t resumes_s[DRAIN_MAX_RESUMES]; /* oldest first */
};

/* With no record, or one that cannot be read, nothing is remembered and so nothing is lifted. */
void drain_memory_load(struct drain_memory *memory);
int drain_memory_save(const struct drain_memory *memory);

/* How many drains we lifted in the day before NOW_S. */
size_t drain_memory_resumes(const struct drain_memory *memory, int64_t now_s);
void drain_memory_add_resume(struct drain_memory *memory, int64_t now_s);

/* Kept apart from the above, so that a hook can leave it without waiting for a lock. */
struct drain_undelivered {
	char ours[REASON_MAX]; /* empty if there is none */
	int64_t since_s;
};

void drain_undelivered_load(struct drain_undelivered *undelivered);
int drain_undelivered_save(const struct drain_undelivered *undelivered);
int drain_undelivered_clear(void);
