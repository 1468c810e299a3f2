#include "cleanup/scratch.h"

#include <errno.h>
#include <string.h>

#include "cleanup/reaper.h"
#include "cleanup/worker.h"
#include "sweep/job_folder.h"
#include "sys/scope.h"

struct errand {
	const struct pass *pass;
	struct job_folder folder;
};

/* In /scratch/job_%j/tmp, one folder above scratch bears the job's id. */
static unsigned int count_own_parents(const struct site *site, const struct job *job)
{
	struct job now = *job;
	unsigned int count = 0;

	if (!site->config->scratch.enabled || scratch_name(site, &now) < 0 ||
	    strcmp(now.scratch, job->scratch) != 0)
		return 0;
	for (const char *at = strstr(site->config->scratch.path, "%j");
	     at && (at = strchr(at + 1, '/'));)
		count++;
	return count;
}

static struct errand errand_for(const struct pass *pass, const struct job *job)
{
	return (struct errand){ pass,
				{ .path = job->scratch,
				  .job_id = job->id,
				  .uid = job->uid,
				  .gid = job->gid,
				  .user = job->user[0] ? job->user : NULL,
				  .own_parents = count_own_parents(pass->site, job) } };
}

int scratch_name(const struct site *site, struct job *job)
{
	struct config_job names = { .id = job->id,
				    .uid = job->uid,
				    .user = job->user[0] ? job->user : NULL,
				    .node = site->node.name };

	int rc = 0;
	if (site->config->scratch.enabled)
		rc = config_scratch_path(site->config->scratch.path, &names, job->scratch,
					 sizeof(job->scratch));
	if (rc < 0)
		job->scratch[0] = '\0';
	return rc;
}

static int make(struct sweep *sweep, void *data)
{
	const struct errand *errand = data;
	auto_close int fd = job_folder_make(&errand->folder);

	(void)sweep;
	return fd < 0 ? fd : 0;
}

int scratch_make(struct pass *pass, const struct job *job, char why[static TEXT_MAX])
{
	struct errand errand = errand_for(pass, job);
	char cause[TEXT_MAX];

	int rc = worker_run(pass, &(struct worker){ .work = make, .data = &errand });
	if (rc < 0)
		(void)text_printed(why, "cannot make %.300s: %s", ESCAPED(job->scratch),
				   worker_explain(pass, rc, cause));
	return rc;
}

static int discard(struct sweep *sweep, void *data)
{
	const struct errand *errand = data;

	/* Somebody who watches a dry run wants to see each file, not one folder. */
	if (sweep->mode == SWEEP_DRY_RUN && errand->pass->audience.observe)
		return job_folder_remove(sweep, &errand->folder);
	return reaper_take(sweep, &errand->folder);
}

int scratch_remove_with(struct pass *pass, const struct worker *worker, const char *what,
			char why[static TEXT_MAX])
{
	const struct sweep_tally *tally = &pass->event.findings->tally;
	char cause[TEXT_MAX];

	int rc = worker_run(pass, worker);
	bool in_use = tally->failures > 0 ? worker_met_tree_in_use(tally) : tally->mounts_left > 0;
	if (in_use && !worker_was_stopped(rc))
		rc = -EBUSY;
	if (rc < 0 && tally->failures > 0 && !worker_was_stopped(rc))
		(void)worker_explain(pass, rc, why);
	else if (rc < 0)
		(void)text_printed(why, "cannot remove %.300s: %s", ESCAPED(what),
				   worker_explain(pass, rc, cause));
	return rc;
}

int scratch_discard(struct pass *pass, const struct job *job, char why[static TEXT_MAX])
{
	struct errand errand = errand_for(pass, job);
	struct worker worker = { .work = discard, .data = &errand };

	return scratch_remove_with(pass, &worker, job->scratch, why);
}
