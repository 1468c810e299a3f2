#include "check/health.h"

#include <errno.h>
#include <string.h>

#include "check/repair.h"
#include "check/runner.h"
#include "slurm/hostlist.h"
#include "state/state.h"
#include "state/variables.h"
#include "sys/child.h"
#include "sys/scope.h"

#define STREAKS STATE_RUNTIME "/streaks"

enum {
	EVERY_MOMENT = CONFIG_WHEN_PROLOG | CONFIG_WHEN_EPILOG | CONFIG_WHEN_PERIODIC,
	STREAK_VERSION = 1,
	SUGGEST_MS = 5000,
};

/* What a round may write to the node's state. */
enum round_stores {
	STORE_NOTHING,
	STORE_STREAKS,
	STORE_FAULTS, /* and streaks */
};

/* One run of all the checks that are due. */
struct health_round {
	const struct run *run;
	unsigned moment; /* an enum config_when, or EVERY_MOMENT */
	enum round_stores stores;
	struct health_report *report;
	int first_error;
};

/* Shared with the child that writes the suggestions of one kind. */
struct suggestion {
	struct probe probe;
	const struct check_kind *kind;
	char text[CONFIG_MAX_FILE_BYTES];
};

static void keep_first_error(struct health_round *round, int rc)
{
	if (rc < 0 && round->first_error == 0)
		round->first_error = rc;
}

static bool has_fault(const struct health_round *round, const char *cause)
{
	return faults_find(&round->report->standing, cause);
}

static bool reads_variables(const struct config_check *check)
{
	return check_kind_of(check->head.section)->reads_variables;
}

/* A fault keeps the variables of the first hook in which its check failed. */
static void keep_variables(struct health_round *round, const char *cause)
{
	auto_strings struct strings stored = { 0 };

	if (!has_fault(round, cause))
		(void)variables_remove(cause);
	if (round->run->variables && variables_load(cause, &stored) < 0)
		keep_first_error(round, variables_store(cause, round->run->variables));
}

/* Fill VARIABLES if CHECK is to be tried again as a hook tried it. Returns them, or NULL. */
static char **variables_for_retry(const struct health_round *round,
				  const struct config_check *check, struct strings *variables)
{
	const char *cause = CHECK_CAUSE(check);

	if (run_is_hook(round->run) || !reads_variables(check) || !has_fault(round, cause))
		return NULL;
	return variables_load(cause, variables) == 0 ? variables->items : NULL;
}

static void set_fault(struct health_round *round, const char *cause,
		      const struct health_result *result)
{
	char text[sizeof(result->name) + sizeof(result->text) + 1];

	(void)text_format(text, sizeof(text), "%s: %s", result->name, result->text);
	if (round->stores == STORE_FAULTS) {
		if (reads_variables(result->check))
			keep_variables(round, cause);
		keep_first_error(round, fault_set(cause, "%s", text));
		if (!result->check->resume)
			keep_first_error(round, fault_hold(cause));
	}
	keep_first_error(round, faults_put(&round->report->standing, cause, text));
}

static void clear_fault(struct health_round *round, const char *cause)
{
	if (round->stores == STORE_FAULTS && has_fault(round, cause))
		keep_first_error(round, fault_clear(cause));
	faults_drop(&round->report->standing, cause);
}

/* The fault of a check that this node no longer has would keep the node drained for ever. */
static void clear_faults_of_removed_checks(struct health_round *round)
{
	const struct config *config = round->run->config;

	for (size_t i = round->report->standing.count; i-- > 0;) {
		const char *cause = round->report->standing.items[i].cause;
		bool removed = text_after(cause, HEALTH_CAUSE_PREFIX);

		for (size_t k = 0; removed && k < config->check_count; k++)
			removed = config->checks[k].head.elsewhere ||
				  strcmp(cause, CHECK_CAUSE(&config->checks[k])) != 0;
		if (removed)
			clear_fault(round, cause);
	}
}

static bool is_due(struct health_round *round, const struct config_check *check)
{
	const char *cause = CHECK_CAUSE(check);
	bool again = round->moment == CONFIG_WHEN_PERIODIC && has_fault(round, cause);
	if (check->head.elsewhere || (!(check->when & round->moment) && !again))
		return false;

	int here = hostlist_holds(check->nodes, round->run->node->name);
	keep_first_error(round, here);
	return here > 0;
}

/*
 * Count one more failure in a row, and return the count. If it cannot be stored, as in a full /run,
 * return the count at which the check drains the node.
 */
