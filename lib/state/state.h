/*
 * The folders in which tidynode keeps what it knows. FOLDER is one of the three below or a folder
 * in one, as in STATE_LASTING "/faults". Failures are -errno.
 */
#pragma once

#include <limits.h>

#include "sys/record.h"
#include "sys/text.h"

#define STATE_RUNTIME "/run/tidynode"	  /* gone after a reboot */
#define STATE_LASTING "/var/lib/tidynode" /* outlives a reboot */
#define STATE_LOGS "/var/log/tidynode"

enum state_access {
	STATE_EXISTING, /* -ENOENT if nothing was ever stored there */
	STATE_CREATE,
};

/* Returns a descriptor that the caller owns; -EPERM if others than root can write to FOLDER. */
int state_open(const char *folder, enum state_access access);

/* record_read() and record_write() in FOLDER. */
int state_load(const char *folder, const char *name, const char *kind, int newest_version,
	       struct record *record);
int state_store(const char *folder, const char *name, struct record *record,
		enum file_durability durability);

/* Returns 0 also when NAME is gone already. */
int state_remove(const char *folder, const char *name);

/* Add the names of FOLDER's files to NAMES. A folder that does not exist has none. */
int state_list(const char *folder, struct strings *names);

/* Remove the half-written files of programs that were killed. */
void state_drop_drafts(void);

/* The same for the drafts of the file NAME in FOLDER, which need not be one of ours. */
void state_drop_drafts_of(const char *folder, const char *name);

/* A readable file name that differs from key to key. Returns BUFFER. */
char *state_file_name(char buffer[static NAME_MAX + 1], const char *key);
#define STATE_FILE_NAME(key) state_file_name((char[NAME_MAX + 1]){ 0 }, (key))

/*
 * Records that should outlive a reboot, but must be stored even if /var is full or read-only, since
 * that is itself a reason to drain. They go to SUBFOLDER of STATE_LASTING or else of STATE_RUNTIME.
 * A record's kind is the name of its subfolder, and its version is STATE_LASTING_VERSION.
 */
enum {
	STATE_LASTING_VERSION = 1
};
int state_load_lasting(const char *subfolder, const char *key, struct record *record);
int state_store_lasting(const char *subfolder, const char *key, const struct record *record);
int state_remove_lasting(const char *subfolder, const char *key);

/* Flags are empty files, which last until the next reboot. */
#define FLAG_MATCHED "matched" /* every job that the controller had here was in the ledger */
#define FLAG_BUSY "busy"       /* a job has started since the node was last found idle */
#define FLAG_DRAIN_SEEN                                                                     \
	"drain-seen"	       /* the controller has no drain of ours that is not on record \
				*/
#define FLAG_TRASH "trash"     /* the reaper has something new to do */
#define FLAG_REAPING "reaping" /* the reaper has begun a round and not ended it */
#define FLAG_AGED "aged"       /* old files have been looked for */
/* A job of this user has started since they were last found absent. */
#define FLAG_USER(uid) TEXT("user.%u", (uid))

/* Set NAME, or renew its time. */
int flag_set(const char *name);
int flag_clear(const char *name);

bool flag_is_set(const char *name);

/* Whether NAME was set within the last DURATION_MS. */
bool flag_is_fresh(const char *name, int64_t duration_ms);
