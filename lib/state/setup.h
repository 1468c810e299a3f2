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

/* The key NAME of the folder number INDEX in a record: "scratch", "scratch.1" and so on. */
#define SETUP_KEY(name, index) ((index) ? TEXT("%s.%zu", (name), (size_t)(index)) : (name))

/* Identifies the folder with this struct stat, from any mount namespace. */
#define SETUP_INODE(status) \
	TEXT("%ju:%ju", (uintmax_t)(status)->st_dev, (uintmax_t)(status)->st_ino)

enum {
	SETUP_MAX_NAMES = 10,
	SETUP_NAME_SIZE = 320,
	SETUP_FAILURE_SIZE = 512,
};

struct setup_list {
	size_t count;
	char names[SETUP_MAX_NAMES][SETUP_NAME_SIZE];
};

/* How large a folder may grow. */
struct size_limit {
	int64_t bytes;	   /* 0 for no limit */
	int64_t max_bytes; /* if not 0, the job's --tmp sets BYTES, up to this */
	uint32_t project;  /* of its quota; 0 if it is to be a tmpfs */
};

struct setup_storage {
	char location[SETUP_NAME_SIZE]; /* of the holder; "" if that is in the node's folder itself
					 */
	struct size_limit limit;
};

struct setup {
	struct setup_list folders; /* those that the job has its own of */
	struct setup_list inodes;  /* SETUP_INODE() of each of those on the node */
	struct setup_list shown;   /* the node's folders, directly in those, that it still sees */
	struct setup_storage storage[SETUP_MAX_NAMES]; /* of each of FOLDERS */
	bool ipc;				       /* it has an IPC namespace */
	bool has_scratch; /* in report mode its folders have names, but are not made */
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

/* The same for the limit of the folder whose own key is KEY. */
void size_limit_put(struct record *record, const char *key, const struct size_limit *limit);
int size_limit_get(const struct record *record, const char *key, struct size_limit *limit);

bool setup_is_private(const struct setup *setup);

/* The folder that has the job's holder for its private folder number INDEX. */
const char *setup_location(const struct setup *setup, size_t index);

/* In that holder, the name of the folder that the job sees in place of the node's. */
#define SETUP_CONTENTS(setup, index) setup_contents((char[TEXT_MAX]){ 0 }, (setup), (index))
char *setup_contents(char name[static TEXT_MAX], const struct setup *setup, size_t index);

bool setup_list_has(const struct setup_list *list, const char *name);

/* Add NAME, unless it is there. Returns 0, -E2BIG if LIST is full, or -ENAMETOOLONG. */
int setup_list_add(struct setup_list *list, const char *name);

/* The first folder of LIST that is PATH or has it below it, or NULL. */
const char *setup_list_holding(const struct setup_list *list, const char *path);
