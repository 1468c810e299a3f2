/*
 * The folders in which tidynode keeps what it knows. FOLDER is one of the three below or a folder
 * in one, as in STATE_LASTING "/faults". Failures are -errno.
 */
#pragma once

#include "sys/record.h"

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

/* Call VISIT for each file in FOLDER, if that exists. Stops at a nonzero result and returns it. */
int state_each(const char *folder, int (*visit)(int dir_fd, const char *name, void *data),
	       void *data);

/* Remove the half-written files of programs that were killed. */
void state_drop_drafts(void);
