#include "hook/hook.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check/health.h"
#include "drain/drain.h"
#include "hook/environment.h"
#include "sys/log.h"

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

/* Whatever the caller left: a closed stream would be the next file that we open. */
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
static int open_site_with_last_words(struct site *site)
{
	(void)signal(SIGSEGV, give_up_on_crash);
	(void)signal(SIGABRT, give_up_on_crash);
	int rc = site_open(site);
	(void)signal(SIGSEGV, SIG_DFL);
	(void)signal(SIGABRT, SIG_DFL);
	return rc;
}

static void check_health(const struct hook *hook, struct pass *pass)
{
	auto_health_report struct health_report report = { 0 };

	int rc = health_run(pass, hook->moment, &report);
	if (rc < 0)
		event_add_problem(&pass->event, "cannot run the checks: %s", strerror(-rc));
	health_report_note(&report, &pass->event);
	pass->faulted |= report.faults > 0 && pass_may_destroy(pass);
}

static void drain(struct pass *pass, struct deadline deadline)
{
	struct drain_outcome *outcome = &pass->event.drain;

	pass->event.exit_code = HOOK_FAULT;
	if (drain_publish(pass->config, &pass->site->node, DRAIN_FOR_HOOK, deadline, outcome) < 0)
		event_add_problem(&pass->event, "cannot give Slurm the reason: %s",
				  outcome->detail);
}

static enum hook_exit run(const struct hook *hook, struct job *job)
{
	auto_site struct site site = { 0 };
	auto_pass struct pass pass = { 0 };
	int64_t started_us = monotonic_us();

	if (open_site_with_last_words(&site) < 0 ||
	    pass_open(&pass, &site, hook->name, DEADLINE_NEVER) < 0) {
		log_error("job %u: %s", job->id, strerror(ENOMEM));
		return HOOK_FAULT;
	}

	struct deadline end = deadline_in(site.config->deadline_ms);
	pass.deadline = drain_leave_time(site.config, end);
	pass.hook_job_id = job->id;
	pass.event.job = job;
	pass.event.started_us = started_us;

	(void)site_remember(&site);
	hook->work(&pass, job);
	if (site.config_valid)
		check_health(hook, &pass);
	if (pass.faulted)
		drain(&pass, end);
	pass_report(&pass);
	return pass.faulted ? HOOK_FAULT : HOOK_OK;
}

enum hook_exit hook_main(const struct hook *hook, int argc, char *argv[])
{
	char why[TEXT_MAX];
	struct job job;

	if (argc > 1)
		return answer_arguments(hook, argv[1]);

	normalise_process();
	log_setup(hook->program, LOG_TO_STDERR | LOG_TO_SYSLOG, LOG_LEVEL_INFO);

	int rc = environment_read_job(&job, why);
	if (rc == -ENOENT) {
		log_info("no job in the environment (SLURM_JOB_ID is not set); nothing was done");
		return HOOK_OK;
	}
	if (rc < 0 || geteuid() != 0) {
		log_error("%s; nothing was done", rc < 0 ? why : "a hook must run as root");
		return HOOK_MISUSE;
	}
	return run(hook, &job);
}
