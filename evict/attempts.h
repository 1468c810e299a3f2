/*
 * Keeps a job from being rerun for ever. Attempts that ended with no confirmed save are counted in
 * a small file, which a job that saves as it should never has.
 */
#pragma once

#include <limits.h>

#include "evict/eviction.h"
#include "evict/options.h"
#include "evict/scheduler.h"

struct attempts {
	int restarts; /* for TIDYNODE_RESTART_COUNT */
	int unsaved;  /* attempts in a row, before this one, with no confirmed save */
	int limit;
	bool keeps_restarts; /* the job has a name, but no scheduler counts for it */
	bool on_file;
	bool is_own; /* the file was written for this very command */
	int64_t command;
	char folder[PATH_MAX];
	char name[NAME_MAX + 1];
};

/* Read the count for the job, whose command is ARGV. A gang has one, and other tasks one each. */
void attempts_read(struct attempts *attempts, const struct evict_options *options,
		   const struct scheduler *scheduler, char *const argv[]);

/* Whether an eviction that ended in RESULT is the last that the job is given. */
bool attempts_exhausted(const struct attempts *attempts, enum save_result result);

/*
 * Count this attempt; SAVE_NONE and SAVE_FINISHED say that the command is over. One member of a
 * gang does it. If that fails, the scheduler's count of restarts stands in for ATTEMPTS->unsaved.
 */
void attempts_write(struct attempts *attempts, enum save_result result);
