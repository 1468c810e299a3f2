#include "evict/checkpoint.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "sys/array.h"
#include "sys/file.h"
#include "sys/log.h"
#include "sys/scope.h"

enum {
	STOP_TIMEOUT_MS = 1000,
	FIRST_STAT_TIMEOUT_MS = 200,
	FIRST_STAT_ROUNDS = 10,
	FILE_POLL_MS = 25,
	/* The file must stay unchanged this long: a periodic save may end just as ours begins. */
	FILE_QUIET_MS = 200,
	IDLE_DRAIN_MS = 300,
	BUSY_DRAIN_MS = 1000,
	/* How long a launcher gets to pass an exit status on, or the file to become complete. */
	EVIDENCE_TIMEOUT_MS = 2000,
};

enum checkpoint_result checkpoint_judge_exit(const struct evict_options *options, int wait_status,
					     enum exit_moment moment)
{
	bool has_saved_code = options->checkpoint_exit != NOT_GIVEN;

	if (wait_status == STATUS_UNKNOWN)
		return has_saved_code ? CHECKPOINT_FAILED : CHECKPOINT_CONFIRMED;

	/* After an eviction, 0 means "finished" only if another code means "saved". */
	int code = wait_status_code(wait_status);
	if (code == 0 && (has_saved_code || moment == BEFORE_EVICTION))
		return CHECKPOINT_FINISHED;
	if (code == 0)
		return moment == AFTER_REQUEST ? CHECKPOINT_CONFIRMED : CHECKPOINT_NONE;

	/* This needs no request: it may have heard from another rank, or be a supervisor itself. */
	if (has_saved_code ? code == options->checkpoint_exit
			   : WIFEXITED(wait_status) && code == options->evicted_exit)
		return CHECKPOINT_CONFIRMED;
	if (moment != AFTER_REQUEST)
		return CHECKPOINT_NONE;

	bool died_of_request = WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == options->signal;
	return died_of_request && options->target != TARGET_AUTO ? CHECKPOINT_UNHANDLED
								 : CHECKPOINT_FAILED;
}

static void expand_rank(char path[static PATH_MAX], const char *pattern, int rank)
{
	path[0] = '\0';
	for (const char *at; (at = strstr(pattern, "%r")); pattern = at + strlen("%r"))
		(void)text_append(path, PATH_MAX, "%.*s%d", (int)(at - pattern), pattern, rank);
	(void)text_append(path, PATH_MAX, "%s", pattern);
}

/* Opening the file makes NFS ask the server, which stat() does not. A missing file has inode 0. */
static struct stat fresh_stat(const char *path)
{
	struct stat file = { 0 };
	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0 || fstat(fd, &file) < 0)
		file.st_ino = 0;
	return file;
}

static bool is_unchanged(const struct stat *one, const struct stat *other)
{
	return one->st_ino == other->st_ino && one->st_size == other->st_size &&
	       one->st_mtim.tv_sec == other->st_mtim.tv_sec &&
	       one->st_mtim.tv_nsec == other->st_mtim.tv_nsec;
}

static bool may_have_writer(const char *path)
{
	auto_free char *resolved = realpath(path, NULL);
	auto_pids struct pids pids = { 0 };

	if (!resolved || proc_list(&pids) < 0)
		return true;
	for (size_t i = 0; i < pids.count; i++) {
		auto_close int fd = proc_open(pids.items[i]);
		if (fd >= 0 && proc_find_open_file(fd, &resolved, 1, S_IWUSR))
			return true;
	}
	return false;
}

/* Returns once the file differs from BEFORE, and no process on this host is writing it. */
static void wait_for_new_file(const char *path, const struct stat *before)
{
	for (;;) {
		const struct stat changed = fresh_stat(path);
		if (changed.st_ino == 0 || is_unchanged(&changed, before)) {
			(void)poll(NULL, 0, FILE_POLL_MS);
			continue;
		}
		(void)poll(NULL, 0, FILE_QUIET_MS);
		if (may_have_writer(path))
			continue;
		const struct stat again = fresh_stat(path);
		if (is_unchanged(&again, &changed))
			return;
	}
}

/*
 * The watcher closes PIPE_FD's other end once it has seen the old file. It gets more time while it
 * is only waiting for a CPU, but not while it hangs on the file's server.
 */
static void wait_for_first_stat(pid_t watcher, int pipe_fd)
{
	struct proc_status status = { .state = 'R' };

	for (int round = 0; round < FIRST_STAT_ROUNDS && status.state == 'R'; round++)
		if (poll(&(struct pollfd){ .fd = pipe_fd }, 1, FIRST_STAT_TIMEOUT_MS) != 0 ||
		    !pid_read_status(watcher, &status))
			return;
}

