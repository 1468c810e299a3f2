#include "evict/checkpoint.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "evict/requeue.h"
#include "sys/array.h"
#include "sys/log.h"
#include "sys/scope.h"
#include "sys/signals.h"

enum {
	STOP_TIMEOUT_MS = 1000,
	/* The next periodic checkpoint is waited for this long, before the last one has to do. */
	PERIODIC_WAIT_MS = 5000,
	IDLE_DRAIN_MS = 300,
	BUSY_DRAIN_MS = 1000,
	/* How long a launcher gets to pass an exit status on, or the file to become complete. */
	EVIDENCE_TIMEOUT_MS = 2000,
};

static bool zero_means_finished(const struct evict_options *options)
{
	return options->keeps_running || options->periodic ||
	       (options->checkpoint_exit.any && !options->checkpoint_exit.has[0]);
}

enum checkpoint_result checkpoint_judge_exit(const struct evict_options *options, int wait_status,
					     enum exit_moment moment)
{
	const struct exit_codes *saved_codes = &options->checkpoint_exit;

	if (wait_status == STATUS_UNKNOWN)
		return CHECKPOINT_FAILED;

	int code = wait_status_code(wait_status);
	if (code == 0 && (zero_means_finished(options) || moment == BEFORE_EVICTION))
		return CHECKPOINT_FINISHED;
	if (code == 0)
		return moment == AFTER_REQUEST ? CHECKPOINT_CONFIRMED : CHECKPOINT_NONE;

	/* Real applications use one code for a save and for a fatal error, as GROMACS does 1. */
	if (options->described && moment != AFTER_REQUEST)
		return CHECKPOINT_NONE;
	/* This needs no request: it may have heard from another rank, or be a supervisor itself. */
	if (saved_codes->any ? saved_codes->has[code]
			     : WIFEXITED(wait_status) && code == options->evicted_exit)
		return CHECKPOINT_CONFIRMED;
	if (moment != AFTER_REQUEST)
		return CHECKPOINT_NONE;

	bool died_of_request = WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == options->signal;
	return died_of_request && options->target != TARGET_AUTO ? CHECKPOINT_UNHANDLED
								 : CHECKPOINT_FAILED;
}

/* A launcher reports a rank's death as a shell does. Returns the signal, or 0. */
static int fatal_signal(int wait_status)
{
	int number = wait_status_code(wait_status) - 128;

	return number > 0 && number < NSIG ? number : 0;
}

/* Whether an exit that is no sign of a save still leaves the verdict to the files. */
static bool is_tolerated(const struct evict_options *options, int wait_status)
{
	int number = fatal_signal(wait_status);

	if (options->periodic)
		return number == SIGTERM;
	/* Where it is known how the application ends after a save, it must end so. */
	if (options->described || options->stop_file || options->checkpoint_exit.any)
		return false;
	return number != 0 && number == options->signal;
}

enum checkpoint_result checkpoint_judge(const struct evict_options *options, int wait_status,
					const struct evidence *evidence)
{
	enum checkpoint_result result = checkpoint_judge_exit(options, wait_status, AFTER_REQUEST);

	if (wait_status == 0 && evidence->finished)
		return CHECKPOINT_FINISHED;
	if (!options->checkpoint_files[0] || result == CHECKPOINT_FINISHED)
		return result;
	if (!evidence->saved && !(options->periodic && evidence->progressed))
		return MAX(result, CHECKPOINT_FAILED);
	return wait_status == STATUS_UNKNOWN || is_tolerated(options, wait_status)
		       ? CHECKPOINT_CONFIRMED
		       : result;
}

static bool is_asked_by_signal(const struct evict_options *options)
{
	return !options->checkpoint_command && !options->stop_file && !options->periodic;
}

static void start_watcher(struct checkpoint *checkpoint)
{
	const struct evict_options *options = checkpoint->options;
	bool by_file =
		options->stop_file && !options->checkpoint_command && !checkpoint->command->ended;

	if (by_file || options->checkpoint_files[0] || options->finished_file)
		watcher_start(&checkpoint->watcher, checkpoint->app,
			      by_file ? WATCHER_MAKES_STOP_FILE : WATCHER_LOOKS);
}

