/* tidynode status */
#include <errno.h>
#include <string.h>
#include <time.h>

#include "admin/command.h"
#include "admin/table.h"
#include "cleanup/presence.h"
#include "epilog/reaper.h"
#include "state/ledger.h"
#include "state/trash.h"
#include "sys/child.h"
#include "sys/log.h"
#include "sys/scope.h"
#include "sys/units.h"

#define REPAIR_HINT "; tidynode check repairs it"

enum {
	TRASH_LIMIT_MS = 1000
};

/* The parts of the document that --json prints, from which the text is made too. */
struct document {
	struct job_list list;
	json_t *jobs;
	json_t *owed;
	json_t *faults;
	json_t *trash;
	json_t *problems;
};

static void add_problem(const struct document *document, const char *text)
{
	if (text[0])
		(void)json_array_append_new(document->problems, json_string(text));
}

static json_t *evidence_of(const struct job_status *status)
{
	json_t *evidence = json_array();

	if (status->recorded || status->ended_ms != JOB_NEVER)
		(void)json_array_append_new(evidence, json_string("record"));
	if (status->in_cgroup)
		(void)json_array_append_new(evidence, json_string("cgroup"));
	if (status->stepd_started_ms != JOB_NEVER)
		(void)json_array_append_new(evidence, json_string("step daemon"));
	return evidence;
}

static void add_user(json_t *entry, const struct job *job)
{
	if (job->user[0])
		(void)json_object_set_new(entry, "user", json_string(ESCAPED(job->user)));
}

static void add_recorded_user(const struct document *document, json_t *entry, uint32_t id)
{
	auto_ledger struct ledger ledger = { 0 };
	struct job job;

	(void)ledger_list(&ledger, id);
	for (size_t i = 0; i < ledger.count; i++) {
		if (!ledger_read(&ledger.names[i], &job))
			continue;
		add_user(entry, &job);
		if (job.damaged)
			add_problem(
				document,
				TEXT("the record of job %u is damaged, and goes when the job ends",
				     id));
	}
}

static void add_job(const struct document *document, const struct job_status *status)
{
	const char *state = status->ending ? "ending" : "ended";
	json_t *entry = json_pack("{ss so}", "state", rules_job_is_live(status) ? "live" : state,
				  "known_by", evidence_of(status));

	if (status->id) {
		(void)json_object_set_new(entry, "job", json_integer(status->id));
		add_recorded_user(document, entry, status->id);
	}
	if (status->sluid[0])
		(void)json_object_set_new(entry, "sluid", json_string(ESCAPED(status->sluid)));
	if (status->uid != JOB_UID_UNKNOWN)
		(void)json_object_set_new(entry, "uid", json_integer(status->uid));
	(void)json_array_append_new(document->jobs, entry);
}

static int compare_ids(const void *one, const void *other)
{
	uint32_t one_id = ((const struct job_status *)one)->id;
	uint32_t other_id = ((const struct job_status *)other)->id;

	return (one_id > other_id) - (one_id < other_id);
}

static void add_jobs(struct document *document, const struct run *run)
{
	struct job_list *jobs = &document->list;

	(void)presence_list_jobs(run, SEARCH_THOROUGH, jobs);
	add_problem(document, jobs->error);
	add_problem(document, jobs->unsearched);
	if (jobs->count > 1)
		qsort(jobs->items, jobs->count, sizeof(*jobs->items), compare_ids);
	for (size_t index = 0; index < jobs->count; index++)
		add_job(document, &jobs->items[index]);
}

static void add_owed(const struct document *document, const struct owed *owed)
{
	const struct job_status *status = job_list_find(&document->list, owed->job.id, "");

	/* Every job's cleanup is stored from its Prolog on, but is not due while it runs. */
	if (!owed->why[0] && status && status->recorded)
		return;

	json_t *entry = json_pack("{ss sI ss}", "kind", owed_kind_name(owed->kind), "uid",
				  (json_int_t)owed->job.uid, "why",
				  owed->why[0] ? owed->why : "its Epilog has not finished");
	if (owed->job.id)
		(void)json_object_set_new(entry, "job", json_integer(owed->job.id));
	add_user(entry, &owed->job);
	(void)json_array_append_new(document->owed, entry);
}