/* A child watches --checkpoint-file, because any access to it may hang with its file server. */
static void start_file_watcher(struct checkpoint *checkpoint)
{
	const char *pattern = checkpoint->options->checkpoint_file;
	char path[PATH_MAX];
	int ends[2];

	if (!pattern || pipe2(ends, O_CLOEXEC) < 0)
		return;
	auto_close int reader = ends[0];
	auto_close int writer = ends[1];

	expand_rank(path, pattern, MAX(checkpoint->rank, 0));
	checkpoint->file_watcher = fork();
	if (checkpoint->file_watcher == 0) {
		(void)prctl(PR_SET_PDEATHSIG, SIGKILL);
		const struct stat before = fresh_stat(path);
		descriptors_close_from(STDIN_FILENO);
		wait_for_new_file(path, &before);
		_exit(EXIT_SUCCESS);
	}
	close_fdp(&writer);
	wait_for_first_stat(checkpoint->file_watcher, reader);
}

static void await_process(struct checkpoint *checkpoint, pid_t pid, enum target_role role,
			  bool shell)
{
	struct awaited_process *process =
		array_push(checkpoint->awaited, checkpoint->awaited_count);

	if (process)
		*process = (struct awaited_process){ pid, role, shell, false, STATUS_UNKNOWN };
}

static void run_checkpoint_command(struct checkpoint *checkpoint)
{
	const struct evict_options *options = checkpoint->options;
	const char *command_pid = TEXT("%d", checkpoint->command->pid);

	checkpoint->requester = fork();
	checkpoint->requester_failed = checkpoint->requester < 0;
	if (checkpoint->requester != 0)
		return;

	/* It must survive the scheduler's second SIGTERM, which may go to our whole process group.
	 */
	if (checkpoint->command->own_group)
		(void)setpgid(0, 0);
	command_restore_signals(checkpoint->saved_signals,
				options->shield_term ? SHIELD_TERM : SHIELD_NONE);
	(void)setenv("TIDYNODE_PID", command_pid, 1);
	(void)execl("/bin/sh", "sh", "-c", options->checkpoint_command, NULL);
	_exit(EXIT_NOT_FOUND);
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
static void stop_scripts(const struct target_candidate *candidates, size_t count)
{
	struct deadline deadline = deadline_in(STOP_TIMEOUT_MS);

	for (size_t i = 0; i < count; i++) {
		int64_t pause_us = 0;
		if (candidates[i].role != ROLE_SCRIPT)
			continue;
		do
			(void)kill(candidates[i].pid, SIGSTOP);
		while (!has_stopped(candidates[i].pid) && deadline_pause(deadline, &pause_us));
		(void)kill(candidates[i].pid, SIGPROF);
	}
}

/* Whether the scheduler has itself sent the checkpoint signal to every process. */
static bool scheduler_has_sent(const struct evict_options *options, const struct eviction *eviction)
{
	return options->all_signalled && eviction->reason == EVICTION_SIGNAL &&
	       eviction->signal == options->signal && eviction->sender == getppid();
}

static void signal_once(struct checkpoint *checkpoint, pid_t pid, const struct eviction *eviction)
{
	const struct evict_options *options = checkpoint->options;
	struct signalled_pids *signalled = &checkpoint->signalled;

	if (!scheduler_has_sent(options, eviction) && kill(pid, options->signal) < 0)
		return;
	if (signalled->count < SIGNALLED_SHOWN)
		signalled->first[signalled->count] = pid;
	signalled->count++;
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
	       !(candidate->srun && options->all_signalled && checkpoint->in_gang);
}

static bool signal_targets(struct checkpoint *checkpoint, const struct eviction *eviction)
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
	}
	if (target_choose(candidates, tree.count) == 0) {
		if (options->target == TARGET_AUTO && !scheduler_has_sent(options, eviction))
			return false;
		await_process(checkpoint, checkpoint->command->pid, ROLE_SAVER, false);
	}

	stop_scripts(candidates, tree.count);
	start_file_watcher(checkpoint);
	for (size_t i = 0; i < tree.count; i++) {
		const struct target_candidate *candidate = &candidates[i];
		if (candidate->role != ROLE_NONE)
			await_process(checkpoint, candidate->pid, candidate->role,
				      candidate->shell);
		if (gets_signal(checkpoint, candidate))
			signal_once(checkpoint, candidate->pid, eviction);
	}
	return true;
}

