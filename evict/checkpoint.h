/* One checkpoint: requesting it, waiting for it, and judging how it ended. */
#pragma once

#include "evict/command.h"
#include "evict/options.h"
#include "evict/target.h"
#include "evict/watcher.h"

enum {
	STATUS_UNKNOWN = -1,
	SIGNALLED_SHOWN = 8,
	CHECKPOINT_TEXT_MAX = 768,
};

struct signalled_pids {
	size_t count;
	pid_t first[SIGNALLED_SHOWN];
};

struct awaited_process {
	pid_t pid;
	enum target_role role;
	bool shell;
	bool below_saver;
	bool runs_mpi_daemons;
	bool ended;
	int wait_status; /* or STATUS_UNKNOWN */
};

struct checkpoint {
	/* The caller sets these, and zeroes the rest. */
	struct app *app;
	const struct evict_options *options; /* the application's */
	const struct command *command;
	const struct saved_signals *saved_signals;
	const pid_t *spared; /* as for proctree_read() */
	int rank;
	bool in_gang;
	sigset_t sent_to_all; /* by the scheduler itself; the caller keeps this up to date */

	bool requested;
	int64_t requested_ms;
	bool heard_late; /* the application may have saved before the request, for another rank */
	struct signalled_pids signalled;
	bool steps_signalled; /* by Slurm, in place of srun */
	int wait_status;      /* the application's, once it has ended; or STATUS_UNKNOWN */
	struct awaited_process *awaited;
	size_t awaited_count;
	pid_t requester; /* runs --checkpoint-command; 0 once that has ended */
	bool requester_failed;
	struct watcher watcher;
	pid_t after_save; /* runs --after-save; 0 once that has ended */
	int after_save_status;
	bool saved; /* all that is left to do is --after-save */
	int64_t savers_ended_ms;
};

/* Recognise the application, and ask it to save. Returns false if no process can take it yet. */
bool checkpoint_request(struct checkpoint *checkpoint);

/* To be called for each child that the supervisor reaps. */
void checkpoint_reaped(struct checkpoint *checkpoint, pid_t pid, int wait_status);

/* How the checkpoint has ended, or CHECKPOINT_NONE while it goes on. */
enum checkpoint_result checkpoint_poll(struct checkpoint *checkpoint, int64_t now_ms,
				       int64_t deadline_ms);

/*
 * After CHECKPOINT_FINISHED, let the scripts above the application go on, and start afresh. Returns
 * false if there is none that can.
 */
bool checkpoint_continue_scripts(struct checkpoint *checkpoint);

/* Whether files or --after-save must still bear out an application that has ended unasked. */
bool checkpoint_needs_evidence(const struct checkpoint *checkpoint, int wait_status);

/* Whether this attempt leaves a newer checkpoint, however the last save went. */
bool checkpoint_has_progressed(struct checkpoint *checkpoint, struct deadline deadline);

/* "gromacs: SIGTERM to pid 7", and what RESULT rests on: "md.cpt was written", or nothing. */
void checkpoint_describe_request(const struct checkpoint *checkpoint,
				 char text[static CHECKPOINT_TEXT_MAX]);
void checkpoint_describe_evidence(const struct checkpoint *checkpoint,
				  enum checkpoint_result result,
				  char text[static CHECKPOINT_TEXT_MAX]);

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

/* The same after a request, with what the checkpoint files show. Pure. */
enum checkpoint_result checkpoint_judge(const struct evict_options *options, int wait_status,
					const struct evidence *evidence);
