/*
 * The gang's protocol, for one member. It has no clock and never sleeps: each step looks at the
 * folder once, and says when the next is due.
 */
#pragma once

#include "evict/gang/lockdir.h"
#include "evict/gang/pace.h"

enum {
	MEMBER_GONE = -1,
	/* A single failed read may have met a write, or a file server's failover. */
	MISREADS_BELIEVED = 3,
};

struct roster;

struct member {
	const struct gang_config *config;
	struct pace pace;
	int dir_fd;
	struct gang_report report;
	struct gang_view view;
	struct lockfile self;	/* as last written; the courier adds CPU time and memory */
	struct lockfile leader; /* as last believed, or as written when leading */
	struct pulse leader_pulse;
	struct roster *roster; /* while leading */
	int misreads[LOCKFILE_FAILURE + 1];
	int64_t now_ms;
	int64_t began_ms;
	int64_t news_ms;
	int64_t beat_due_ms;
	int64_t outer_due_ms; /* by when the outer supervisor has to answer, once asked */
	bool outer_answered;
	bool unpublished;
	bool looked;
	bool posted_eviction;
	bool posted_failure;
	bool gone;
};

void member_init(struct member *member, const struct gang_config *config, int64_t now_ms);
void member_free(struct member *member);
void member_report(struct member *member, const struct gang_report *report, int64_t now_ms);

/* Returns the milliseconds until the next step, or MEMBER_GONE once it has left. */
int64_t member_step(struct member *member, int64_t now_ms);

/* Whether it waits for the others, and so looks at them on every step. */
bool member_is_waiting(const struct member *member);

/* The rest is for the parts of a step: join, follower, leader and nest. */

bool member_is_evicted(const struct member *member);
bool member_has_failed(const struct member *member);

/* Put ERROR, unless it is none, in the view as the trouble with a file. Returns ERROR. */
int member_trouble(struct member *member, const char *verb, const char *name, int error);

/* Note EVICTION, which the gang knows of already, unless it is none or not the first. */
void member_learn(struct member *member, const struct eviction *eviction);

/* Evict the gang because of EVICTION, which this member has found out or been told. */
void member_evict(struct member *member, const struct eviction *eviction);

/* The same for a member that is lost or absent. */
void member_mourn(struct member *member, enum eviction_reason reason, int rank, const char *host);

/* Read the leader's file. Returns whether there was an answer; FILE is zeroed if it is no use. */
bool member_read_leader(struct member *member, struct lockfile *file);
void member_read_failure(struct member *member);
