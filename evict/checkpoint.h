/* One checkpoint: requesting it, waiting for it, and judging how it ended. */
#pragma once

#include "evict/command.h"
#include "evict/options.h"
#include "evict/target.h"

enum {
	STATUS_UNKNOWN = -1,
	SIGNALLED_SHOWN = 8,
};

struct signalled_pids {
	size_t count;
	pid_t first[SIGNALLED_SHOWN];
};

struct awaited_process {
	pid_t pid;
	enum target_role role;
	bool shell;
	bool ended;
	int wait_status; /* or STATUS_UNKNOWN */
};

struct checkpoint {
	/* The caller sets these, and zeroes the rest. */
	const struct evict_options *options;
	const struct command *command;
	const struct saved_signals *saved_signals;
	const pid_t *spared; /* as for proctree_read() */
	int rank;
	bool in_gang;

	struct signalled_pids signalled;
	int wait_status; /* the application's, once checkpoint_poll() has given a result */
	struct awaited_process *awaited;
	size_t awaited_count;
	pid_t requester; /* runs --checkpoint-command; 0 once that has ended */
	bool requester_failed;
	pid_t file_watcher; /* waits for --checkpoint-file; 0 once that is complete */
	bool file_complete;
	int64_t savers_ended_ms;
};

/* Send the signal, or run the checkpoint command. Returns false if no process can take it yet. */
bool checkpoint_request(struct checkpoint *checkpoint, const struct eviction *eviction);

/* To be called for each child that the supervisor reaps. */
void checkpoint_reaped(struct checkpoint *checkpoint, pid_t pid, int wait_status);

/* How the checkpoint has ended, or CHECKPOINT_NONE while it goes on. */
enum checkpoint_result checkpoint_poll(struct checkpoint *checkpoint, int64_t now_ms,
				       int64_t deadline_ms);

void checkpoint_free(struct checkpoint *checkpoint);

enum exit_moment {
	BEFORE_EVICTION,
	BEFORE_REQUEST, /* the job was evicted, but no checkpoint had been requested yet */
	AFTER_REQUEST,
};

/*
 * What it means that an application ended at MOMENT with WAIT_STATUS. After a request the status
 * may be STATUS_UNKNOWN. Before one, CHECKPOINT_NONE means that it neither saved nor finished.
 * Pure.
 */
enum checkpoint_result checkpoint_judge_exit(const struct evict_options *options, int wait_status,
					     enum exit_moment moment);
