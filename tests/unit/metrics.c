#include <criterion/criterion.h>
#include <string.h>

#include "report/metrics.h"
#include "sys/scope.h"

static void expect_line(const struct metrics *metrics, const char *line, bool present)
{
	auto_free char *text = NULL;
	size_t length = 0;
	FILE *out = open_memstream(&text, &length);

	metrics_print(out, metrics);
	fclose(out);
	cr_expect_eq(strstr(text, line) != NULL, present, "%s", line);
}

Test(metrics, counts_runs_in_cumulative_buckets)
{
	struct metrics metrics = {};

	counters_add(&metrics.counters, &(struct event){ .program = "epilog" }, 10000, 50);
	counters_add(&metrics.counters, &(struct event){ .program = "epilog", .exit_code = 1 },
		     2000000, 60);

	expect_line(&metrics, "runs_total{program=\"epilog\",result=\"ok\"} 1\n", true);
	expect_line(&metrics, "runs_total{program=\"epilog\",result=\"failed\"} 1\n", true);
	expect_line(&metrics, "runs_total{program=\"prolog\",result=\"ok\"} 0\n", true);
	expect_line(&metrics, "bucket{program=\"epilog\",le=\"0.01\"} 1\n", true);
	expect_line(&metrics, "bucket{program=\"epilog\",le=\"5\"} 2\n", true);
	expect_line(&metrics, "sum{program=\"epilog\"} 2.010000\n", true);
	expect_line(&metrics, "timestamp_seconds{program=\"epilog\"} 60\n", true);
}

Test(metrics, keeps_report_mode_apart_and_never_wraps)
{
	auto_free struct event_findings *findings = calloc(1, sizeof(*findings));
	struct event event = { .program = "age", .mode = SWEEP_DRY_RUN, .findings = findings };
	struct metrics metrics = {};

	findings->tally.removed[SWEEP_FILE] = 3;
	findings->tally.bytes = INT64_MAX - 1;
	counters_add(&metrics.counters, &event, 0, 0);
	counters_add(&metrics.counters, &event, 0, 0);

	expect_line(&metrics, "removed_total{mode=\"report\",kind=\"files\"} 6\n", true);
	expect_line(&metrics, "removed_total{mode=\"enforce\",kind=\"files\"} 0\n", true);
	expect_line(&metrics, "bytes_total{mode=\"report\"} 9223372036854775807\n", true);
}

Test(metrics, leaves_out_what_is_unknown)
{
	expect_line(&(struct metrics){ .trash = 0 }, "\ntidynode_trash_entries 0\n", true);
	expect_line(&(struct metrics){ .trash = -1 }, "tidynode_trash_entries", false);
}
