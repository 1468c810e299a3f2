/* tidynode status */
#include <errno.h>
#include <string.h>
#include <time.h>

#include "admin/command.h"
#include "admin/status/survey.h"
#include "admin/table.h"
#include "sys/log.h"
#include "sys/scope.h"
#include "sys/units.h"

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

static void add_job(struct table *table, const json_t *job)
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

static void add_fault(struct table *table, const json_t *fault)
{
	int64_t age_s = time(NULL) - json_integer_value(json_object_get(fault, "since"));

	table_cell(table, COLOUR_NONE, "%s", DURATION_TEXT(age_s * 1000));
	table_cell(table, COLOUR_BAD, "%s", json_string_value(json_object_get(fault, "text")));
}

static void add_debt(struct table *table, const json_t *debt)
{
	add_member(table, debt, "kind");
	add_member(table, debt, "job");
	add_either(table, debt, "user", "uid");
	table_cell(table, COLOUR_WARNING, "%s", json_string_value(json_object_get(debt, "why")));
}

static void add_trash(struct table *table, const json_t *trash)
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
	  add_job },
	{ "faults",
	  "Faults",
	  { .columns = { { .heading = "FOR", .alignment = TABLE_RIGHT }, { .heading = "FAULT" } } },
	  add_fault },
	{ "owed",
	  "Owed",
	  { .columns = { { .heading = "KIND" },
			 { .heading = "JOB", .alignment = TABLE_RIGHT },
			 { .heading = "USER" },
			 { .heading = "WHY" } } },
	  add_debt },
	{ "trash",
	  "Trash",
	  { .columns = { { .heading = "FOLDERS", .alignment = TABLE_RIGHT },
			 { .heading = "PATH" } } },
	  add_trash },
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

static int print_text(const json_t *survey)
{
	const json_t *problems = json_object_get(survey, "problems");
	int rc = 0;

	printf("Node %s, in %s mode. %s\n", json_string_value(json_object_get(survey, "node")),
	       json_string_value(json_object_get(survey, "mode")),
	       json_is_true(json_object_get(survey, "ledger_is_proof"))
		       ? "The ledger is proof of who is here."
		       : "The ledger is not proof, so a cleanup asks the controller.");
	for (size_t index = 0; index < ARRAY_SIZE(sections) && rc == 0; index++)
		rc = print_section(&sections[index], json_object_get(survey, sections[index].key));
	(void)fflush(stdout);
	for (size_t index = 0; index < json_array_size(problems); index++)
		log_warning("%s", json_string_value(json_array_get(problems, index)));
	return rc;
}

static enum command_exit run(const struct invocation *invocation)
{
	auto_site struct site site = { 0 };
	auto_pass struct pass pass = { 0 };
	json_auto_t *survey = NULL;

	if (geteuid() != 0) {
		log_error("only root can read the ledger");
		return COMMAND_FAILED;
	}
	if (site_open(&site) == 0 && pass_open(&pass, &site, "status", DEADLINE_NEVER) == 0)
		survey = survey_take(&pass);
	if (!survey) {
		log_error("%s", strerror(ENOMEM));
		return COMMAND_FAILED;
	}
	int rc = invocation->json ? output_json(json_incref(survey)) : print_text(survey);
	return rc < 0 ? COMMAND_FAILED : COMMAND_OK;
}

const struct command status_command = {
	.name = "status",
	.summary = "Show the jobs here, the faults, what is owed and the trash",
	.details = "It changes nothing and makes no call to the controller.\n",
	.examples = "  tidynode status\n"
		    "  tidynode status --json | jq -r '.faults[].text'\n",
	.run = run,
};
