#include "evict/ask.h"

#include <string.h>
#include <sys/param.h>

#include "evict/watcher.h"
#include "sys/array.h"

#include "sys/scope.h"
#include "sys/text.h"
#include "sys/units.h"

enum {
	STOP_PATIENCE_MS = 1000,
	EXIT_NO_SHELL = 127,
};

static void await(struct save *save, pid_t pid, enum role role, bool shell)
{
	struct party *party = array_push(save->parties, save->count);

	if (party)
		*party = (struct party){ pid, role, shell, false, STATUS_UNKNOWN };
}

static void watch_file(struct save *save)
{
	const char *file = save->supervision->options->checkpoint_file;

	save->watcher = file ? watcher_start(file, MAX(save->supervision->rank, 0)) : 0;
}

static void run_checkpoint_command(struct save *save, const struct command *command)
{
	const struct evict_options *options = save->supervision->options;
	char pid[UNITS_TEXT_MAX];

	(void)text_format(pid, sizeof(pid), "%d", command->pid);
	save->helper = fork();
	save->helper_failed = save->helper < 0;
	if (save->helper != 0)
		return;

	/* It has to outlast the scheduler's second SIGTERM, which may go to our whole group. */
	if (command->own_group)
		(void)setpgid(0, 0);
	inheritance_restore(save->inheritance, options->shield_term ? SHIELD_TERM : SHIELD_NONE);
	(void)setenv("TIDYNODE_PID", pid, 1);
	(void)execl("/bin/sh", "sh", "-c", options->checkpoint_command, NULL);
	_exit(EXIT_NO_SHELL);
}

static bool has_stopped(pid_t pid)
{
	struct proc_status status;
	auto_close int fd = proc_open(pid);

	return fd < 0 || proc_status_read(fd, &status) < 0 || strchr("TtZ", status.state);
}

/*
 * Stopped, a shell keeps its pipes open and its child's exit status readable. But a scheduler's
 * SIGCONT would set it going again, so it is left a signal to die of when it wakes. That is
 * SIGPROF, the one for which bash does not run an EXIT trap, which might remove files under the
 * save.
 */
static void hold_scripts(const struct candidate *candidates, size_t count)
{
	struct deadline deadline = deadline_in(STOP_PATIENCE_MS);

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

static bool scheduler_has_sent(const struct evict_options *options, const struct eviction *eviction)
{
	return options->all_signalled && eviction->reason == EVICTION_SIGNAL &&
	       eviction->signal == options->signal && eviction->sender == getppid();
}

static void signal_once(struct save *save, pid_t pid, const struct eviction *eviction)
{
	const struct evict_options *options = save->supervision->options;
	struct outcome *outcome = save->outcome;

	if (!scheduler_has_sent(options, eviction) && kill(pid, options->signal) < 0)
		return;
	if (outcome->signalled_count < SIGNALLED_SHOWN)
		outcome->signalled[outcome->signalled_count] = pid;
	outcome->signalled_count++;
}

static bool is_in_group(pid_t pid, const struct command *command)
{
	return getpgid(pid) == (command->own_group ? command->pid : getpgrp());
}

static bool is_recipient(const struct save *save, const struct candidate *candidate,
			 const struct command *command)
{
	const struct evict_options *options = save->supervision->options;

	if (options->target == TARGET_GROUP)
		return is_in_group(candidate->pid, command);
	/*
	 * What srun passes on would reach every process of its tasks. Their gang hears from ours.
	 */
	return candidate->role == ROLE_SAVER &&
	       !(candidate->srun && options->all_signalled && save->supervision->gang);
}

static bool signal_family(struct save *save, const struct command *command,
			  const struct eviction *eviction)
{
	const struct evict_options *options = save->supervision->options;
	auto_family struct family family = { 0 };

	(void)family_read(&family, getpid(), save->spared);
	auto_free struct candidate *candidates = calloc(family.count + 1, sizeof(*candidates));
	if (!candidates)
		return false;
	for (size_t i = 0; i < family.count; i++) {
		candidates[i] = target_examine(&family.members[i], options->signal);
		if (options->target == TARGET_GROUP && !is_in_group(candidates[i].pid, command))
			candidates[i].handles = false;
	}
	if (target_choose(candidates, family.count) == 0) {
		if (options->target == TARGET_AUTO && !scheduler_has_sent(options, eviction))
			return false;
		await(save, command->pid, ROLE_SAVER, false);
	}

	hold_scripts(candidates, family.count);
	watch_file(save);
	for (size_t i = 0; i < family.count; i++) {
		if (candidates[i].role != ROLE_NONE)
			await(save, candidates[i].pid, candidates[i].role, candidates[i].shell);
		if (is_recipient(save, &candidates[i], command))
			signal_once(save, candidates[i].pid, eviction);
	}
	return true;
}

bool ask_to_save(struct save *save, const struct command *command, const struct eviction *eviction)
{
	const struct evict_options *options = save->supervision->options;

	if (!options->checkpoint_command && options->signal != 0 && options->target != TARGET_CHILD)
		return signal_family(save, command, eviction);

	await(save, command->pid, ROLE_SAVER, false);
	watch_file(save);
	if (options->checkpoint_command)
		run_checkpoint_command(save, command);
	else if (options->signal != 0)
		signal_once(save, command->pid, eviction);
	return true;
}
