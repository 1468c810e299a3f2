/*
 * Keeps a job from being rerun for ever. Attempts that ended with no confirmed checkpoint are
 * counted in a small file. A scheduler's job whose checkpoints work never has that file.
 */
#pragma once

#include <limits.h>

#include "evict/scheduler.h"

struct attempts {
	int restarts; /* for TIDYNODE_RESTART_COUNT */
	int unsaved;  /* attempts in a row, before this one, with no confirmed checkpoint */
	int limit;
	bool counts_restarts; /* the job has a name, but no scheduler counts its restarts */
	bool progressed;      /* the caller sets this if the attempt leaves a newer checkpoint */
	bool has_file;
	bool same_command; /* the file was written for this command, not another one of the job */
	int64_t command;   /* a hash of its arguments */
	char folder[PATH_MAX];
	char name[NAME_MAX + 1];
};

/* Read the count for the command ARGV. A gang shares one file, and other tasks have one each. */
void attempts_read(struct attempts *attempts, const struct evict_options *options,
		   const struct scheduler *scheduler, char *const argv[]);

/* Whether the job is given up on after an eviction that ended in RESULT. */
bool attempts_exhausted(const struct attempts *attempts, enum checkpoint_result result);

/*
 * Count this attempt. CHECKPOINT_NONE and CHECKPOINT_FINISHED mean that the command will not run
 * again. Only one member of a gang calls this. If the file cannot be written, ATTEMPTS->unsaved
 * becomes the scheduler's count of restarts.
 */
void attempts_write(struct attempts *attempts, enum checkpoint_result result);

/*
 * A supervisor below another one does not count. If its application has made progress it removes
 * the count, and the parent supervisor takes that for progress.
 */
void attempts_report_progress(const struct evict_options *options,
			      const struct scheduler *scheduler);
bool attempts_progress_was_reported(const struct attempts *attempts);

/*
 * Append LINE, with the time and the attempt's number, to the log: --attempt-log, or else
 * JOB.attempts.log in the working folder, or in the lock folder if the working folder will go.
 */
void attempts_log(const struct attempts *attempts, const struct evict_options *options,
		  const struct scheduler *scheduler, const char *line);

/* The same for an attempt that was not evicted. By default a job that ran only once gets no log. */
void attempts_log_exit(const struct attempts *attempts, const struct evict_options *options,
		       const struct scheduler *scheduler, int wait_status);
