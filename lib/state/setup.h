/* What the Prolog arranges for a job on the plugin's behalf: the part of a record that it reads. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "sys/record.h"
#include "sys/text.h"

/* The job's options, which Slurm hands from the plugin to the hooks with SPANK_ before the name. */
#define SETUP_OPTION_KEEP "TIDYNODE_KEEP_SCRATCH_MS"
#define SETUP_OPTION_OPT_OUT "TIDYNODE_NO_PRIVATE_TMP"

/* In a job's holder, the folder that it sees in place of the node's. */
#define SETUP_CONTENTS "contents"

/* Identifies the folder with this struct stat, from any mount namespace. */
#define SETUP_INODE(status) \
	TEXT("%ju:%ju", (uintmax_t)(status)->st_dev, (uintmax_t)(status)->st_ino)

enum {
	SETUP_MAX_NAMES = 8,
	SETUP_NAME_SIZE = 320,
	SETUP_FAILURE_SIZE = 512,
};

struct setup_list {
	size_t count;
	char names[SETUP_MAX_NAMES][SETUP_NAME_SIZE];
};

struct setup {
	struct setup_list folders;   /* those that the job has its own of */
	struct setup_list inodes;    /* SETUP_INODE() of each of those on the node */
	struct setup_list shown;     /* the node's folders, directly in those, that it still sees */
	struct setup_list variables; /* to be set to its scratch folder */
	bool ipc;		     /* it has an IPC namespace */
	bool has_scratch;	     /* in report mode that has a name, but is not made */
	bool may_opt_out;
	bool in_container;     /* Slurm has a mount namespace of its own for the tasks */
	bool signals_children; /* SignalChildrenProcesses in cgroup.conf */
	int64_t keep_ms;       /* how long scratch stays after the job */
	int64_t max_keep_ms;
	char failure[SETUP_FAILURE_SIZE]; /* why no step may run, as one printable line; or "" */
};

/* Add SETUP's fields to a record, or take them from one. Whatever a record lacks is zero. */
void setup_put(struct record *record, const struct setup *setup);
int setup_get(const struct record *record, struct setup *setup);

bool setup_is_private(const struct setup *setup);

bool setup_list_has(const struct setup_list *list, const char *name);

/* Add NAME, unless it is there. Returns 0, -E2BIG if LIST is full, or -ENAMETOOLONG. */
int setup_list_add(struct setup_list *list, const char *name);

/* The first folder of LIST that is PATH or has it below it, or NULL. */
const char *setup_list_holding(const struct setup_list *list, const char *path);
