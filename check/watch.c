#include "check/watch.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "check/runner.h"
#include "cleanup/destroy.h"
#include "sys/scope.h"

enum {
	LEDGER_LOOK_MS = 20,
	FULL_LOOK_MS = 2000, /* it reads all of /proc, and must not disturb a benchmark */
	MAX_DEPTH = 1000,
};

static bool is_descendant(pid_t parent)
{
	struct proc_status status;

	for (int depth = 0; parent > 1 && parent != getpid() && depth < MAX_DEPTH; depth++) {
		auto_close int proc_fd = proc_open_status(parent, &status);
		parent = proc_fd < 0 ? 0 : status.parent;
	}
	return parent == getpid();
}

/*
 * Send SIGNAL_NUMBER, which may be 0, to our descendants other than SPARED. They are our own, so
 * this is done in report mode too. Returns one of those that are alive, or 0.
 */
static pid_t signal_descendants(int signal_number, pid_t spared)
{
	auto_pids struct pids pids = { 0 };
	struct proc_status status;
	pid_t alive = 0;

	(void)proc_list(&pids);
	for (size_t i = 0; i < pids.count; i++) {
		auto_close int proc_fd = proc_open_status(pids.items[i], &status);
		if (proc_fd < 0 || pids.items[i] == spared || proc_is_dead(&status) ||
		    !is_descendant(status.parent))
			continue;
		alive = pids.items[i];
		(void)destroy_signal(SWEEP_ACT, proc_fd, alive, signal_number);
	}
	return alive;
}

/* Returns a descendant that is left at DEADLINE, or 0. */
static pid_t signal_until_gone(int signal_number, pid_t spared, struct deadline deadline)
{
	int64_t pause_us = 0;
	pid_t alive = 0;

	do
		alive = signal_descendants(signal_number, spared);
	while (alive && deadline_pause(deadline, &pause_us));
	return alive;
}

/*
 * SIGTERM comes first, since a client such as dcgmi must tell its daemon to stop the test. The
 * probe's own process is spared it, or its program would be killed with it. A Prolog may be
 * waiting, so this takes half of its time at most.
 */
static void end_processes(struct probe_run *run)
{
	const struct config *config = run->probe->config;
	int64_t most_ms = config->deadline_ms / 4;

	if (signal_descendants(SIGTERM, run->child.pid))
		(void)signal_until_gone(0, run->child.pid,
					deadline_in(MIN(config->processes.grace_ms, most_ms)));

	pid_t stuck = signal_until_gone(SIGKILL, 0,
					deadline_in(MIN(config->processes.kill_wait_ms, most_ms)));
	if (stuck > 0)
		runner_remember_stuck(run->probe, stuck);
	(void)child_kill(&run->child);
	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;
}

static bool config_has_changed(const struct config *config)
{
	auto_config struct config *now = NULL;
	struct config_error ignored;
	if (settings_load_config(&now, &ignored) < 0)
		return true;

	auto_free char *old_text = config_to_text(config);
	auto_free char *new_text = config_to_text(now);
	return !old_text || !new_text || strcmp(old_text, new_text) != 0;
}

/* Why the probe must give way, or NULL. Most looks are only at the names in the ledger. */
static const char *find_reason(struct absence *absence, struct deadline *next_full_look)
{
	if (presence_is_recorded(absence->run, (struct subject){ .kind = SUBJECT_ANYONE },
				 absence->why))
		return "a job has come";
	if (!deadline_passed(*next_full_look))
		return NULL;

	*next_full_look = deadline_in(FULL_LOOK_MS);
	if (absence_has_ended(absence))
		return absence->why[0] ? absence->why : "a job has come";
	return config_has_changed(absence->run->config) ? "the configuration has changed" : NULL;
}

/* Returns why it must give way, or NULL once it is over and its result counts. */
static const char *start_and_watch(struct probe_run *run, struct absence *absence)
{
	struct deadline next_full_look = deadline_in(FULL_LOOK_MS);
	const char *reason = find_reason(absence, &next_full_look);

	if (!reason)
		runner_start(run);
	while (!reason && run->child.pid > 0) {
		runner_await(run, deadline_in(LEDGER_LOOK_MS));
		if (run->child.pid == 0)
			next_full_look = deadline_in(0);
		reason = find_reason(absence, &next_full_look);
	}
	return reason;
}

void watch_run_probe(struct probe *probe, struct absence *absence)
{
	struct probe_run run = { .probe = probe };

	/* Orphans become our children. A daemon that a repair starts afterwards must not. */
	(void)prctl(PR_SET_CHILD_SUBREAPER, 1);
	const char *reason = start_and_watch(&run, absence);
	end_processes(&run);
	(void)prctl(PR_SET_CHILD_SUBREAPER, 0);
	if (reason) {
		probe->timed_out = true;
		probe->failure[0] = '\0';
		(void)text_format(probe->found, sizeof(probe->found), "gave way: %s", reason);
	}
}
