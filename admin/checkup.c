#include "admin/checkup.h"

#include "admin/table.h"

bool checkup_is_healthy(const struct checkup *checkup)
{
	return checkup->report.standing.count == 0 && checkup->report.warnings == 0;
}

/* "n1 is drained: tidynode: ...", or "" if there is nothing to say. Returns LINE. */
static char *describe_drain(const struct checkup *checkup, char *line, size_t size)
{
	const struct drain_outcome *drain = &checkup->pass->event.drain;
	const char *node = ESCAPED(checkup->pass->site->node.name);
	bool would = drain->changed && !pass_may_destroy(checkup->pass);

	line[0] = '\0';
	if (drain->action == DRAIN_DRAINED)
		(void)text_format(line, size, "%s %s drained: %s", node, would ? "would be" : "is",
				  drain->reason);
	else if (drain->action == DRAIN_RESUMED)
		(void)text_format(line, size, "%s %s resumed after: %s", node,
				  would ? "would be" : "is", drain->reason);
	else if (drain->action == DRAIN_KEPT)
		(void)text_format(line, size, "%s has no fault but stays out of service: %s", node,
				  drain->detail);
	return line;
}

static int print_checks(const struct health_report *report)
{
	static const enum colour colours[] = { [HEALTH_PASSED] = COLOUR_GOOD,
					       [HEALTH_WARNING] = COLOUR_WARNING,
					       [HEALTH_FAULT] = COLOUR_BAD,
					       [HEALTH_SKIPPED] = COLOUR_WARNING };
	struct table table = { .columns = { { .heading = "CHECK" },
					    { .heading = "VERDICT" },
					    { .heading = "DETAIL" } } };

	if (report->count == 0)
		printf("No checks are due here. tidynode check --suggest prints some.\n");
	for (size_t i = 0; i < report->count; i++) {
		const struct health_result *result = &report->results[i];
		char streak[64] = "";

		if (result->verdict == HEALTH_WARNING &&
		    result->check->on_failure == CONFIG_FAILURE_DRAIN)
			(void)text_format(streak, sizeof(streak), " (failure %u of %u)",
					  result->streak, result->check->failures);
		table_cell(&table, COLOUR_NONE, "%s", result->name);
		table_cell(&table, colours[result->verdict], "%s",
			   health_verdict_name(result->verdict));
		table_cell(&table, COLOUR_NONE, "%s%s", result->text, streak);
	}
	return table_print(&table);
}

int checkup_print(const struct checkup *checkup)
{
	const struct faults *faults = &checkup->report.standing;
	char line[2 * REASON_MAX];
	int rc = print_checks(&checkup->report);

	if (checkup->upkeep.lost_jobs > 0)
		printf("Jobs that ended without an Epilog: %u\n", checkup->upkeep.lost_jobs);
	if (checkup->upkeep.debts_paid > 0)
		printf("Owed cleanups that were settled: %u\n", checkup->upkeep.debts_paid);
	for (size_t i = 0; i < faults->count; i++)
		if (!text_after(faults->items[i].cause, HEALTH_CAUSE_PREFIX))
			printf("Fault: %s\n", faults->items[i].text);
	if (*describe_drain(checkup, line, sizeof(line))) {
		output_text(COLOUR_BOLD, line);
		putchar('\n');
	}
	return rc;
}

static json_t *faults_to_json(const struct faults *faults)
{
	json_t *array = json_array();

	for (size_t i = 0; i < faults->count; i++)
		(void)json_array_append_new(array, json_pack("{ss ss}", "cause",
							     ESCAPED(faults->items[i].cause),
							     "text", faults->items[i].text));
	return array;
}

int checkup_print_json(const struct checkup *checkup)
{
	return output_json(json_pack(
		"{sb sb si si so so so}", "healthy", checkup_is_healthy(checkup), "dry_run",
		!pass_may_destroy(checkup->pass), "lost_jobs", (int)checkup->upkeep.lost_jobs,
		"settled", (int)checkup->upkeep.debts_paid, "checks",
		health_report_to_json(&checkup->report, HEALTH_PASSED), "faults",
		faults_to_json(&checkup->report.standing), "drain",
		event_drain_to_json(&checkup->pass->event.drain)));
}