bool checkpoint_request(struct checkpoint *checkpoint, const struct eviction *eviction)
{
	const struct evict_options *options = checkpoint->options;

	if (!options->checkpoint_command && options->signal != 0 && options->target != TARGET_CHILD)
		return signal_targets(checkpoint, eviction);

	await_process(checkpoint, checkpoint->command->pid, ROLE_SAVER, false);
	start_file_watcher(checkpoint);
	if (options->checkpoint_command)
		run_checkpoint_command(checkpoint);
	else if (options->signal != 0)
		signal_once(checkpoint, checkpoint->command->pid, eviction);
	return true;
}

void checkpoint_reaped(struct checkpoint *checkpoint, pid_t pid, int wait_status)
{
	if (pid == checkpoint->file_watcher) {
		checkpoint->file_watcher = 0;
		checkpoint->file_complete = wait_status == 0;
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

/* The worst known status among the savers and among their launchers, or STATUS_UNKNOWN. */
struct worst_statuses {
	int savers;
	int launchers;
};

static struct worst_statuses find_worst_statuses(const struct checkpoint *checkpoint)
{
	struct worst_statuses all = { STATUS_UNKNOWN, STATUS_UNKNOWN };

	for (size_t i = 0; i < checkpoint->awaited_count; i++) {
		const struct awaited_process *process = &checkpoint->awaited[i];
		int *worst = is_saver(process) ? &all.savers : &all.launchers;
		int status = process->wait_status;

		if (status == STATUS_UNKNOWN || process->role == ROLE_SCRIPT)
			continue;
		/* A shell's `wait` returns this code when a trap interrupts it. It is no failure.
		 */
		if (process->shell && status == W_EXITCODE(128 + checkpoint->options->signal, 0))
			continue;
		if (*worst == STATUS_UNKNOWN ||
		    judge(checkpoint, status) > judge(checkpoint, *worst))
			*worst = status;
	}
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
		if (!proc_is_dead(status) && status->pid != checkpoint->file_watcher &&
		    !is_stopped_script(checkpoint, status->pid))
			longest_ms = MAX(longest_ms,
					 status->state == 'S' ? IDLE_DRAIN_MS : BUSY_DRAIN_MS);
	}
	return longest_ms;
}

/* An application that exited well may have left the writing to a child, or to the rest of a pipe.
 */
static bool file_may_still_come(const struct checkpoint *checkpoint, int wait_status)
{
	return checkpoint->file_watcher > 0 &&
	       judge(checkpoint, wait_status) == CHECKPOINT_CONFIRMED && drain_ms(checkpoint) > 0;
}

/* Weigh the application's exit against the checkpoint command and the checkpoint file. */
static enum checkpoint_result final_result(const struct checkpoint *checkpoint, int wait_status)
{
	const struct evict_options *options = checkpoint->options;
	enum checkpoint_result result = judge(checkpoint, wait_status);

	if (checkpoint->requester_failed)
		return CHECKPOINT_FAILED;
	if (!options->checkpoint_file || result == CHECKPOINT_FINISHED)
		return result;
	if (checkpoint->file_complete ||
	    (result == CHECKPOINT_CONFIRMED && options->checkpoint_exit != NOT_GIVEN))
		return CHECKPOINT_CONFIRMED;
	return MAX(result, CHECKPOINT_FAILED);
}

enum checkpoint_result checkpoint_poll(struct checkpoint *checkpoint, int64_t now_ms,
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
	if (checkpoint->requester > 0 || (savers_run && !checkpoint->file_complete))
		return CHECKPOINT_NONE;
	if (savers_run)
		return final_result(checkpoint, STATUS_UNKNOWN);

	/* If a launcher has reaped the savers, its own status is the only evidence. */
	const struct worst_statuses worst = find_worst_statuses(checkpoint);
	int status = worst.savers != STATUS_UNKNOWN ? worst.savers : worst.launchers;
	bool evidence_is_due =
		checkpoint->file_watcher > 0 || (worst.savers == STATUS_UNKNOWN && launchers_run);

	if (checkpoint->savers_ended_ms == 0 || file_may_still_come(checkpoint, status))
		checkpoint->savers_ended_ms = now_ms;
	int64_t waited_ms = now_ms - checkpoint->savers_ended_ms;
	if (now_ms < deadline_ms &&
	    waited_ms < (evidence_is_due ? EVIDENCE_TIMEOUT_MS : drain_ms(checkpoint)))
		return CHECKPOINT_NONE;

	checkpoint->wait_status = MAX(status, 0);
	return final_result(checkpoint, status);
}

void checkpoint_free(struct checkpoint *checkpoint)
{
	free(take_pointer(checkpoint->awaited));
	checkpoint->awaited_count = 0;
}
