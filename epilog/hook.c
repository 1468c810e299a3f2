#include "epilog/hook.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check/health.h"
#include "state/requeue.h"
#include "sys/log.h"
#include "sys/units.h"

enum {
	NOBODY = 65534
};

/* The name that is set: NAME, or else OLD_NAME, which Slurm sets too. */
static const char *either(const char *name, const char *old_name)
{
	return !getenv(name) && getenv(old_name) ? old_name : name;
}

/* Only digits are taken, as Slurm writes them, since these numbers choose whose files go. */
static int read_number(const char *name, int64_t min, int64_t max, int64_t *number,
		       char why[static TEXT_MAX])
{
	const char *text = getenv(name);

	if (!text)
		(void)text_printed(why, "%s is not set", name);
	else if (text[strspn(text, "0123456789")] || number_parse(text, min, max, number) < 0)
		(void)text_printed(why, "%s is '%.64s', not a number from %" PRId64 " to %" PRId64,
				   name, ESCAPED(text), min, max);
	else
		return 0;
	return -EINVAL;
}

static void read_text(const char *name, char *buffer, size_t size)
{
	const char *text = getenv(name);

	if (!text || text_copy(buffer, size, text) < 0)
		buffer[0] = '\0';
}

/* Fill JOB as a new, live run. Returns 0, -ENOENT if no job is named, or -EINVAL and WHY. */
static int read_job(struct job *job, char why[static TEXT_MAX])
{
	const char *id_name = either("SLURM_JOB_ID", "SLURM_JOBID");
	int64_t id;
	int64_t uid;

	if (!getenv(id_name))
		return -ENOENT;
	if (read_number(id_name, 1, JOB_ID_LIMIT, &id, why) < 0 ||
	    read_number(either("SLURM_JOB_UID", "SLURM_UID"), 0, JOB_UID_LIMIT, &uid, why) < 0)
		return -EINVAL;

	int64_t gid = uid;
	if (getenv("SLURM_JOB_GID") &&
	    read_number("SLURM_JOB_GID", 0, JOB_UID_LIMIT, &gid, why) < 0)
		return -EINVAL;

	*job = (struct job){ .id = (uint32_t)id,
			     .generation = job_next_generation(),
			     .restarts = -1,
			     .uid = (uid_t)uid,
			     .gid = (gid_t)gid,
			     .gpus = getenv(REQUEUE_VARIABLE)
					     ? JOB_GPUS_UNKNOWN
					     : job_gpus_parse(getenv("SLURM_JOB_GPUS")) };
	job->steps_left = STEP_ALL_OF(job);
	(void)read_number("SLURM_JOB_RESTART_COUNT", 0, INT32_MAX, &job->restarts, why);
	read_text("SLURM_JOB_SLUID", job->sluid, sizeof(job->sluid));
	read_text("SLURM_JOB_USER", job->user, sizeof(job->user));
	/* That is what Slurm calls every uid that it cannot look up. */
	if (strcmp(job->user, "nobody") == 0 && job->uid != NOBODY)
		job->user[0] = '\0';
	return 0;
}

static enum hook_exit answer_arguments(const struct hook *hook, const char *argument)
{
	if (strcmp(argument, "--version") == 0) {
		(void)printf("%s %s\n", hook->program, TIDYNODE_VERSION);
		return HOOK_OK;
	}
	if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0) {
		(void)printf("Usage: %s [--help] [--version]\n%s\n\n"
			     "slurmd starts it, with the job in its environment. See %s(8).\n",
			     hook->program, hook->purpose, hook->program);
		return HOOK_OK;
	}
	log_error("unknown argument '%s'; a hook takes its job from Slurm's environment",
		  ESCAPED(argument));
	return HOOK_MISUSE;
}

/* Undo what the caller may have left. A closed stream would become the next file that we open. */
static void normalise_process(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			(void)open("/dev/null", O_RDWR); // NOLINT(android-cloexec-open)
	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGCHLD, SIG_DFL);
	(void)umask(022);
}

static void give_up_on_crash(int signal_number)
{
	(void)signal_number;
	/* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): it takes no lock and no memory */
	log_error(
		"crashed reading the configuration, most likely for lack of memory; nothing was done");
	_exit(HOOK_FAULT);
}

/* libconfuse does not survive a failed allocation, and slurmd would only log the signal. */
static int load_settings_or_say_why(struct settings *settings)
{
	(void)signal(SIGSEGV, give_up_on_crash);
	(void)signal(SIGABRT, give_up_on_crash);
	int rc = settings_load(settings);
	(void)signal(SIGSEGV, SIG_DFL);
	(void)signal(SIGABRT, SIG_DFL);
	return rc;
}

static void check_health(struct run *run)
{
	auto_health_report struct health_report report = { 0 };

	int rc = health_run(
		run, run->caller == RUN_PROLOG ? CONFIG_WHEN_PROLOG : CONFIG_WHEN_EPILOG, &report);
	if (rc < 0)
		event_add_problem(&run->event, "cannot run the checks: %s", strerror(-rc));
	health_report_note(&report, &run->event);
	run->faulted |= report.faults > 0 && run_may_destroy(run);
}

static void drain(struct run *run, struct deadline deadline)
{
	struct drain_outcome *outcome = &run->event.drain;

	run->event.exit_code = HOOK_FAULT;
	if (drain_publish(run->config, run->node, DRAIN_FOR_HOOK, deadline, outcome) < 0)
		event_add_problem(&run->event, "cannot give Slurm the reason: %s", outcome->detail);
}

void hook_begin(struct hook *hook, int argc, char *argv[])
{
	int64_t started_us = monotonic_us();
	struct run *run = &hook->run;
	char why[TEXT_MAX];

	if (argc > 1)
		exit((int)answer_arguments(hook, argv[1]));

	normalise_process();
	log_setup(hook->program, LOG_TO_STDERR | LOG_TO_SYSLOG, LOG_LEVEL_INFO);

	int rc = read_job(&hook->job, why);
	if (rc == -ENOENT) {
		log_info("no job in the environment (SLURM_JOB_ID is not set); nothing was done");
		exit(HOOK_OK);
	}
	if (rc < 0 || geteuid() != 0) {
		log_error("%s; nothing was done", rc < 0 ? why : "a hook must run as root");
		exit(HOOK_MISUSE);
	}
	if (load_settings_or_say_why(&hook->settings) < 0 ||
	    run_open(run, &hook->settings, hook->caller, DEADLINE_NEVER) < 0) {
		log_error("job %u: %s", hook->job.id, strerror(ENOMEM));
		exit(HOOK_FAULT);
	}

	hook->end = deadline_in(run->config->deadline_ms);
	run->deadline = drain_leave_time(run->config, hook->end);
	run->variables = environ;
	run->event.job = &hook->job;
	run->event.started_us = started_us;
	(void)settings_remember(&hook->settings);
}

enum hook_exit hook_end(struct hook *hook)
{
	struct run *run = &hook->run;

	if (hook->settings.config_valid)
		check_health(run);
	if (run->faulted)
		drain(run, hook->end);
	run_report(run);
	run_close(run);
	settings_free(&hook->settings);
	return run->faulted ? HOOK_FAULT : HOOK_OK;
}
