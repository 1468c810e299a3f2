/*
 * What all sweeps share: whether they act, what they count, and who is told.
 *
 * A sweep takes no lock and has no deadline. It runs in a worker that may be killed at any
 * point, and running it again finishes the work. It carries on past an item that fails, and
 * returns the first such error. A dry run is the same code, but cleanup/destroy.c leaves out the
 * last system call. So it counts and reports what a real run would, unless that call were to fail.
 */
#pragma once

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "sys/text.h"

enum {
	SWEEP_MAX_SURVIVORS = 8,
	SWEEP_COMMAND_SIZE = 64,
	SWEEP_CGROUP_SIZE = 160,
	SWEEP_MAX_LISTED = 1000, /* of each kind */
	SWEEP_NAMES_BYTES = 256 * 1024,
};

#define SWEEP_LOCKED_ERROR (-EDEADLK) /* the failure of an entry that somebody has locked */

enum sweep_mode {
	SWEEP_DRY_RUN,
	SWEEP_ACT,
};

enum sweep_kind {
	SWEEP_PROCESS,
	SWEEP_SEGMENT,
	SWEEP_SEMAPHORES,
	SWEEP_MESSAGE_QUEUE,
	SWEEP_POSIX_QUEUE,
	SWEEP_FILE, /* any entry but a folder */
	SWEEP_FOLDER,
	SWEEP_MOUNT,
	SWEEP_KINDS,
};

enum sweep_verdict {
	SWEEP_REMOVED, /* for a process, signalled; for a mount, detached */
	SWEEP_TRASHED, /* a folder, with all in it; counts as one removed folder */
	/* The rest stay. */
	SWEEP_OTHER_OWNER,
	SWEEP_CLOSED, /* another's folder, which was not looked into */
	SWEEP_KEEP_GLOB,
	SWEEP_KEEP_FOLDERS,
	SWEEP_RECENT,
	SWEEP_NOT_EMPTY,
	SWEEP_MOUNTED,
	SWEEP_OURSELVES, /* this process, or one that it depends on */
	SWEEP_SPARED,	 /* it may be part of a job or of other work that goes on */
	SWEEP_SURVIVED,	 /* follows the same process's SWEEP_REMOVED */
	SWEEP_FAILED,
};

struct sweep_item {
	enum sweep_kind kind;
	enum sweep_verdict verdict;
	int error; /* -errno with SWEEP_FAILED */
	uid_t uid;
	int id; /* a pid or a System V id */
	/*
	 * A command name, a queue's name or a path; "" for System V objects. Not escaped. A path
	 * that PATH_MAX cannot hold has "..." in place of its middle.
	 */
	const char *name;
	uint64_t bytes; /* allocated to a file, however many links it has; the size of a segment */
	const char *cgroup; /* of a process that goes as its user's, or else "" or NULL */
};

/* A process that outlived SIGKILL. */
struct sweep_survivor {
	pid_t pid;
	uid_t uid;
	int64_t started_ms; /* as in proc_stat: tells it from a later process with that pid */
	char state;
	unsigned waited_s;
	char command[SWEEP_COMMAND_SIZE];
};

/*
 * Starts zeroed, and adds up over any number of sweeps of one process. It holds no pointer, and
 * is consistent at every instant, so it can be in shared memory and outlive a killed worker.
 */
struct sweep_tally {
	_Atomic uint64_t removed[SWEEP_KINDS];
	_Atomic uint64_t bytes;
	_Atomic uint64_t mounts_left;
	_Atomic bool postponed; /* some folders of other owners were not searched */
	_Atomic uint64_t failures;
	_Atomic uint64_t survivor_count; /* the first SWEEP_MAX_SURVIVORS are described */
	struct sweep_survivor survivors[SWEEP_MAX_SURVIVORS];
	struct {
		enum sweep_kind kind;
		int error; /* -errno */
		int id;
		char name[PATH_MAX];
	} first_failure;      /* if there are failures */
	char cause[TEXT_MAX]; /* of a failure that is about no item, or "" */
};

/*
 * The items that an event names: the first SWEEP_MAX_LISTED of each kind that went or failed to.
 * Like the tally, it starts zeroed and is consistent at every instant. Each name points into NAMES,
 * which has the same address in a worker and in its parent.
 */
struct sweep_list {
	_Atomic size_t count;
	bool cut; /* there were more */
	size_t per_kind[SWEEP_KINDS];
	size_t names_used;
	struct sweep_item items[SWEEP_KINDS * SWEEP_MAX_LISTED];
	char names[SWEEP_NAMES_BYTES];
};

/* Is told of every item, from any thread but one call at a time. ITEM lasts for the call. */
typedef void sweep_observer(const struct sweep_item *item, void *data);

/* Set the first five members and zero the rest. */
struct sweep {
	enum sweep_mode mode;
	struct sweep_tally *tally;
	struct sweep_list *list;  /* or NULL */
	sweep_observer *observer; /* or NULL */
	void *observer_data;

	pthread_mutex_t lock;
	_Atomic bool list_is_full[SWEEP_KINDS]; /* then no more paths need be built for it */
};

/* "process", "segment", "file", ... */
const char *sweep_kind_name(enum sweep_kind kind);

/* "removed", or why the item stays: "another user's", ... */
const char *sweep_verdict_text(enum sweep_verdict verdict);

/* strerror(), with plain words for SWEEP_LOCKED_ERROR. ERROR is negative. */
const char *sweep_strerror(int error);

/* Whether the first failure in TALLY is one that any user can cause, by using a tree as it goes. */
bool sweep_met_tree_in_use(const struct sweep_tally *tally);

/* "cannot remove file /tmp/x: ...", for the first failure in TALLY. Returns WHY. */
char *sweep_describe_failure(const struct sweep_tally *tally, char why[static TEXT_MAX]);

/* For the sweeps themselves. */

/* Whether sweep_note() may read the name of ITEM. */
bool sweep_wants_name(const struct sweep *sweep, const struct sweep_item *item);

/* Count and list ITEM, and tell the observer. */
void sweep_note(struct sweep *sweep, const struct sweep_item *item);

void sweep_note_survivor(struct sweep *sweep, const struct sweep_survivor *survivor);