static void await_process(struct checkpoint *checkpoint, const struct target_candidate *candidate)
{
	struct awaited_process *process =
		array_push(checkpoint->awaited, checkpoint->awaited_count);

	if (process)
		*process =
			(struct awaited_process){ .pid = candidate->pid,
						  .role = candidate->role,
						  .shell = candidate->shell,
						  .below_saver = candidate->below_saver,
						  .runs_mpi_daemons = candidate->runs_mpi_daemons,
						  .wait_status = STATUS_UNKNOWN };
}

static void await_command(struct checkpoint *checkpoint)
{
	await_process(checkpoint, &(struct target_candidate){ .pid = checkpoint->command->pid,
							      .role = ROLE_SAVER });
}

/* Start LINE with the shell. Returns its pid, or -1. */
static pid_t start_shell(const struct checkpoint *checkpoint, const char *line)
{
	const struct evict_options *given = checkpoint->app->given;
	const char *command_pid = TEXT("%d", checkpoint->command->pid);
	pid_t pid = fork();

	if (pid != 0)
		return pid;

	/* It must survive the scheduler's second SIGTERM, which may go to our whole group. */
	if (checkpoint->command->own_group)
		(void)setpgid(0, 0);
	command_restore_signals(checkpoint->saved_signals,
				given->shield_term || given->all_signalled ? SHIELD_TERM
									   : SHIELD_NONE);
	(void)setenv("TIDYNODE_PID", command_pid, 1);
	(void)execl("/bin/sh", "sh", "-c", line, NULL);
	_exit(EXIT_NOT_FOUND);
}

/*
 * A script may go on if its application turns out to have finished. That takes a way to tell, and a
 * scheduler that does not wake it sooner.
 */
static bool scripts_may_continue(const struct checkpoint *checkpoint)
{
	const struct evict_options *options = checkpoint->options;

	return (zero_means_finished(options) || options->finished_file) &&
	       !options->all_signalled && !options->shield_term;
}

static bool has_stopped(pid_t pid)
{
	struct proc_status status;

	return !pid_read_status(pid, &status) || strchr("TtZ", status.state);
}

/*
 * A script must not go on to its next line. It is stopped and not killed, so that its pipes stay
 * open and its child's exit status stays readable. A scheduler's SIGCONT would wake it, so a fatal
 * signal is left pending. That is SIGPROF, for which bash runs no EXIT trap: such a trap might
 * remove files that the checkpoint needs.
 */
static void stop_scripts(const struct checkpoint *checkpoint,
			 const struct target_candidate *candidates, size_t count)
{
	struct deadline deadline = deadline_in(STOP_TIMEOUT_MS);

	for (size_t i = 0; i < count; i++) {
		int64_t pause_us = 0;
		if (candidates[i].role != ROLE_SCRIPT)
			continue;
		do
			(void)kill(candidates[i].pid, SIGSTOP);
		while (!has_stopped(candidates[i].pid) && deadline_pause(deadline, &pause_us));
		if (!scripts_may_continue(checkpoint))
			(void)kill(candidates[i].pid, SIGPROF);
	}
}

/* Whether the scheduler has itself sent the checkpoint signal to every process. */
static bool scheduler_has_sent(const struct checkpoint *checkpoint)
{
	return sigismember(&checkpoint->sent_to_all, checkpoint->options->signal) == 1;
}

static void signal_once(struct checkpoint *checkpoint, pid_t pid)
{
	const struct evict_options *options = checkpoint->options;
	struct signalled_pids *signalled = &checkpoint->signalled;

	if (!scheduler_has_sent(checkpoint) && kill(pid, options->signal) < 0)
		return;
	if (signalled->count < SIGNALLED_SHOWN)
		signalled->first[signalled->count] = pid;
	signalled->count++;
}

/*
 * srun ends its step at most signals, so Slurm is asked to send those. It sends them to all steps
 * at once. Returns false if srun itself has to get the signal.
 */
static bool signal_steps(struct checkpoint *checkpoint)
{
	int number = checkpoint->options->signal;

	if (!checkpoint->steps_signalled && !target_launchers_forward(number))
		checkpoint->steps_signalled = requeue_signal_steps(number);
	return checkpoint->steps_signalled;
}

static bool is_in_group(pid_t pid, const struct command *command)
{
	return getpgid(pid) == (command->own_group ? command->pid : getpgrp());
}

