#include "cleanup/census.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "ledger/ledger.h"
#include "ledger/stepd.h"
#include "slurm/controller.h"
#include "sweep/cgroup.h"
#include "sys/array.h"
#include "sys/proc.h"

struct survey {
	const struct pass *pass;
	enum census_depth depth;
	struct census *census;
};

struct resident *census_find(const struct census *census, uint32_t id, const char *sluid)
{
	for (size_t index = 0; index < census->count; index++) {
		struct resident *resident = &census->residents[index];
		if (id ? resident->id == id : sluid[0] && strcmp(resident->sluid, sluid) == 0)
			return resident;
	}
	return NULL;
}

static struct resident *find_or_add(struct census *census, uint32_t id, const char *sluid)
{
	struct resident *resident = census_find(census, id, sluid);
	if (resident)
		return resident;

	resident = array_push(census->residents, census->count);
	if (resident) {
		*resident = (struct resident){ .id = id,
					       .uid = JOB_UID_UNKNOWN,
					       .ended_ms = RESIDENT_NEVER,
					       .stepd_started_ms = RESIDENT_NEVER };
		(void)text_copy(resident->sluid, sizeof(resident->sluid), sluid);
	}
	return resident;
}

static int add_record(const struct job *job, void *data)
{
	const struct survey *survey = data;
	if (job->state == JOB_LIVE && pass_knows_over(survey->pass, job->id, job->generation))
		return 0;

	struct resident *resident = find_or_add(survey->census, job->id, job->sluid);
	if (!resident)
		return -ENOMEM;

	/* Of several runs, the live one speaks for the id. */
	if (job->state == JOB_LIVE || !resident->recorded) {
		resident->uid = job->uid;
		(void)text_copy(resident->sluid, sizeof(resident->sluid), job->sluid);
	}
	resident->recorded |= job->state == JOB_LIVE;
	resident->ending |= job->state == JOB_ENDING;
	if (job->state != JOB_LIVE)
		resident->ended_ms = MAX(resident->ended_ms, job->ended_ms);
	return 0;
}

static bool needs_probe(const struct survey *survey, uint32_t id, const char *sluid)
{
	const struct resident *resident = census_find(survey->census, id, sluid);

	return !resident || !resident->recorded || survey->depth == CENSUS_THOROUGH;
}

static int add_cgroup(const struct survey *survey, const struct cgroup_job *cgroup)
{
	const struct cgroup_name *name = &cgroup->name;
	if (!needs_probe(survey, name->job_id, name->sluid) || cgroup_job_populated(cgroup) == 0)
		return 0;

	struct resident *resident = find_or_add(survey->census, name->job_id, name->sluid);
	if (!resident)
		return -ENOMEM;
	resident->in_cgroup = true;
	resident->of_other_slurmd |=
		name->node[0] && strcmp(name->node, survey->pass->site->node.name) != 0;
	if (resident->uid == JOB_UID_UNKNOWN && name->uid != CGROUP_NO_UID)
		resident->uid = name->uid;
	return 0;
}

static int add_cgroups(const struct survey *survey)
{
	auto_cgroup_jobs struct cgroup_jobs cgroups = { 0 };
	int rc = cgroup_jobs_list(&cgroups);

	if (rc < 0)
		(void)text_printed(survey->census->blind_spot, "cannot list the cgroups: %s",
				   strerror(-rc));
	else if (cgroups.layout == CGROUP_LAYOUT_UNKNOWN)
		(void)text_printed(survey->census->blind_spot, "unknown cgroup layout at %s",
				   ESCAPED(cgroups.unknown));

	rc = 0;
	for (size_t index = 0; index < cgroups.count && rc == 0; index++)
		rc = add_cgroup(survey, &cgroups.items[index]);
	return rc;
}