static void add_all_owed(const struct document *document)
{
	auto_strings struct strings names = { 0 };
	struct owed owed;
	int first_error = owed_list(&names);

	for (size_t i = 0; i < names.count; i++) {
		int rc = owed_read(names.items[i], &owed);
		if (rc == 0)
			add_owed(document, &owed);
		else if (record_is_damaged(rc))
			add_problem(document,
				    TEXT("the record %s of an owed cleanup is damaged" REPAIR_HINT,
					 ESCAPED(names.items[i])));
		else if (rc != -ENOENT && first_error == 0)
			first_error = rc;
	}
	if (first_error < 0)
		add_problem(document,
			    TEXT("cannot read all that is owed: %s", record_strerror(first_error)));
}

static void add_faults(const struct document *document)
{
	auto_faults struct faults faults = { 0 };

	int rc = faults_load(&faults);
	if (rc < 0)
		add_problem(document, TEXT("cannot read the faults: %s", strerror(-rc)));
	for (size_t index = 0; index < faults.count; index++) {
		const struct fault *fault = &faults.items[index];
		(void)json_array_append_new(document->faults,
					    json_pack("{ss ss sI}", "cause", ESCAPED(fault->cause),
						      "text", fault->text, "since",
						      (json_int_t)fault->since_ms / 1000));
	}
}

/* In a child, since the trash may be on a dead mount. Returns the count or -errno. */
static int count_trash(const char *path, struct deadline deadline)
{
	int *entries = shared_alloc(sizeof(*entries));
	struct child child;
	if (!entries)
		return -ENOMEM;

	int rc = child_fork(&child);
	if (rc == 0)
		child_exit(*entries = trash_count(path));
	if (rc > 0)
		rc = child_wait(&child, deadline) ?: *entries;
	(void)child_kill(&child);
	shared_free(entries, sizeof(*entries));
	return rc;
}

static void add_trashes(const struct document *document)
{
	auto_strings struct strings paths = { 0 };

	if (trash_list_remembered(&paths) == -EBADMSG)
		add_problem(document, "the record of a trash is damaged" REPAIR_HINT);
	for (size_t i = 0; i < paths.count; i++) {
		const char *path = ESCAPED(paths.items[i]);
		int entries = count_trash(paths.items[i], deadline_in(TRASH_LIMIT_MS));

		if (entries < 0)
			add_problem(document,
				    TEXT("cannot look into %s: %s", path, strerror(-entries)));
		else if (entries > 0)
			(void)json_array_append_new(
				document->trash,
				json_pack("{ss si}", "path", path, "entries", entries));
	}
}

/* Returns a new reference, or NULL without memory. */
static json_t *make_document(const struct run *run)
{
	const struct settings *settings = run->settings;
	struct document document = { .jobs = json_array(),
				     .owed = json_array(),
				     .faults = json_array(),
				     .trash = json_array(),
				     .problems = json_array() };

	if (!settings->config_valid)
		add_problem(&document,
			    TEXT("invalid configuration: %s", settings->config_error.text));
	add_jobs(&document, run);
	add_faults(&document);
	if (drain_is_forgotten())
		add_problem(
			&document,
			"the node bears an old drain of tidynode's that is not on record here; resume it by hand, or set drain { adopt = yes }");
	add_all_owed(&document);
	add_trashes(&document);

	bool complete = presence_ledger_is_complete(run, &document.list);
	job_list_free(&document.list);
	return json_pack("{ss ss sb sb sb so so so so so}", "node", ESCAPED(settings->node.name),
			 "mode", run_is_enforcing(run) ? "enforce" : "report", "config_valid",
			 settings->config_valid, "ledger_is_proof", complete, "reaper_running",
			 reaper_is_busy(), "jobs", document.jobs, "faults", document.faults, "owed",
			 document.owed, "trash", document.trash, "problems", document.problems);
}

