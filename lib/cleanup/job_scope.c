#include "cleanup/scope.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "cleanup/action.h"
#include "cleanup/private.h"
#include "cleanup/scratch.h"
#include "cleanup/worker.h"
#include "sys/scope.h"
#include "sys/units.h"

struct cgroup_errand {
	const struct cgroup_job *cgroup;
	struct worker worker;
};

static int empty_cgroup(struct sweep *sweep, void *data)
{
	const struct cgroup_errand *errand = data;

	return process_end_of_job(sweep, errand->cgroup, errand->worker.waits);
}

static int end_processes(struct pass *pass, struct job *job, char why[static TEXT_MAX])
{
	const char *cause = TEXT("job.%" PRIu32 ".process", job->id);
	auto_cgroup_jobs struct cgroup_jobs cgroups = { 0 };

	if (!pass_has_scope(pass, CONFIG_SCOPE_JOB) || !pass->config->processes.enabled) {
		pass_clear_fault(pass, cause);
		return 0;
	}
	int rc = cgroup_jobs_list(&cgroups);
	if (rc < 0) {
		(void)text_printed(why, "cannot list the cgroups: %s", strerror(-rc));
		return rc;
	}

	struct cgroup_errand errand = {
		.cgroup = cgroup_jobs_find(&cgroups, job->id, job->sluid[0] ? job->sluid : NULL,
					   pass->site->node.name),
		.worker = { .work = empty_cgroup, .data = &errand },
	};
	if (errand.cgroup)
		return worker_end_processes(pass, &errand.worker, job, cause, why);

	/* A later look would be no wiser, so this is told but not owed. */
	if (cgroups.layout == CGROUP_LAYOUT_UNKNOWN)
		event_add_problem(&pass->event,
				  "skipped the job's cgroup: unknown cgroup layout at %s",
				  ESCAPED(cgroups.unknown));
	pass_clear_fault(pass, cause);
	return 0;
}

/* A folder that a user still mounts on or writes to is no reason to drain, nor is a slow disk. */
static int judge_removal(struct pass *pass, const struct job *job, const char *what, int rc,
			 const char *why)
{
	const char *cause = TEXT("job.%" PRIu32 ".%s", job->id, what);

	if (rc == 0)
		pass_clear_fault(pass, cause);
	else if (rc != -EBUSY && !worker_was_stopped(rc))
		pass_fault(pass, cause, TEXT("job %" PRIu32 ": %s", job->id, why));
	return rc;
}

/* Whatever the scopes: nobody could reach these once the job is over. */
static int remove_private(struct pass *pass, struct job *job, char why[static TEXT_MAX])
{
	if (!setup_is_private(&job->setup))
		return 0;
	return judge_removal(pass, job, "private", private_discard(pass, job, why), why);
}

static int remove_scratch(struct pass *pass, struct job *job, char why[static TEXT_MAX])
{
	int64_t kept_s = job->keep_until_s - time(NULL);
	int rc = 0;

	if (job->scratch[0] && kept_s > 0) {
		(void)text_printed(why, "scratch is kept for %s", DURATION_TEXT(kept_s * 1000));
		return -EAGAIN;
	}
	if (job->scratch[0] && pass_has_scope(pass, CONFIG_SCOPE_JOB))
		rc = scratch_discard(pass, job, why);
	return judge_removal(pass, job, "scratch", rc, why);
}

static int run_actions(struct pass *pass, struct job *job, char why[static TEXT_MAX])
{
	int rc = actions_run(pass, ACTION_AFTER, CONFIG_SCOPE_JOB, job);

	(void)worker_explain(pass, rc, why);
	return rc;
}

void job_scope(struct pass *pass, struct job *job)
{
	static const struct {
		enum job_duty duty;
		int (*perform)(struct pass *pass, struct job *job, char why[static TEXT_MAX]);
	} steps[] = {
		{ DUTY_PROCESSES, end_processes },
		{ DUTY_PRIVATE, remove_private },
		{ DUTY_SCRATCH, remove_scratch },
		{ DUTY_ACTIONS, run_actions },
	};
	char left[TEXT_MAX] = "";

	for (size_t index = 0; index < ARRAY_SIZE(steps); index++) {
		char why[TEXT_MAX] = "";
		if (!(job->duties & steps[index].duty))
			continue;
		if (steps[index].perform(pass, job, why) == 0)
			job->duties &= ~(unsigned int)steps[index].duty;
		else
			(void)text_append(left, sizeof(left), "%s%s", left[0] ? "; " : "", why);
	}

	if (left[0])
		event_set_scope(&pass->event, SCOPE_JOB, RESULT_OWED, left);
	else if (pass_has_scope(pass, CONFIG_SCOPE_JOB))
		event_set_scope(&pass->event, SCOPE_JOB, RESULT_DONE, "");
	else
		event_set_scope(&pass->event, SCOPE_JOB, RESULT_SKIPPED, "not in scopes");
}