static bool gets_signal(const struct checkpoint *checkpoint,
			const struct target_candidate *candidate)
{
	const struct evict_options *options = checkpoint->options;

	if (options->target == TARGET_GROUP)
		return is_in_group(candidate->pid, checkpoint->command);
	/*
	 * Where Slurm signals every descendant, a signal to srun would reach every process of its
	 * tasks. Their supervisors learn of the eviction from our gang instead.
	 */
	return candidate->role == ROLE_SAVER &&
	       !(candidate->kind == KIND_SRUN && options->all_signalled && checkpoint->in_gang);
}

static bool signal_targets(struct checkpoint *checkpoint)
{
	const struct evict_options *options = checkpoint->options;
	auto_proctree struct proctree tree = { 0 };

	(void)proctree_read(&tree, getpid(), checkpoint->spared);
	auto_free struct target_candidate *candidates = calloc(tree.count + 1, sizeof(*candidates));
	if (!candidates)
		return false;
	for (size_t i = 0; i < tree.count; i++) {
		candidates[i] = target_examine(&tree.nodes[i], options->signal);
		if (options->target == TARGET_GROUP &&
		    !is_in_group(candidates[i].pid, checkpoint->command))
			candidates[i].handles = false;
		candidates[i].known = app_owns(checkpoint->app, &tree.nodes[i].status);
	}
	if (target_choose(candidates, tree.count) == 0) {
		if (options->target == TARGET_AUTO && !scheduler_has_sent(checkpoint))
			return false;
		await_command(checkpoint);
	}

	stop_scripts(checkpoint, candidates, tree.count);
	start_watcher(checkpoint);
	for (size_t i = 0; i < tree.count; i++) {
		const struct target_candidate *candidate = &candidates[i];
		if (candidate->role != ROLE_NONE)
			await_process(checkpoint, candidate);
		if (gets_signal(checkpoint, candidate) &&
		    !(candidate->kind == KIND_SRUN && signal_steps(checkpoint)))
			signal_once(checkpoint, candidate->pid);
	}
	return true;
}

/* With no signal to go by, only a description tells the application from the scripts above it. */
static void await_application(struct checkpoint *checkpoint, const struct proctree *tree)
{
	auto_free struct target_candidate *candidates =
		calloc(tree->count + 1, sizeof(*candidates));
	size_t count = candidates ? tree->count : 0;

	for (size_t i = 0; i < count; i++) {
		candidates[i] = target_examine(&tree->nodes[i], SIGUSR1);
		candidates[i].known = app_owns(checkpoint->app, &tree->nodes[i].status);
		candidates[i].handles = candidates[i].known;
	}
	if (count == 0 || target_choose(candidates, count) == 0) {
		await_command(checkpoint);
		return;
	}
	stop_scripts(checkpoint, candidates, count);
	for (size_t i = 0; i < count; i++)
		if (candidates[i].role != ROLE_NONE)
			await_process(checkpoint, &candidates[i]);
}

static bool ask(struct checkpoint *checkpoint)
{
	const struct evict_options *options = checkpoint->options;
	auto_proctree struct proctree tree = { 0 };

	(void)proctree_read(&tree, getpid(), checkpoint->spared);
	app_recognise(checkpoint->app, &tree);
	for (size_t i = 0; i < tree.count; i++)
		checkpoint->heard_late |= strcmp(tree.nodes[i].status.name, "srun") == 0;
	bool by_signal = is_asked_by_signal(options) && options->signal != 0;
	if (by_signal && options->target != TARGET_CHILD)
		return signal_targets(checkpoint);

	if (by_signal)
		await_command(checkpoint);
	else
		await_application(checkpoint, &tree);
	start_watcher(checkpoint);
	if (options->checkpoint_command)
		checkpoint->requester = start_shell(checkpoint, options->checkpoint_command);
	else if (by_signal)
		signal_once(checkpoint, checkpoint->command->pid);
	checkpoint->requester_failed = checkpoint->requester < 0;
	return true;
}

bool checkpoint_needs_evidence(const struct checkpoint *checkpoint, int wait_status)
{
	const struct evict_options *options = checkpoint->options;
	bool speaks_for_itself =
		wait_status == 0 || wait_status == W_EXITCODE(options->evicted_exit, 0);
	/* A rank may have saved for another one's request, and its checkpoint must be carried out.
	 */
	bool is_to_be_carried = options->after_save && checkpoint->rank != NO_RANK;

	return (options->checkpoint_files[0] || options->after_save) &&
	       (!speaks_for_itself || is_to_be_carried) &&
	       (options->periodic ||
		checkpoint_judge_exit(options, wait_status, AFTER_REQUEST) == CHECKPOINT_CONFIRMED);
}