static unsigned extend_streak(const struct health_round *round, const struct config_check *check)
{
	const char *name = STATE_FILE_NAME(CHECK_CAUSE(check));
	struct record record;
	int64_t streak = 0;

	if (state_load(STREAKS, name, "streak", STREAK_VERSION, &record) >= 0)
		(void)record_get_number(&record, "failures", 0, INT_MAX, &streak);
	record_start(&record, "streak", STREAK_VERSION);
	record_put_number(&record, "failures", ++streak);
	if (round->stores != STORE_NOTHING && state_store(STREAKS, name, &record, FILE_CACHED) < 0)
		return check->failures;
	return (unsigned)streak;
}

static void handle_pass(struct health_round *round, struct health_result *result)
{
	const char *cause = CHECK_CAUSE(result->check);

	result->verdict = HEALTH_PASSED;
	/* A pass with one job's variables says nothing about a failure with other variables. */
	if (!run_is_hook(round->run) || !reads_variables(result->check))
		clear_fault(round, cause);
	if (round->stores != STORE_NOTHING)
		(void)state_remove(STREAKS, STATE_FILE_NAME(cause));
}

static void handle_failure(struct health_round *round, struct health_result *result)
{
	const struct config_check *check = result->check;
	const char *cause = CHECK_CAUSE(check);
	bool periodic = round->moment == CONFIG_WHEN_PERIODIC;

	result->streak = periodic ? extend_streak(round, check) : 1;
	result->verdict = HEALTH_WARNING;
	if (check->on_failure == CONFIG_FAILURE_WARN) {
		clear_fault(round, cause);
	} else if (!periodic || result->streak >= check->failures || has_fault(round, cause)) {
		result->verdict = HEALTH_FAULT;
		set_fault(round, cause, result);
	}
}

static struct probe new_probe(const struct health_round *round, const struct config_check *check,
			      char **variables)
{
	return (struct probe){ .run = round->run,
			       .config = round->run->config,
			       .check = check,
			       .node = round->run->node->name,
			       .root = "",
			       .variables = variables,
			       .limit = round->run->deadline,
			       .may_store = round->stores != STORE_NOTHING };
}

/*
 * If PROBE has failed and its check has a repair, run that and then the probe again. The failure
 * stands unless the probe then passes. Returns whether it did.
 */
static bool repair_and_repeat(const struct health_round *round, struct probe *probe)
{
	const struct probe first = *probe;
	char problem[TEXT_MAX];

	if (!first.failure[0] || first.check->repair.count == 0)
		return false;
	if (round->stores != STORE_FAULTS || deadline_passed(first.limit)) {
		probe_fail(probe, "and its repair was not run");
		return false;
	}

	check_repair(&first, problem);
	*probe = new_probe(round, first.check, first.variables);
	runner_run(probe, 1);
	if (!probe->failure[0] && !probe->timed_out) {
		(void)text_format(probe->found, sizeof(probe->found), "repaired after: %s",
				  first.failure);
		return true;
	}
	if (!probe->failure[0])
		*probe = first;
	probe_fail(probe, "and its repair %s", problem[0] ? problem : "did not help");
	return false;
}

static struct health_result handle_result(struct health_round *round, struct probe *probe)
{
	const struct config_head *head = &probe->check->head;
	struct health_result result = { .check = probe->check,
					.verdict = HEALTH_SKIPPED,
					.repaired = repair_and_repeat(round, probe) };
	const char *found =
		probe->timed_out ? "the deadline came before it could finish" : probe->found;

	(void)text_format(result.name, sizeof(result.name), "%s%s%s", head->section->name,
			  head->label ? " " : "", ESCAPED(head->label ?: ""));
	fault_text_fit(result.text, probe->failure[0] ? probe->failure : found);
	if (probe->failure[0])
		handle_failure(round, &result);
	else if (!probe->timed_out)
		handle_pass(round, &result);
	return result;
}

static void run_due(struct health_round *round, struct probe *probes)
{
	const struct config *config = round->run->config;
	struct health_report *report = round->report;
	struct strings variables[CONFIG_MAX_CHECKS] = { 0 };

	for (size_t i = 0; i < config->check_count; i++) {
		const struct config_check *check = &config->checks[i];

		if (is_due(round, check))
			probes[report->count++] = new_probe(
				round, check, variables_for_retry(round, check, &variables[i]));
	}
	runner_run(probes, report->count);
	for (size_t i = 0; i < report->count; i++) {
		report->results[i] = handle_result(round, &probes[i]);
		report->faults += report->results[i].verdict == HEALTH_FAULT;
		report->warnings += report->results[i].verdict == HEALTH_WARNING;
	}
	for (size_t i = 0; i < config->check_count; i++)
		strings_free(&variables[i]);
}

