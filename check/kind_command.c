/* The command check: a site's program exits with 0. If not, its first line of output says why. */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "check/kind.h"
#include "sys/child.h"
#include "sys/proc.h"
#include "sys/scope.h"
#include "sys/signals.h"

enum {
	/* The probe outlives the program's timeout by this much, to kill all that it started. */
	KILL_MS = 1000
};

struct command_settings {
	struct config_list run; /* the program, which need not exist, and its arguments */
};

static const struct config_key keys[] = {
	{ CONFIG_CHECK_KEY("run", LIST, struct command_settings, run), .required = true },
	{},
};

static const char *validate(const void *record)
{
	const struct config_check *check = record;
	const struct command_settings *settings = check->settings;

	return config_validate_program(&settings->run);
}

static const char *first_line(char *output)
{
	char *line = text_trim(output);

	line[strcspn(line, "\r\n")] = '\0';
	return line;
}

/* A child of ours in uninterruptible sleep, as nvidia-smi is on a broken GPU, or 0. */
static pid_t find_stuck_child(void)
{
	auto_pids struct pids pids = { 0 };
	struct proc_status status;

	(void)proc_list(&pids);
	for (size_t i = 0; i < pids.count; i++) {
		auto_close int proc_fd = proc_open_status(pids.items[i], &status);
		if (proc_fd >= 0 && status.parent == getpid() && status.state == 'D')
			return pids.items[i];
	}
	return 0;
}

/* Give the processes that were killed with the program time to end. Returns a stuck one, or 0. */
static pid_t await_children(void)
{
	struct deadline deadline = deadline_in(KILL_MS / 2);
	int64_t pause_us = 0;
	pid_t stuck = 0;

	while (!stuck && waitpid(-1, NULL, WNOHANG) >= 0 && deadline_pause(deadline, &pause_us))
		stuck = find_stuck_child();
	return stuck;
}

static void report_exit(struct probe *probe, int status, const char *line)
{
	if (status < 0)
		probe_fail(probe, "cannot run it: %s", strerror(-status));
	else if (WIFSIGNALED(status))
		probe_fail(probe, "expected exit 0, found %s%s%s", SIGNAL_TEXT(WTERMSIG(status)),
			   *line ? ": " : "", line);
	else if (WEXITSTATUS(status) == 0)
		probe_found(probe, "exit 0");
	else if (*line)
		probe_fail(probe, "%s (exit %d)", line, WEXITSTATUS(status));
	else
		probe_fail(probe, "expected exit 0, found exit %d", WEXITSTATUS(status));
}

static void run(struct probe *probe)
{
	const struct command_settings *settings = probe->check->settings;
	struct deadline deadline = probe->deadline;
	char output[4096];
	char line[FAULT_TEXT_MAX * 3 / 4];

	probe->deadline = deadline_in((int64_t)deadline_left_ms(deadline) + KILL_MS);
	if (probe->variables)
		environ = probe->variables;
	(void)setenv("PATH", CONFIG_PROGRAM_PATH, 1);
	(void)setenv("SLURMD_NODENAME", probe->node, 1);
	/* Orphans become our children, so that a stuck one can be found. */
	(void)prctl(PR_SET_CHILD_SUBREAPER, 1);

	int status =
		child_run_program(settings->run.items, environ, deadline, output, sizeof(output));
	if (status == -ETIMEDOUT) {
		probe->timed_out = true;
		probe->stuck = await_children();
		return;
	}
	report_exit(probe, status, text_escape(line, sizeof(line), first_line(output)));
}

const struct check_kind check_kind_command = {
	.section = { CONFIG_CHECK_SECTION("command", keys, struct command_settings),
		     .validate_title = config_validate_name, .validate = validate },
	.run = run,
	.needs_own_child = true,
	.reads_variables = true,
};