bool checkpoint_request(struct checkpoint *checkpoint)
{
	const struct command *command = checkpoint->command;

	if (command->ended) {
		await_command(checkpoint);
		checkpoint_reaped(checkpoint, command->pid, checkpoint->wait_status);
		start_watcher(checkpoint);
	} else if (!ask(checkpoint)) {
		return false;
	}
	checkpoint->heard_late |=
		command->ended || checkpoint->rank != NO_RANK || scheduler_has_sent(checkpoint);
	checkpoint->requested = true;
	checkpoint->requested_ms = monotonic_ms();
	checkpoint->wait_status = STATUS_UNKNOWN;
	return true;
}

void checkpoint_reaped(struct checkpoint *checkpoint, pid_t pid, int wait_status)
{
	if (pid == checkpoint->watcher.child.pid) {
		checkpoint->watcher.child.pid = 0;
	} else if (pid == checkpoint->after_save) {
		checkpoint->after_save = 0;
		checkpoint->after_save_status = wait_status;
	} else if (pid == checkpoint->requester) {
		checkpoint->requester = 0;
		checkpoint->requester_failed = wait_status != 0;
		if (checkpoint->requester_failed)
			log_warning("the checkpoint command %s", WAIT_STATUS_TEXT(wait_status));
	}
	for (size_t i = 0; i < checkpoint->awaited_count; i++) {
		if (checkpoint->awaited[i].pid == pid) {
			checkpoint->awaited[i].ended = true;
			checkpoint->awaited[i].wait_status = wait_status;
		}
	}
}

/* A process that is not our child cannot be reaped here, but /proc shows a zombie's status. */
static void poll_process(struct awaited_process *process)
{
	struct proc_status status;

	if (!pid_read_status(process->pid, &status)) {
		process->ended = true;
	} else if (proc_is_dead(&status)) {
		process->ended = true;
		(void)pid_read_exit_status(process->pid, &process->wait_status);
	}
}

static enum checkpoint_result judge(const struct checkpoint *checkpoint, int wait_status)
{
	return checkpoint_judge_exit(checkpoint->options, wait_status, AFTER_REQUEST);
}

static bool is_saver(const struct awaited_process *process)
{
	return process->role == ROLE_SAVER || process->role == ROLE_RELAYED;
}

/* mpirun's daemons exit with 0 whatever their ranks did, so only its own status tells that. */
static bool hides_its_ranks(const struct awaited_process *process)
{
	return process->runs_mpi_daemons && process->wait_status <= 0;
}

/* Whether only a launcher knows how this saver, or its ranks, ended. */
static bool ended_unseen(const struct awaited_process *process)
{
	return is_saver(process) && !process->below_saver &&
	       (process->wait_status == STATUS_UNKNOWN || hides_its_ranks(process));
}

/* The worst status among the savers and among their launchers, or STATUS_UNKNOWN. */
struct worst_statuses {
	int savers;
	int launchers;
	size_t saver_count;
};

/*
 * A described application may exit with an error code once all its ranks have saved. A launcher
 * answers the first such exit by killing the other ranks, which then have nothing left to do.
 */
static bool is_killed_after_save(const struct checkpoint *checkpoint, int wait_status)
{
	if (!checkpoint->options->described || !WIFSIGNALED(wait_status) ||
	    (WTERMSIG(wait_status) != SIGTERM && WTERMSIG(wait_status) != SIGKILL))
		return false;
	for (size_t i = 0; i < checkpoint->awaited_count; i++) {
		int other = checkpoint->awaited[i].wait_status;
		if (other > 0 && judge(checkpoint, other) == CHECKPOINT_CONFIRMED)
			return true;
	}
	return false;
}

static struct worst_statuses find_worst_statuses(const struct checkpoint *checkpoint)
{
	struct worst_statuses all = { .savers = STATUS_UNKNOWN, .launchers = STATUS_UNKNOWN };
	bool any_unseen = false;

