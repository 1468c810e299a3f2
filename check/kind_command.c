/*
 * The command check: a site's program exits as it should and prints the right lines. After another
 * exit code, its first line of output says why.
 */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "check/match.h"
#include "sys/child.h"
#include "sys/proc.h"
#include "sys/scope.h"
#include "sys/signals.h"

enum {
	/* The probe outlives the program's timeout by this much, to kill all that it started. */
	KILL_MS = 1000,
	MAX_OUTPUT_BYTES = 16 << 20,
};

struct command_settings {
	struct config_list run;	   /* the program, which need not exist, and its arguments */
	struct config_list output; /* patterns for the lines of its standard output */
	unsigned exit_code;
};

static const struct config_key keys[] = {
	{ CONFIG_CHECK_KEY("run", LIST, struct command_settings, run), .required = true },
	{ CONFIG_CHECK_KEY("output", LIST, struct command_settings, output) },
	{ CONFIG_CHECK_KEY("exit_code", NUMBER, struct command_settings, exit_code) },
	{},
};

static const char *validate(const void *record)
{
	const struct config_check *check = record;
	const struct command_settings *settings = check->settings;

	if (settings->exit_code > UCHAR_MAX)
		return "an exit code is at most 255";
	return config_validate_program(&settings->run) ?: match_validate_all(&settings->output);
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

static void report_exit(struct probe *probe, int status, char *output)
{
	const struct command_settings *settings = probe->check->settings;
	char line[FAULT_TEXT_MAX * 3 / 4];

	(void)text_escape(line, sizeof(line), first_line(output));
	if (status < 0)
		probe_fail(probe, "cannot run it: %s", strerror(-status));
	else if (WIFSIGNALED(status))
		probe_fail(probe, "expected exit %u, found %s%s%s", settings->exit_code,
			   SIGNAL_TEXT(WTERMSIG(status)), *line ? ": " : "", line);
	else if (*line)
		probe_fail(probe, "%s (exit %d)", line, WEXITSTATUS(status));
	else
		probe_fail(probe, "expected exit %u, found exit %d", settings->exit_code,
			   WEXITSTATUS(status));
}

static void judge(struct probe *probe, int status, const struct child_output *output)
{
	const struct command_settings *settings = probe->check->settings;

	if (status < 0 || !WIFEXITED(status) || WEXITSTATUS(status) != (int)settings->exit_code) {
		report_exit(probe, status, output->text);
		return;
	}
	probe_found(probe, "exit %u", settings->exit_code);
	if (settings->output.count == 0)
		return;
	if (output->length > MAX_OUTPUT_BYTES)
		probe_fail(probe, "expected at most %d MiB of output, found more",
			   MAX_OUTPUT_BYTES >> 20);
	else
		match_expect(probe, &settings->output,
			     match_split(output->text, output->length, MATCH_KEEP_BLANKS));
}

static void run(struct probe *probe)
{
	const struct command_settings *settings = probe->check->settings;
	struct deadline deadline = probe->deadline;
	bool has_patterns = settings->output.count > 0;
	size_t size = has_patterns ? MAX_OUTPUT_BYTES + 1 : 4096;
	auto_free char *text = malloc(size);
	struct child_output output = { .text = text, .size = size, .without_stderr = has_patterns };

	if (!text) {
		probe_fail(probe, "cannot run it: %s", strerror(ENOMEM));
		return;
	}
	probe->deadline = deadline_in((int64_t)deadline_left_ms(deadline) + KILL_MS);
	if (probe->variables)
		environ = probe->variables;
	(void)setenv("PATH", CONFIG_PROGRAM_PATH, 1);
	(void)setenv("SLURMD_NODENAME", probe->node, 1);
	/* Orphans become our children, so that a stuck one can be found. */
	(void)prctl(PR_SET_CHILD_SUBREAPER, 1);

	int status = child_run_capturing(settings->run.items, environ, deadline, &output);
	if (status == -ETIMEDOUT) {
		probe->timed_out = true;
		probe->stuck = await_children();
		return;
	}
	judge(probe, status, &output);
}

const struct check_kind check_kind_command = {
	.section = { CONFIG_CHECK_SECTION("command", keys, struct command_settings),
		     .validate_title = config_validate_name, .validate = validate },
	.run = run,
	.needs_own_child = true,
	.reads_variables = true,
};
