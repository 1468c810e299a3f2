#include "report/metrics_text.h"

#include <inttypes.h>

static void describe(FILE *out, const char *name, const char *type, const char *help)
{
	(void)fprintf(out, "# HELP tidynode_%s %s\n# TYPE tidynode_%s %s\n", name, help, name,
		      type);
}

static void print_gauge(FILE *out, const char *name, int64_t value, const char *help)
{
	if (value < 0)
		return;
	describe(out, name, "gauge", help);
	(void)fprintf(out, "tidynode_%s %" PRId64 "\n", name, value);
}

/* Print the series NAME of program number INDEX. LABELS is empty or starts with a comma. */
static void print_of_program(FILE *out, const char *name, size_t index, const char *labels,
			     int64_t value)
{
	(void)fprintf(out, "tidynode_%s{program=\"%s\"%s} %" PRId64 "\n", name,
		      counters_programs[index], labels, value);
}

static void print_runs(FILE *out, const struct counters_program *programs)
{
	describe(out, "runs_total", "counter", "Runs, by whether they exited with 0.");
	for (size_t i = 0; i < COUNTERS_PROGRAMS; i++) {
		print_of_program(out, "runs_total", i, ",result=\"ok\"",
				 programs[i].runs - programs[i].failures);
		print_of_program(out, "runs_total", i, ",result=\"failed\"", programs[i].failures);
	}

	describe(out, "last_run_timestamp_seconds", "gauge",
		 "When the last run ended; 0 for never.");
	for (size_t i = 0; i < COUNTERS_PROGRAMS; i++)
		print_of_program(out, "last_run_timestamp_seconds", i, "", programs[i].last_run_s);
}

static void print_durations(FILE *out, size_t index, const struct counters_program *program)
{
	for (size_t i = 0; i < COUNTERS_BUCKETS; i++) {
		char label[32];

		(void)text_format(label, sizeof(label), ",le=\"%g\"",
				  (double)counters_bucket_us[i] / 1e6);
		print_of_program(out, "run_duration_seconds_bucket", index, label,
				 program->within[i]);
	}
	print_of_program(out, "run_duration_seconds_bucket", index, ",le=\"+Inf\"", program->runs);
	(void)fprintf(out, "tidynode_run_duration_seconds_sum{program=\"%s\"} %.6f\n",
		      counters_programs[index], (double)program->duration_us / 1e6);
	print_of_program(out, "run_duration_seconds_count", index, "", program->runs);
}

static void print_removed(FILE *out, const struct counters *counters)
{
	describe(out, "removed_total", "counter", "What was removed or, in report mode, would be.");
	for (enum sweep_mode mode = 0; mode <= SWEEP_ACT; mode++)
		for (enum sweep_kind kind = 0; kind < SWEEP_KINDS; kind++)
			(void)fprintf(out,
				      "tidynode_removed_total{mode=\"%s\",kind=\"%s\"} %" PRId64
				      "\n",
				      counters_modes[mode], event_count_name(kind),
				      counters->removed[mode][kind]);

	describe(out, "removed_bytes_total", "counter", "The size of those files and segments.");
	for (enum sweep_mode mode = 0; mode <= SWEEP_ACT; mode++)
		(void)fprintf(out, "tidynode_removed_bytes_total{mode=\"%s\"} %" PRId64 "\n",
			      counters_modes[mode], counters->bytes[mode]);
}

void metrics_print(FILE *out, const struct metrics *metrics)
{
	const struct counters *counters = &metrics->counters;

	print_gauge(out, "config_valid", metrics->config_valid,
		    "Whether the configuration was valid at the last run.");
	print_gauge(out, "enforcing", metrics->enforcing, "Whether the mode is enforce.");
	print_gauge(out, "faults", metrics->faults, "Present reasons to drain the node.");
	print_gauge(out, "owed_cleanups", metrics->owed, "Cleanups that are still to be done.");
	print_gauge(out, "trash_entries", metrics->trash, "Job folders that wait for the reaper.");
	print_runs(out, counters->programs);
	describe(out, "run_duration_seconds", "histogram", "How long the runs took.");
	for (size_t i = 0; i < COUNTERS_PROGRAMS; i++)
		print_durations(out, i, &counters->programs[i]);
	print_removed(out, counters);
}