	for (size_t i = 0; i < checkpoint->awaited_count; i++) {
		const struct awaited_process *process = &checkpoint->awaited[i];
		int *worst = is_saver(process) ? &all.savers : &all.launchers;
		int status = process->wait_status;

		all.saver_count += is_saver(process);
		any_unseen |= ended_unseen(process);
		if (status == STATUS_UNKNOWN || process->role == ROLE_SCRIPT ||
		    hides_its_ranks(process) || is_killed_after_save(checkpoint, status))
			continue;
		/* A shell's `wait` returns this code when a trap interrupts it. It is no failure.
		 */
		if (process->shell && status == W_EXITCODE(128 + checkpoint->options->signal, 0))
			continue;
		if (*worst == STATUS_UNKNOWN ||
		    judge(checkpoint, status) > judge(checkpoint, *worst))
			*worst = status;
	}
	/* One saver's success says nothing of another's. */
	if (any_unseen && judge(checkpoint, all.savers) <= CHECKPOINT_CONFIRMED)
		all.savers = STATUS_UNKNOWN;
	return all;
}

static bool is_stopped_script(const struct checkpoint *checkpoint, pid_t pid)
{
	for (size_t i = 0; i < checkpoint->awaited_count; i++)
		if (checkpoint->awaited[i].pid == pid)
			return checkpoint->awaited[i].role == ROLE_SCRIPT;
	return false;
}

/* How long the remaining processes, such as a tee with output to write, get after the savers. */
static int64_t drain_ms(const struct checkpoint *checkpoint)
{
	auto_proctree struct proctree tree = { 0 };
	int64_t longest_ms = 0;

	(void)proctree_read(&tree, getpid(), checkpoint->spared);
	for (size_t i = 0; i < tree.count; i++) {
		const struct proc_status *status = &tree.nodes[i].status;
		if (!proc_is_dead(status) && status->pid != checkpoint->watcher.child.pid &&
		    !is_stopped_script(checkpoint, status->pid))
			longest_ms = MAX(longest_ms,
					 status->state == 'S' ? IDLE_DRAIN_MS : BUSY_DRAIN_MS);
	}
	return longest_ms;
}

/* Whether the files that have come to rest are enough, or the application's exit is waited for. */
static bool ends_by_files(const struct evict_options *options)
{
	return options->keeps_running || options->periodic ||
	       !(options->described || options->stop_file);
}

/* One saver's file says nothing of another's save, so a doubtful exit waits for the launcher's. */
static bool a_saver_may_have_failed(const struct checkpoint *checkpoint)
{
	for (size_t i = 0; i < checkpoint->awaited_count; i++) {
		const struct awaited_process *process = &checkpoint->awaited[i];
		if (process->ended && process->role == ROLE_SAVER && !hides_its_ranks(process) &&
		    judge(checkpoint, process->wait_status) > CHECKPOINT_CONFIRMED)
			return true;
	}
	return false;
}

static enum checkpoint_result poll_running_savers(const struct checkpoint *checkpoint,
						  int64_t now_ms, int64_t deadline_ms)
{
	const struct evidence *evidence = &checkpoint->watcher.evidence;
	int64_t wait_ms = MIN(PERIODIC_WAIT_MS, (deadline_ms - checkpoint->requested_ms) / 2);

	if (a_saver_may_have_failed(checkpoint))
		return CHECKPOINT_NONE;
	if (evidence->saved && ends_by_files(checkpoint->options))
		return CHECKPOINT_CONFIRMED;
	/* A rerun would take a file that is half written for the newest checkpoint. */
	if (checkpoint->options->periodic && evidence->progressed && !evidence->writing &&
	    now_ms >= checkpoint->requested_ms + wait_ms)
		return CHECKPOINT_CONFIRMED;
	return CHECKPOINT_NONE;
}

static enum checkpoint_result poll_ended_savers(struct checkpoint *checkpoint, bool launchers_run,
						int64_t now_ms, int64_t deadline_ms)
{
	const struct evict_options *options = checkpoint->options;
	struct evidence evidence = checkpoint->watcher.evidence;
	bool watched = checkpoint->watcher.child.pid > 0;

	/* If a launcher has reaped the savers, only its own status is known. */
	const struct worst_statuses worst = find_worst_statuses(checkpoint);
	int status = worst.savers != STATUS_UNKNOWN ? worst.savers : worst.launchers;
	bool exited_well = judge(checkpoint, status) == CHECKPOINT_CONFIRMED;

	evidence.saved |= checkpoint->heard_late && exited_well && evidence.recent;
	enum checkpoint_result result = checkpoint_judge(options, status, &evidence);
	bool file_is_due = watched && options->checkpoint_files[0] && !evidence.saved &&
			   result > CHECKPOINT_CONFIRMED;

	/* It may have left the writing to a child, or to the rest of a pipe. */
	if (checkpoint->savers_ended_ms == 0 ||
	    (file_is_due && exited_well && drain_ms(checkpoint) > 0))
		checkpoint->savers_ended_ms = now_ms;
	bool is_due = file_is_due ||
		      (watched && evidence.looked_ms < checkpoint->savers_ended_ms) ||
		      (worst.savers == STATUS_UNKNOWN && launchers_run);

	/* A file can speak for only one saver, and torchrun takes seconds to pass a failure on. */
	bool needs_launcher = status == STATUS_UNKNOWN && launchers_run &&
			      (!options->checkpoint_files[0] || worst.saver_count > 1);

	checkpoint->wait_status = status;
	if (now_ms >= deadline_ms)
		return result;
	if (needs_launcher || now_ms - checkpoint->savers_ended_ms <
				      (is_due ? EVIDENCE_TIMEOUT_MS : drain_ms(checkpoint)))
		return CHECKPOINT_NONE;
	return result;
}