static int add_stepd(const struct stepd *stepd, void *data)
{
	const struct survey *survey = data;
	int64_t started_ms =
		needs_probe(survey, stepd->job_id, "") ? stepd_started_ms(stepd) : -ESRCH;
	if (started_ms < 0)
		return 0;

	struct resident *resident = find_or_add(survey->census, stepd->job_id, "");
	if (!resident)
		return -ENOMEM;
	resident->stepd_started_ms = MAX(resident->stepd_started_ms, started_ms);
	return 0;
}

static void add_stepds(struct survey *survey)
{
	const struct site *site = survey->pass->site;
	char spool[PATH_MAX];

	if (site->slurmconf_error < 0) {
		(void)text_printed(survey->census->blind_spot, "cannot read slurm.conf: %s",
				   strerror(-site->slurmconf_error));
		return;
	}
	int rc = slurmconf_spool_dir(&site->slurmconf, site->node.name, spool, sizeof(spool));
	if (rc == 0)
		rc = stepd_each(spool, add_stepd, survey);
	if (rc < 0)
		(void)text_printed(survey->census->blind_spot,
				   "cannot look for step daemons in %s: %s", ESCAPED(spool),
				   strerror(-rc));
}

/* The ledger comes first: a job has its record before it has a process. */
static int look_around(struct survey *survey)
{
	struct census *census = survey->census;

	int rc = ledger_each(LEDGER_ANY_JOB, add_record, survey);
	if (rc == 0) {
		add_stepds(survey);
		rc = add_cgroups(survey);
	}
	if (rc < 0)
		(void)text_printed(census->error, "cannot read the ledger: %s", strerror(-rc));
	return rc;
}

static int ask_controller(const struct pass *pass, struct controller_jobs *jobs)
{
	struct site *site = pass->site;
	struct controller controller = { .node = &site->node,
					 .timeout_ms = pass->config->drain.timeout_ms,
					 .deadline = pass->deadline };
	if (site->controller_error[0])
		return -EHOSTDOWN;

	int rc = controller_list_jobs(&controller, jobs);
	if (rc < 0)
		(void)text_copy(site->controller_error, sizeof(site->controller_error),
				controller.error);
	return rc;
}

static int add_answer(struct census *census, const struct controller_jobs *jobs)
{
	for (size_t index = 0; index < census->count; index++)
		census->residents[index].word = WORD_GONE;

	for (size_t index = 0; index < jobs->count; index++) {
		const struct controller_job *job = &jobs->items[index];
		struct resident *resident = find_or_add(census, job->id, "");
		if (!resident) {
			(void)text_printed(census->error, "%s", strerror(ENOMEM));
			return -ENOMEM;
		}
		resident->word = job->live ? WORD_RUNNING : WORD_COMPLETING;
		if (!resident->recorded)
			resident->uid = job->uid;
	}
	census->prolog_at_alloc = jobs->prolog_at_alloc;
	return 0;
}

int census_take(const struct pass *pass, enum census_depth depth, struct census *census)
{
	auto_controller_jobs struct controller_jobs jobs = { 0 };
	int64_t asked_ms = proc_uptime_ms();

	census_free(census);
	/* The answer may be seconds old, so we look around after it. */
	int rc = depth == CENSUS_CONTROLLER ? ask_controller(pass, &jobs) : 0;
	if (rc < 0) {
		(void)text_copy(census->error, TEXT_MAX, pass->site->controller_error);
		return rc;
	}
	rc = look_around(&(struct survey){ pass, depth, census });
	if (rc == 0 && depth == CENSUS_CONTROLLER)
		rc = add_answer(census, &jobs);

	for (size_t index = 0; index < census->count; index++) {
		struct resident *resident = &census->residents[index];
		resident->own = pass->over && resident->id == pass->over->id;
		resident->asked_ms = asked_ms;
		resident->half_blind = census->blind_spot[0];
	}
	return rc;
}

void census_free(struct census *census)
{
	free(census->residents);
	*census = (struct census){ 0 };
}
