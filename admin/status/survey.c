#include "admin/status/survey.h"

#include <errno.h>
#include <string.h>

#include "cleanup/presence.h"
#include "cleanup/reaper.h"
#include "drain/fault.h"
#include "ledger/ledger.h"
#include "ledger/register.h"
#include "sweep/trash.h"
#include "sys/child.h"

enum {
	TRASH_PATIENCE_MS = 1000
};

struct survey {
	struct census census;
	json_t *jobs;
	json_t *owed;
	json_t *faults;
	json_t *trash;
	json_t *problems;
};

static void add_problem(const struct survey *survey, const char *text)
{
	if (text[0])
		(void)json_array_append_new(survey->problems, json_string(text));
}

static json_t *evidence_of(const struct resident *resident)
{
	json_t *evidence = json_array();

	if (resident->recorded || resident->ended_ms != RESIDENT_NEVER)
		(void)json_array_append_new(evidence, json_string("record"));
	if (resident->in_cgroup)
		(void)json_array_append_new(evidence, json_string("cgroup"));
	if (resident->stepd_started_ms != RESIDENT_NEVER)
		(void)json_array_append_new(evidence, json_string("step daemon"));
	return evidence;
}

static int take_user(const struct job *job, void *entry)
{
	return job->user[0] &&
	       json_object_set_new(entry, "user", json_string(ESCAPED(job->user))) == 0;
}

static void add_job(const struct survey *survey, const struct resident *resident)
{
	const char *state = resident->ending ? "ending" : "ended";
	json_t *entry = json_pack("{ss so}", "state", resident_is_live(resident) ? "live" : state,
				  "known_by", evidence_of(resident));

	if (resident->id) {
		(void)json_object_set_new(entry, "job", json_integer(resident->id));
		(void)ledger_each(resident->id, take_user, entry);
	}
	if (resident->sluid[0])
		(void)json_object_set_new(entry, "sluid", json_string(ESCAPED(resident->sluid)));
	if (resident->uid != JOB_UID_UNKNOWN)
		(void)json_object_set_new(entry, "uid", json_integer(resident->uid));
	(void)json_array_append_new(survey->jobs, entry);
}

static int compare_residents(const void *one, const void *other)
{
	uint32_t one_id = ((const struct resident *)one)->id;
	uint32_t other_id = ((const struct resident *)other)->id;

	return (one_id > other_id) - (one_id < other_id);
}

static void add_jobs(struct survey *survey, const struct pass *pass)
{
	struct census *census = &survey->census;

	(void)census_take(pass, CENSUS_THOROUGH, census);
	add_problem(survey, census->error);
	add_problem(survey, census->blind_spot);
	if (census->count > 1)
		qsort(census->residents, census->count, sizeof(*census->residents),
		      compare_residents);
	for (size_t index = 0; index < census->count; index++)
		add_job(survey, &census->residents[index]);
}

static int add_debt(const struct debt *debt, void *data)
{
	const struct survey *survey = data;
	const struct resident *resident = census_find(&survey->census, debt->job.id, "");

	/* Every job has a debt from its Prolog on. */
	if (!debt->why[0] && resident && resident->recorded)
		return 0;

	json_t *entry = json_pack("{ss sI ss}", "kind", debt_kind_name(debt->kind), "uid",
				  (json_int_t)debt->job.uid, "why",
				  debt->why[0] ? debt->why : "its Epilog has not finished");
	if (debt->job.id)
		(void)json_object_set_new(entry, "job", json_integer(debt->job.id));
	(void)take_user(&debt->job, entry);
	(void)json_array_append_new(survey->owed, entry);
	return 0;
}

static void add_faults(const struct survey *survey)
{
	auto_faults struct faults faults = { 0 };

	int rc = faults_load(&faults);
	if (rc < 0)
		add_problem(survey, TEXT("cannot read the faults: %s", strerror(-rc)));
	for (size_t index = 0; index < faults.count; index++) {
		const struct fault *fault = &faults.items[index];
		(void)json_array_append_new(survey->faults,
					    json_pack("{ss ss sI}", "cause", ESCAPED(fault->cause),
						      "text", fault->text, "since",
						      (json_int_t)fault->since_ms / 1000));
	}
}

struct count {
	const char *path;
	int entries;
};

static int count_entries(void *data)
{
	struct count *count = data;

	count->entries = trash_count(count->path);
	return count->entries < 0 ? count->entries : 0;
}

static int add_trash(const char *path, void *data)
{
	const struct survey *survey = data;
	struct count *count = shared_alloc(sizeof(*count));
	if (!count)
		return -ENOMEM;

	count->path = path;
	int rc = child_call(count_entries, count, deadline_in(TRASH_PATIENCE_MS));
	if (rc < 0)
		add_problem(survey, TEXT("cannot look into %s: %s", ESCAPED(path), strerror(-rc)));
	else if (count->entries > 0)
		(void)json_array_append_new(
			survey->trash,
			json_pack("{ss si}", "path", ESCAPED(path), "entries", count->entries));
	shared_free(count, sizeof(*count));
	return 0;
}

json_t *survey_take(const struct pass *pass)
{
	const struct site *site = pass->site;
	struct survey survey = { .jobs = json_array(),
				 .owed = json_array(),
				 .faults = json_array(),
				 .trash = json_array(),
				 .problems = json_array() };

	if (!site->config_valid)
		add_problem(&survey, TEXT("invalid configuration: %s", site->config_error.text));
	add_jobs(&survey, pass);
	add_faults(&survey);
	int rc = debt_each(add_debt, &survey);
	if (rc < 0)
		add_problem(&survey, TEXT("cannot read all that is owed: %s", record_strerror(rc)));
	(void)register_each_trash(add_trash, &survey);

	bool proof = presence_ledger_is_proof(pass, &survey.census);
	census_free(&survey.census);
	return json_pack("{ss ss sb sb sb so so so so so}", "node", ESCAPED(site->node.name),
			 "mode", pass->mode == SWEEP_ACT ? "enforce" : "report", "config_valid",
			 site->config_valid, "ledger_is_proof", proof, "reaper_running",
			 reaper_is_busy(), "jobs", survey.jobs, "faults", survey.faults, "owed",
			 survey.owed, "trash", survey.trash, "problems", survey.problems);
}
