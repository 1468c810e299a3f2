#include "check/health.h"

#include <errno.h>
#include <string.h>

#include "check/history.h"
#include "check/repair.h"
#include "check/runner.h"
#include "check/watch.h"
#include "cleanup/job_kind.h"
#include "slurm/hostlist.h"
#include "state/variables.h"
#include "sys/child.h"
#include "sys/scope.h"

enum {
	EVERY_MOMENT = CONFIG_WHEN_PROLOG | CONFIG_WHEN_EPILOG | CONFIG_WHEN_PERIODIC,
};

/* What a round may write to the node's state. */
enum round_stores {
	STORE_NOTHING,
	STORE_STREAKS,
	STORE_FAULTS, /* and streaks */
};

/* What a round does with a check. Only one that runs can set or clear its fault. */
enum turn {
	TURN_NONE,
	TURN_DEFERRED,
	TURN_NOW,
};

/* One run of all the checks that are due, or of one idle check. */
struct health_round {
	const struct run *run;
	unsigned moment; /* an enum config_when, or EVERY_MOMENT */
	enum round_stores stores;
	struct health_report *report;
	const struct config_check *idle_check;
	struct absence *absence;	 /* with IDLE_CHECK */
	bool suspect[CONFIG_MAX_CHECKS]; /* by the index of a check; see find_suspects() */
	int first_error;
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

/* The length of CAUSE without the " #2" that may end a label. */
static size_t length_without_number(const char *cause)
{
	const char *sign = strrchr(cause, '#');
	bool numbered =
		sign && sign > cause && sign[1] && !sign[1 + strspn(sign + 1, "0123456789")];

	return numbered ? (size_t)(sign - 1 - cause) : strlen(cause);
}

/*
 * Mark the checks that a standing fault may be of. Sections of one kind and title are numbered, and
 * adding or removing one renumbers the others, so a fault of any of them counts for all.
 */
static void find_suspects(struct health_round *round)
{
	const struct config *config = round->run->config;
	const struct faults *faults = &round->report->standing;

	for (size_t i = 0; faults->count > 0 && i < config->check_count; i++) {
		const char *cause = CHECK_CAUSE(&config->checks[i]);
		size_t length = length_without_number(cause);

		for (size_t k = 0; k < faults->count; k++)
			round->suspect[i] |=
				length_without_number(faults->items[k].cause) == length &&
				strncmp(faults->items[k].cause, cause, length) == 0;
	}
}

/* A command may need the variables that are stored with a fault, so only its own counts. */
static bool is_suspect(const struct health_round *round, const struct config_check *check)
{
	if (reads_variables(check))
		return has_fault(round, CHECK_CAUSE(check));
	return round->suspect[check - round->run->config->checks];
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

/* An idle check may be long, or fail while a job runs, so no periodic run tries it again. */
static bool is_left_to_idle_time(const struct config_check *check)
{
	return (check->when & CONFIG_WHEN_IDLE) && !(check->when & CONFIG_WHEN_PERIODIC);
}

static enum turn turn_of(struct health_round *round, const struct config_check *check)
{
	bool in_hook = round->moment == CONFIG_WHEN_PROLOG || round->moment == CONFIG_WHEN_EPILOG;
	bool faulted = is_suspect(round, check);

	if (round->idle_check)
		return check == round->idle_check ? TURN_NOW : TURN_NONE;
	if (check->head.elsewhere)
		return TURN_NONE;
	if (!in_hook && is_left_to_idle_time(check))
		return TURN_DEFERRED;
	if (!(check->when & round->moment) && (in_hook || !faulted))
		return TURN_NONE;

	int here = hostlist_holds(check->nodes, round->run->node->name);
	keep_first_error(round, here);
	if (here <= 0 || (in_hook && !job_is_of_kinds(round->run, check->jobs)))
		return TURN_NONE;
	if (!faulted && round->stores != STORE_NOTHING && history_wait_ms(check) > 0)
		return in_hook ? TURN_NONE : TURN_DEFERRED;
	return TURN_NOW;
}

/*
 * Count one more failure in a row, and return the count. If it cannot be stored, as in a full /run,
 * return the count at which the check drains the node.
 */
static unsigned extend_streak(const struct health_round *round, const struct config_check *check)
{
	unsigned streak = history_streak(check) + 1;

	if (round->stores != STORE_NOTHING && history_set_streak(check, streak) < 0)
		return check->failures;
	return streak;
}

static void handle_pass(struct health_round *round, struct health_result *result)
{
	result->verdict = HEALTH_PASSED;
	/* A pass with one job's variables says nothing about a failure with other variables. */
	if (!run_is_hook(round->run) || !reads_variables(result->check))
		clear_fault(round, CHECK_CAUSE(result->check));
	if (round->stores != STORE_NOTHING) {
		(void)history_set_streak(result->check, 0);
		history_add(round->run->config, result->check,
			    result->repaired ? HISTORY_REPAIRED : HISTORY_PASSED, result->text);
	}
}

static void handle_failure(struct health_round *round, struct health_result *result)
{
	const struct config_check *check = result->check;
	const char *cause = CHECK_CAUSE(check);
	bool counts = round->moment == CONFIG_WHEN_PERIODIC || round->moment == CONFIG_WHEN_IDLE;

	result->streak = counts ? extend_streak(round, check) : 1;
	result->verdict = HEALTH_WARNING;
	if (check->on_failure == CONFIG_FAILURE_WARN) {
		clear_fault(round, cause);
	} else if (!counts || result->streak >= check->failures || is_suspect(round, check)) {
		result->verdict = HEALTH_FAULT;
		set_fault(round, cause, result);
	}
	if (round->stores != STORE_NOTHING)
		history_add(round->run->config, check, HISTORY_FAILED, result->text);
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

static void run_probes(const struct health_round *round, struct probe *probes, size_t count)
{
	if (round->idle_check)
		watch_run_probe(probes, round->absence);
	else
		runner_run(probes, count);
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
	run_probes(round, probe, 1);
	if (probe->failure[0]) {
		probe_fail(probe, "and its repair %s", problem[0] ? problem : "did not help");
		return false;
	}
	if (probe->timed_out) {
		*probe = first;
		probe_fail(probe, "and its repair %s", problem[0] ? problem : "is not yet proved");
		return false;
	}
	(void)text_format(probe->found, sizeof(probe->found), "repaired after: %s", first.failure);
	return true;
}

static void handle_result(struct health_round *round, struct probe *probe,
			  struct health_result *result)
{
	result->repaired = repair_and_repeat(round, probe);
	fault_text_fit(result->text, probe->failure[0] ? probe->failure : probe->found);
	if (probe->failure[0])
		handle_failure(round, result);
	else if (!probe->timed_out)
		handle_pass(round, result);
	else if (!round->idle_check)
		fault_text_fit(result->text, "the deadline came before it could finish");
	round->report->faults += result->verdict == HEALTH_FAULT;
	round->report->warnings += result->verdict == HEALTH_WARNING;
}

static void describe_deferred(const struct health_round *round, struct health_result *result)
{
	bool faulted = has_fault(round, CHECK_CAUSE(result->check));
	char text[TEXT_MAX];

	history_describe(result->check, faulted ? 0 : history_wait_ms(result->check), text);
	fault_text_fit(result->text, faulted ? TEXT("its fault stands; %s", text) : text);
}

static struct health_result *add_result(struct health_report *report,
					const struct config_check *check,
					enum health_verdict verdict)
{
	const struct config_head *head = &check->head;
	struct health_result *result = &report->results[report->count++];

	*result = (struct health_result){ .check = check, .verdict = verdict };
	(void)text_format(result->name, sizeof(result->name), "%s%s%s", head->section->name,
			  head->label ? " " : "", ESCAPED(head->label ?: ""));
	return result;
}

static void run_due(struct health_round *round, struct probe *probes)
{
	const struct config *config = round->run->config;
	struct strings variables[CONFIG_MAX_CHECKS] = { 0 };
	struct health_result *results[CONFIG_MAX_CHECKS];
	size_t count = 0;

	for (size_t i = 0; i < config->check_count; i++) {
		const struct config_check *check = &config->checks[i];
		enum turn turn = turn_of(round, check);

		if (turn == TURN_DEFERRED) {
			describe_deferred(round, add_result(round->report, check, HEALTH_DEFERRED));
		} else if (turn == TURN_NOW) {
			results[count] = add_result(round->report, check, HEALTH_SKIPPED);
			probes[count] = new_probe(
				round, check, variables_for_retry(round, check, &variables[count]));
			count++;
		}
	}
	run_probes(round, probes, count);
	for (size_t i = 0; i < count; i++) {
		handle_result(round, &probes[i], results[i]);
		strings_free(&variables[i]);
	}
}

static int run_round(struct health_round *round)
{
	struct health_report *report = round->report;
	size_t room = round->run->config->check_count + 1;
	struct probe *probes = shared_alloc(room * sizeof(*probes));

	report->results = calloc(room, sizeof(*report->results));
	keep_first_error(round, faults_load(&report->standing));
	find_suspects(round);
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

static struct health_round new_round(const struct run *run, unsigned moment,
				     struct health_report *report)
{
	return (struct health_round){ .run = run,
				      .moment = moment,
				      .stores = run_may_destroy(run) ? STORE_FAULTS : STORE_STREAKS,
				      .report = report };
}

int health_run(const struct run *run, enum config_when moment, struct health_report *report)
{
	struct health_round round = new_round(run, moment, report);

	if (moment != CONFIG_WHEN_PERIODIC && !has_checks_for(run->config, moment))
		return 0;
	return run_round(&round);
}

int health_run_idle(const struct run *run, const struct config_check *check,
		    struct absence *absence, struct health_report *report)
{
	struct health_round round = new_round(run, CONFIG_WHEN_IDLE, report);

	round.idle_check = check;
	round.absence = absence;
	return run_round(&round);
}

int health_try(const struct run *run, struct health_report *report)
{
	struct health_round round = new_round(run, CONFIG_WHEN_PERIODIC, report);

	round.stores = STORE_NOTHING;
	return run_round(&round);
}

static bool is_unproved(const struct health_result *result)
{
	if (result->verdict != HEALTH_DEFERRED)
		return result->verdict == HEALTH_SKIPPED;

	struct check_record last = check_record_load(result->check);
	return result->check->on_failure == CONFIG_FAILURE_DRAIN && (!last.ended_ms || last.failed);
}

bool health_all_pass(const struct run *run)
{
	auto_health_report struct health_report report = { 0 };
	struct health_round round = new_round(run, EVERY_MOMENT, &report);

	round.stores = STORE_NOTHING;
	int rc = run_round(&round);
	for (size_t i = 0; i < report.count; i++)
		if (is_unproved(&report.results[i]))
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
	static const char *const names[] = { [HEALTH_DEFERRED] = "deferred",
					     [HEALTH_PASSED] = "passed",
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
		if (result->verdict > HEALTH_PASSED || result->repaired)
			event_add_problem(event, "%s: %s", result->name, result->text);
	}
	if (report->count > 0)
		event->checks = health_report_to_json(report, HEALTH_WARNING);
}
