#include "evict/save.h"

#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "sys/file.h"
#include "sys/log.h"
#include "sys/scope.h"

enum {
	IDLE_DRAIN_MS = 300,
	BUSY_DRAIN_MS = 1000,
	/* For a launcher to pass the application's exit on, or the checkpoint file to settle. */
	VERDICT_MS = 2000,
	STAT_MAX_BYTES = 2048,
	/* From the end of the name to the exit status, in /proc/PID/stat. */
	FIELDS_TO_EXIT_STATUS = 50,
};

enum save_result save_judge_unasked(const struct evict_options *options, int wait_status)
{
	int code = wait_status_code(wait_status);

	if (code == 0)
		return SAVE_FINISHED;
	if (options->checkpoint_exit != NOT_GIVEN)
		return code == options->checkpoint_exit ? SAVE_CONFIRMED : SAVE_NONE;
	/* It may have heard of the eviction from another rank, or be a supervisor itself. */
	return WIFEXITED(wait_status) && code == options->evicted_exit ? SAVE_CONFIRMED : SAVE_NONE;
}

enum save_result save_judge(const struct evict_options *options, int wait_status)
{
	bool has_code = options->checkpoint_exit != NOT_GIVEN;

	if (wait_status == STATUS_UNKNOWN)
		return has_code ? SAVE_FAILED : SAVE_CONFIRMED;

	enum save_result result = save_judge_unasked(options, wait_status);
	if (result != SAVE_NONE)
		return has_code ? result : SAVE_CONFIRMED;
	return options->target != TARGET_AUTO && WIFSIGNALED(wait_status) &&
			       WTERMSIG(wait_status) == options->signal
		       ? SAVE_UNHANDLED
		       : SAVE_FAILED;
}

void save_reaped(struct save *save, pid_t pid, int wait_status)
{
	if (pid == save->watcher) {
		save->watcher = 0;
		save->file_complete = wait_status == 0;
	} else if (pid == save->helper) {
		save->helper = 0;
		save->helper_failed = wait_status != 0;
		if (save->helper_failed)
			log_warning("the checkpoint command %s", WAIT_STATUS_TEXT(wait_status));
	}
	for (size_t i = 0; i < save->count; i++) {
		if (save->parties[i].pid == pid) {
			save->parties[i].ended = true;
			save->parties[i].wait_status = wait_status;
		}
	}
}

static int zombie_status(int proc_fd)
{
	char text[STAT_MAX_BYTES];
	const char *at =
		file_read(proc_fd, "stat", text, sizeof(text)) < 0 ? NULL : strrchr(text, ')');

	for (int field = 0; at && field < FIELDS_TO_EXIT_STATUS; field++)
		at = strchr(at + 1, ' ');
	return at ? (int)strtol(at, NULL, 10) : STATUS_UNKNOWN;
}

static void look_at(struct party *party)
{
	struct proc_status status;
	auto_close int fd = proc_open(party->pid);

	if (fd < 0 || proc_status_read(fd, &status) < 0) {
		party->ended = true;
	} else if (proc_is_dead(&status)) {
		party->ended = true;
		party->wait_status = zombie_status(fd);
	}
}

static bool saves(const struct party *party)
{
	return party->role == ROLE_SAVER || party->role == ROLE_RELAYED;
}

/* The worst status among the savers, or failing that among their launchers. */
static int telling_status(const struct save *save, bool of_savers)
{
	const struct evict_options *options = save->supervision->options;
	int worst = STATUS_UNKNOWN;

	for (size_t i = 0; i < save->count; i++) {
		const struct party *party = &save->parties[i];
		int status = party->wait_status;
		if (status == STATUS_UNKNOWN || party->role == ROLE_SCRIPT ||
		    saves(party) != of_savers)
			continue;
		/* That is only what `wait` returns when a trap interrupts it. */
		if (party->shell && WIFEXITED(status) &&
		    WEXITSTATUS(status) == 128 + options->signal)
			continue;
		if (worst == STATUS_UNKNOWN ||
		    save_judge(options, status) > save_judge(options, worst))
			worst = status;
	}
	return worst;
}

static bool is_held(const struct save *save, pid_t pid)
{
	for (size_t i = 0; i < save->count; i++)
		if (save->parties[i].pid == pid)
			return save->parties[i].role == ROLE_SCRIPT;
	return false;
}

/* How long what is left, such as a tee with output to drain, is given after the application. */
static int64_t drain_ms(const struct save *save)
{
	auto_family struct family family = { 0 };
	int64_t longest_ms = 0;

	(void)family_read(&family, getpid(), save->spared);
	for (size_t i = 0; i < family.count; i++) {
		const struct proc_status *status = &family.members[i].status;
		if (!proc_is_dead(status) && status->pid != save->watcher &&
		    !is_held(save, status->pid))
			longest_ms = MAX(longest_ms,
					 status->state == 'S' ? IDLE_DRAIN_MS : BUSY_DRAIN_MS);
	}
	return longest_ms;
}

/* An application that is content may have left the writing to a child, or to the rest of a pipe. */
static bool file_may_yet_come(const struct save *save, int wait_status)
{
	return save->watcher > 0 &&
	       save_judge(save->supervision->options, wait_status) == SAVE_CONFIRMED &&
	       drain_ms(save) > 0;
}

static enum save_result verdict(const struct save *save, int wait_status)
{
	const struct evict_options *options = save->supervision->options;
	enum save_result result = save_judge(options, wait_status);

	if (save->helper_failed)
		return SAVE_FAILED;
	if (!options->checkpoint_file || result == SAVE_FINISHED)
		return result;
	if (save->file_complete ||
	    (result == SAVE_CONFIRMED && options->checkpoint_exit != NOT_GIVEN))
		return SAVE_CONFIRMED;
	return MAX(result, SAVE_FAILED);
}

enum save_result save_look(struct save *save, int64_t now_ms, int64_t deadline_ms)
{
	bool savers_run = false;
	bool launchers_run = false;

	for (size_t i = 0; i < save->count; i++) {
		struct party *party = &save->parties[i];
		if (!party->ended)
			look_at(party);
		savers_run |= !party->ended && saves(party);
		launchers_run |= !party->ended && party->role == ROLE_LAUNCHER;
	}
	if (save->helper > 0)
		return SAVE_NONE;
	if (savers_run)
		return save->file_complete ? verdict(save, STATUS_UNKNOWN) : SAVE_NONE;

	int status = telling_status(save, true);
	bool in_doubt = save->watcher > 0 || (status == STATUS_UNKNOWN && launchers_run);
	if (status == STATUS_UNKNOWN)
		status = telling_status(save, false);
	if (save->savers_ended_ms == 0 || file_may_yet_come(save, status))
		save->savers_ended_ms = now_ms;
	int64_t waited_ms = now_ms - save->savers_ended_ms;
	if (now_ms < deadline_ms && waited_ms < (in_doubt ? VERDICT_MS : drain_ms(save)))
		return SAVE_NONE;

	save->outcome->wait_status = MAX(status, 0);
	return verdict(save, status);
}

void save_free(struct save *save)
{
	free(take_pointer(save->parties));
	save->count = 0;
}
