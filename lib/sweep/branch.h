/* What a walk does to one folder or file. tree.c decides the order and the thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "sweep/policy.h"
#include "sweep/sweep.h"

/*
 * A folder this deep gives up its descriptor while the walk is further down, and gets it back
 * through "..". So it must be read to its end first, and all below it is one thread's work.
 */
enum {
	BRANCH_DEEP = 32,
};

struct walk {
	struct sweep *sweep;
	const struct policy *policy;
	const char *root_path;
	_Atomic int first_error;
};

/* A folder that is being swept, or waits to be. */
struct branch {
	struct branch *parent; /* NULL for the root */
	struct branch *next;   /* in a list of those that wait */
	uint64_t identity;
	int fd; /* -1 until it is entered */
	unsigned depth;
	uid_t uid;
	enum sweep_verdict verdict;
	_Atomic unsigned holds; /* one for each reader, and each branch in it */
	_Atomic bool occupied;	/* something in it stays */
	bool entered;
	char name[];
};

/* The folder FD, opened anew, with one hold. NULL after noting a failure. */
struct branch *branch_root(struct walk *walk, int fd);

/* A branch with one hold for NAME in PARENT, which may be a folder. NULL after noting a failure. */
struct branch *branch_new(struct walk *walk, struct branch *parent, const char *name);

/* Open and judge BRANCH. Returns whether it is to be read; if not, it has been dealt with. */
bool branch_enter(struct walk *walk, struct branch *branch);

/* Deal with the entry NAME of BRANCH, which is not a folder. */
void branch_sweep_file(struct walk *walk, struct branch *branch, const char *name);

/* Note that BRANCH could not be read to its end. */
void branch_fail(struct walk *walk, struct branch *branch, int error);

/* Drop a hold. The last one removes the folder if it is to go, and drops a hold of its parent. */
void branch_release(struct walk *walk, struct branch *branch);