static int run_round(struct health_round *round)
{
	struct health_report *report = round->report;
	size_t room = round->run->config->check_count + 1;
	struct probe *probes = shared_alloc(room * sizeof(*probes));

	report->results = calloc(room, sizeof(*report->results));
	keep_first_error(round, faults_load(&report->standing));
	if (round->moment == CONFIG_WHEN_PERIODIC)
		clear_faults_of_removed_checks(round);
	if (probes && report->results)
		run_due(round, probes);
	else
		keep_first_error(round, -ENOMEM);
	shared_free(probes, room * sizeof(*probes));
	return round->first_error;
}

static bool has_checks_for(const struct config *config, enum config_when moment)
{
	for (size_t i = 0; i < config->check_count; i++)
		if ((config->checks[i].when & moment) && !config->checks[i].head.elsewhere)
			return true;
	return false;
}

int health_run(const struct run *run, enum config_when moment, struct health_report *report)
{
	enum round_stores stores = run_may_destroy(run) ? STORE_FAULTS : STORE_STREAKS;

	if (moment != CONFIG_WHEN_PERIODIC && !has_checks_for(run->config, moment))
		return 0;
	return run_round(&(struct health_round){ run, moment, stores, report, 0 });
}

int health_try(const struct run *run, struct health_report *report)
{
	return run_round(
		&(struct health_round){ run, CONFIG_WHEN_PERIODIC, STORE_NOTHING, report, 0 });
}

bool health_all_pass(const struct run *run)
{
	auto_health_report struct health_report report = { 0 };
	int rc = run_round(&(struct health_round){ run, EVERY_MOMENT, STORE_NOTHING, &report, 0 });

	for (size_t i = 0; i < report.count; i++)
		if (report.results[i].verdict == HEALTH_SKIPPED)
			return false;
	return rc == 0 && report.faults == 0;
}

void health_report_free(struct health_report *report)
{
	free(report->results);
	faults_free(&report->standing);
	*report = (struct health_report){ 0 };
}

const char *health_verdict_name(enum health_verdict verdict)
{
	static const char *const names[] = { [HEALTH_PASSED] = "passed",
					     [HEALTH_WARNING] = "warning",
					     [HEALTH_FAULT] = "fault",
					     [HEALTH_SKIPPED] = "skipped" };

	return names[verdict];
}

json_t *health_report_to_json(const struct health_report *report, enum health_verdict least)
{
	json_t *array = json_array();

	for (size_t i = 0; i < report->count; i++) {
		const struct health_result *result = &report->results[i];
		if (result->verdict >= least)
			(void)json_array_append_new(
				array, json_pack("{ss ss ss}", "check", result->name, "verdict",
						 health_verdict_name(result->verdict), "text",
						 result->text));
	}
	return array;
}

void health_report_note(const struct health_report *report, struct event *event)
{
	for (size_t i = 0; i < report->count; i++) {
		const struct health_result *result = &report->results[i];
		if (result->verdict != HEALTH_PASSED || result->repaired)
			event_add_problem(event, "%s: %s", result->name, result->text);
	}
	if (report->count > 0)
		event->checks = health_report_to_json(report, HEALTH_WARNING);
}

static int suggest_in_child(void *data)
{
	struct suggestion *suggestion = data;
	auto_fclose FILE *out = fmemopen(suggestion->text, sizeof(suggestion->text), "a");
	if (!out)
		return -errno;

	/* If this child is killed, it leaves only whole lines. */
	setlinebuf(out);
	suggestion->kind->suggest(&suggestion->probe, out);
	return 0;
}

int health_suggest(const struct config *config, char **text)
{
	struct suggestion *suggestion = shared_alloc(sizeof(*suggestion));
	if (!suggestion)
		return -ENOMEM;

	suggestion->probe = (struct probe){ .config = config, .root = "" };
	for (size_t i = 0; config_check_sections[i]; i++) {
		suggestion->kind = check_kind_of(config_check_sections[i]);
		if (!suggestion->kind->suggest)
			continue;

		int rc = child_call(suggest_in_child, suggestion, deadline_in(SUGGEST_MS));
		if (rc < 0)
			(void)text_append(suggestion->text, sizeof(suggestion->text),
					  "# Some checks are missing here: %s\n", strerror(-rc));
	}
	*text = strdup(suggestion->text);
	shared_free(suggestion, sizeof(*suggestion));
	return *text ? 0 : -ENOMEM;
}