/* The first of the two members that ENTRY has. */
static void add_either(struct table *table, const json_t *entry, const char *key,
		       const char *other_key)
{
	const json_t *value = json_object_get(entry, key) ?: json_object_get(entry, other_key);

	if (json_is_integer(value))
		table_cell(table, COLOUR_NONE, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	else
		table_cell(table, COLOUR_NONE, "%s", json_string_value(value) ?: "-");
}

static void add_member(struct table *table, const json_t *entry, const char *key)
{
	add_either(table, entry, key, key);
}

static void add_job_row(struct table *table, const json_t *job)
{
	const json_t *evidence = json_object_get(job, "known_by");
	char known_by[TEXT_MAX] = "";

	for (size_t index = 0; index < json_array_size(evidence); index++)
		(void)text_append(known_by, sizeof(known_by), "%s%s", index ? ", " : "",
				  json_string_value(json_array_get(evidence, index)));
	add_either(table, job, "job", "sluid");
	add_either(table, job, "user", "uid");
	add_member(table, job, "state");
	table_cell(table, COLOUR_NONE, "%s", known_by);
}

static void add_fault_row(struct table *table, const json_t *fault)
{
	int64_t age_s = time(NULL) - json_integer_value(json_object_get(fault, "since"));

	table_cell(table, COLOUR_NONE, "%s", DURATION_TEXT(age_s < 0 ? 0 : age_s * 1000));
	table_cell(table, COLOUR_BAD, "%s", json_string_value(json_object_get(fault, "text")));
}

static void add_owed_row(struct table *table, const json_t *owed)
{
	add_member(table, owed, "kind");
	add_member(table, owed, "job");
	add_either(table, owed, "user", "uid");
	table_cell(table, COLOUR_WARNING, "%s", json_string_value(json_object_get(owed, "why")));
}

static void add_trash_row(struct table *table, const json_t *trash)
{
	add_member(table, trash, "entries");
	add_member(table, trash, "path");
}

static const struct section {
	const char *key;
	const char *title;
	struct table table;
	void (*add_row)(struct table *table, const json_t *entry);
} sections[] = {
	{ "jobs",
	  "Jobs",
	  { .columns = { { .heading = "JOB", .alignment = TABLE_RIGHT },
			 { .heading = "USER" },
			 { .heading = "STATE" },
			 { .heading = "KNOWN BY" } } },
	  add_job_row },
	{ "faults",
	  "Faults",
	  { .columns = { { .heading = "FOR", .alignment = TABLE_RIGHT }, { .heading = "FAULT" } } },
	  add_fault_row },
	{ "owed",
	  "Owed",
	  { .columns = { { .heading = "KIND" },
			 { .heading = "JOB", .alignment = TABLE_RIGHT },
			 { .heading = "USER" },
			 { .heading = "WHY" } } },
	  add_owed_row },
	{ "trash",
	  "Trash",
	  { .columns = { { .heading = "FOLDERS", .alignment = TABLE_RIGHT },
			 { .heading = "PATH" } } },
	  add_trash_row },
};

static int print_section(const struct section *section, const json_t *entries)
{
	struct table table = section->table;

	(void)putchar('\n');
	output_text(COLOUR_BOLD, section->title);
	(void)puts(json_array_size(entries) > 0 ? ":" : ": none");
	for (size_t index = 0; index < json_array_size(entries); index++)
		section->add_row(&table, json_array_get(entries, index));
	return table_print(&table);
}

static int print_text(const json_t *document)
{
	const json_t *problems = json_object_get(document, "problems");
	int rc = 0;

	printf("Node %s, in %s mode.\n", json_string_value(json_object_get(document, "node")),
	       json_string_value(json_object_get(document, "mode")));
	if (!json_is_true(json_object_get(document, "ledger_is_proof")))
		printf("The Prolog may not have seen every job here, so before a user is cleaned up\n"
		       "after, the controller is asked whether they have another.\n");
	for (size_t index = 0; index < ARRAY_SIZE(sections) && rc == 0; index++)
		rc = print_section(&sections[index],
				   json_object_get(document, sections[index].key));
	(void)fflush(stdout);
	for (size_t index = 0; index < json_array_size(problems); index++)
		log_warning("%s", json_string_value(json_array_get(problems, index)));
	return rc;
}

static enum command_exit run_command(const struct invocation *invocation)
{
	auto_settings struct settings settings = { 0 };
	auto_run struct run run = { 0 };
	json_auto_t *document = NULL;

	if (geteuid() != 0) {
		log_error("only root can read the ledger");
		return COMMAND_FAILED;
	}
	if (settings_load(&settings) == 0 &&
	    run_open(&run, &settings, RUN_STATUS, DEADLINE_NEVER) == 0)
		document = make_document(&run);
	if (!document) {
		log_error("%s", strerror(ENOMEM));
		return COMMAND_FAILED;
	}
	int rc = invocation->json ? output_json(json_incref(document)) : print_text(document);
	return rc < 0 ? COMMAND_FAILED : COMMAND_OK;
}

const struct command status_command = {
	.name = "status",
	.summary = "Show the jobs here, the faults, what is owed and the trash",
	.details = "It changes nothing and makes no call to the controller.\n",
	.examples = "  tidynode status\n"
		    "  tidynode status --json | jq -r '.faults[].text'\n",
	.run = run_command,
};