static enum checkpoint_result poll_application(struct checkpoint *checkpoint, int64_t now_ms,
					       int64_t deadline_ms)
{
	bool savers_run = false;
	bool launchers_run = false;

	for (size_t i = 0; i < checkpoint->awaited_count; i++) {
		struct awaited_process *process = &checkpoint->awaited[i];
		if (!process->ended)
			poll_process(process);
		savers_run |= !process->ended && is_saver(process);
		launchers_run |= !process->ended && process->role == ROLE_LAUNCHER;
	}
	watcher_receive(&checkpoint->watcher, deadline_in(0));
	if (checkpoint->watcher.evidence.stop_file_error != 0)
		return CHECKPOINT_FAILED;
	if (checkpoint->requester > 0)
		return CHECKPOINT_NONE;

	enum checkpoint_result result =
		savers_run ? poll_running_savers(checkpoint, now_ms, deadline_ms)
			   : poll_ended_savers(checkpoint, launchers_run, now_ms, deadline_ms);
	return result != CHECKPOINT_NONE && checkpoint->requester_failed ? CHECKPOINT_FAILED
									 : result;
}

/*
 * An application that runs on must not write over the checkpoint that counts. A rank that was asked
 * is left running, because the other ranks may need it for their saves.
 */
static void stop_application(const struct checkpoint *checkpoint)
{
	auto_proctree struct proctree tree = { 0 };

	if (!checkpoint->options->periodic &&
	    (!checkpoint->options->after_save || checkpoint->rank != NO_RANK))
		return;
	(void)proctree_read(&tree, getpid(), checkpoint->spared);
	for (size_t i = 0; i < tree.count; i++)
		(void)kill(tree.nodes[i].status.pid, SIGSTOP);
}

enum checkpoint_result checkpoint_poll(struct checkpoint *checkpoint, int64_t now_ms,
				       int64_t deadline_ms)
{
	if (!checkpoint->saved) {
		enum checkpoint_result result = poll_application(checkpoint, now_ms, deadline_ms);
		if (result != CHECKPOINT_CONFIRMED)
			return result;

		checkpoint->saved = true;
		watcher_stop(&checkpoint->watcher);
		stop_application(checkpoint);
		if (checkpoint->options->after_save)
			checkpoint->after_save =
				start_shell(checkpoint, checkpoint->options->after_save);
		if (checkpoint->after_save < 0)
			checkpoint->after_save_status = W_EXITCODE(EXIT_CANNOT_RUN, 0);
	}
	if (checkpoint->after_save > 0)
		return CHECKPOINT_NONE;
	return checkpoint->after_save_status == 0 ? CHECKPOINT_CONFIRMED : CHECKPOINT_FAILED;
}

bool checkpoint_continue_scripts(struct checkpoint *checkpoint)
{
	bool any = false;

	for (size_t i = 0; i < checkpoint->awaited_count && scripts_may_continue(checkpoint); i++) {
		const struct awaited_process *process = &checkpoint->awaited[i];
		if (process->role == ROLE_SCRIPT && !process->ended && !checkpoint->command->ended)
			any |= kill(process->pid, SIGCONT) == 0;
	}
	if (any) {
		checkpoint_free(checkpoint);
		checkpoint->watcher.evidence = (struct evidence){ 0 };
		checkpoint->savers_ended_ms = 0;
	}
	return any;
}

bool checkpoint_has_progressed(struct checkpoint *checkpoint, struct deadline deadline)
{
	/* What --after-save has not carried away is lost. */
	if (!checkpoint->options->checkpoint_files[0] || checkpoint->options->after_save)
		return false;
	if (!checkpoint->watcher.started)
		watcher_start(&checkpoint->watcher, checkpoint->app, WATCHER_LOOKS);
	watcher_receive(&checkpoint->watcher, deadline);
	return checkpoint->watcher.evidence.progressed;
}

void checkpoint_describe_request(const struct checkpoint *checkpoint,
				 char text[static CHECKPOINT_TEXT_MAX])
{
	const struct evict_options *options = checkpoint->options;
	const struct signalled_pids *signalled = &checkpoint->signalled;
	const char *name =
		options->described ? TEXT("%s: ", checkpoint->app->description.name) : "";
	const size_t size = CHECKPOINT_TEXT_MAX;

	if (checkpoint->requested && options->checkpoint_command)
		(void)text_format(text, size, "%sran the checkpoint command", name);
	else if (checkpoint->requested && options->stop_file)
		(void)text_format(text, size, "%sasked by the stop file", name);
	else if (options->periodic)
		(void)text_format(text, size, "%snot asked, as it saves periodically", name);
	else if (signalled->count == 0)
		(void)text_format(text, size, "%sno process was signalled", name);
	else
		(void)text_format(text, size, "%s%s to pid%s", name, SIGNAL_TEXT(options->signal),
				  signalled->count > 1 ? "s" : "");

	for (size_t i = 0; i < MIN(signalled->count, SIGNALLED_SHOWN); i++)
		(void)text_append(text, size, " %d", signalled->first[i]);
	if (signalled->count > SIGNALLED_SHOWN)
		(void)text_append(text, size, " and %zu more", signalled->count - SIGNALLED_SHOWN);
}

static void describe_files(const struct checkpoint *checkpoint,
			   char text[static CHECKPOINT_TEXT_MAX])
{
	const struct evidence *evidence = &checkpoint->watcher.evidence;
	const size_t size = CHECKPOINT_TEXT_MAX;

	if (checkpoint->saved || evidence->saved)
		(void)text_append(text, size, "%s was written", ESCAPED(evidence->written));
	else if (evidence->missing[0])
		(void)text_append(text, size, "%s was not written", ESCAPED(evidence->missing));
	else if (evidence->written[0])
		(void)text_append(text, size, "%s was still being written",
				  ESCAPED(evidence->written));
	else
		(void)text_append(text, size, "%s could not be looked at",
				  ESCAPED(checkpoint->options->checkpoint_files[0]));
}

void checkpoint_describe_evidence(const struct checkpoint *checkpoint,
				  enum checkpoint_result result,
				  char text[static CHECKPOINT_TEXT_MAX])
{
	const size_t size = CHECKPOINT_TEXT_MAX;
	int stop_file_error = checkpoint->watcher.evidence.stop_file_error;
	bool has_files = checkpoint->options->checkpoint_files[0] && result != CHECKPOINT_FINISHED;
	int status = checkpoint->wait_status;

	text[0] = '\0';
	if (stop_file_error != 0)
		(void)text_format(text, size, "cannot make the stop file: %s",
				  strerror(stop_file_error));
	else if (checkpoint->after_save > 0)
		(void)text_format(text, size, "--after-save was still running");
	else if (checkpoint->after_save_status != 0)
		(void)text_format(text, size, "--after-save %s",
				  WAIT_STATUS_TEXT(checkpoint->after_save_status));
	else if (status != STATUS_UNKNOWN && !(has_files && checkpoint->saved))
		(void)text_format(
			text, size, "%s %s%s",
			checkpoint->app->supervised ? "its supervisors" : "the application",
			WAIT_STATUS_TEXT(status), has_files && checkpoint->requested ? "; " : "");
	else if (!has_files && result == CHECKPOINT_FAILED)
		(void)text_format(text, size,
				  "no exit code was seen, and no --checkpoint-file is named");

	if (has_files && checkpoint->requested && stop_file_error == 0 &&
	    (!checkpoint->saved || result == CHECKPOINT_CONFIRMED))
		describe_files(checkpoint, text);
}

void checkpoint_free(struct checkpoint *checkpoint)
{
	watcher_stop(&checkpoint->watcher);
	free(take_pointer(checkpoint->awaited));
	checkpoint->awaited_count = 0;
}
