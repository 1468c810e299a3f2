#include "report/metrics.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <string.h>
#include <sys/param.h>

#include "config/schema.h"
#include "drain/fault.h"
#include "state/lock.h"
#include "state/owed.h"
#include "state/trash.h"
#include "sys/child.h"
#include "sys/scope.h"

enum {
	LEAST_MS = 250, /* even after the deadline */
	MOST_MS = 10000,
	WRITE_LIMIT_MS = 3000,
	TRASH_LIMIT_MS = 1500,
};

struct publisher {
	const struct config *config;
	bool config_valid;
	struct deadline deadline;
};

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

/* A label is UTF-8 without control characters, so only these two need escaping. */
static void print_of_check(FILE *out, const char *name, const struct config_check *check,
			   int64_t value)
{
	const char *label = check->head.label;

	(void)fprintf(out, "tidynode_%s{check=\"%s%s", name, check->head.section->name,
		      label ? " " : "");
	for (; label && *label; label++)
		(void)fprintf(out, "%s%c", strchr("\\\"", *label) ? "\\" : "", *label);
	(void)fprintf(out, "\",on_failure=\"%s\"} %" PRId64 "\n",
		      check->on_failure == CONFIG_FAILURE_WARN ? "warn" : "drain", value);
}

static void print_checks(FILE *out, const struct metrics_check *checks, size_t count)
{
	describe(out, "check_failed", "gauge", "Whether the check failed its last run.");
	for (size_t i = 0; i < count; i++)
		print_of_check(out, "check_failed", checks[i].check, checks[i].last.failed);

	describe(out, "check_last_run_timestamp_seconds", "gauge", "When that run ended.");
	for (size_t i = 0; i < count; i++)
		print_of_check(out, "check_last_run_timestamp_seconds", checks[i].check,
			       checks[i].last.ended_s);

	describe(out, "check_repairs_total", "counter", "Repairs after which the check passed.");
	for (size_t i = 0; i < count; i++)
		if (checks[i].check->repair.count > 0)
			print_of_check(out, "check_repairs_total", checks[i].check,
				       checks[i].last.repairs);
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
	if (metrics->check_count > 0)
		print_checks(out, metrics->checks, metrics->check_count);
}

/* A running job's cleanup, which has no reason yet, and kept scratch are not overdue. */
static int64_t count_owed(void)
{
	auto_strings struct strings names = { 0 };
	struct owed owed;
	int64_t count = 0;

	(void)owed_list_unmarked(JOB_UID_UNKNOWN, &names);
	for (size_t i = 0; i < names.count; i++)
		count += owed_read(names.items[i], &owed) == 0 && owed.why[0] &&
			 !owed_is_kept_scratch(&owed);
	return count;
}

static int64_t count_faults(void)
{
	auto_faults struct faults faults = {};

	return faults_load(&faults) < 0 ? -1 : (int64_t)faults.count;
}

/* Returns how many of CHECKS it has filled. */
static size_t load_checks(const struct config *config,
			  struct metrics_check checks[static CONFIG_MAX_CHECKS])
{
	size_t count = 0;

	for (size_t i = 0; i < config->check_count; i++) {
		const struct config_check *check = &config->checks[i];
		if (check->head.elsewhere)
			continue;
		checks[count] = (struct metrics_check){ check, check_record_load(check) };
		count += checks[count].last.ended_ms > 0;
	}
	return count;
}

/* The lock stays with a child that is stuck on a dead mount, so no second one joins it there. */
static int count_trash_in_child(void *count)
{
	auto_close int lock = lock_take("metrics.trash", LOCK_EXCLUSIVE, deadline_in(0));
	auto_strings struct strings paths = { 0 };
	int rc = lock < 0 ? lock : trash_list_remembered(&paths);

	for (size_t i = 0; rc >= 0 && i < paths.count; i++)
		if ((rc = trash_count(paths.items[i])) > 0)
			*(int64_t *)count += rc;
	return rc;
}

static int64_t count_trash(const struct config *config)
{
	if (!config_has_job_folders(config))
		return 0;

	int64_t *shared = shared_alloc(sizeof(*shared));
	if (!shared)
		return -ENOMEM;
	int rc = child_call(count_trash_in_child, shared, deadline_in(TRASH_LIMIT_MS));
	int64_t count = rc < 0 ? rc : *shared;
	shared_free(shared, sizeof(*shared));
	return count;
}

static int write_file(const char *path, const struct metrics *metrics)
{
	auto_free char *text = NULL;
	size_t length = 0;
	auto_fclose FILE *out = open_memstream(&text, &length);
	if (!out)
		return -ENOMEM;
	metrics_print(out, metrics);
	if (fflush(out) != 0 || ferror(out))
		return -ENOMEM;

	char copy[PATH_MAX];
	(void)text_copy(copy, sizeof(copy), path);
	const char *folder = dirname(copy);
	const char *name = strrchr(path, '/') + 1;

	auto_close int dir_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (dir_fd < 0)
		return -errno;
	state_drop_drafts_of(folder, name);
	return file_replace(dir_fd, name, text, length, 0644, FILE_CACHED);
}

/* Returns 0, -EBUSY if another is writing the file, or -errno. */
static int publish_in_child(void *data)
{
	const struct publisher *publisher = data;
	auto_close int lock = lock_take("metrics", LOCK_EXCLUSIVE, deadline_in(0));
	if (lock < 0)
		return lock == -ETIMEDOUT ? -EBUSY : lock;

	struct metrics_check checks[CONFIG_MAX_CHECKS];
	struct metrics metrics = {
		.checks = checks,
		.check_count = load_checks(publisher->config, checks),
		.config_valid = publisher->config_valid,
		.enforcing = publisher->config->mode == CONFIG_ENFORCE,
		.owed = count_owed(),
		.trash = count_trash(publisher->config),
		.faults = count_faults(),
	};
	/* Read under the lock, so that a counter in the file never goes back. */
	int rc = counters_update(NULL, &metrics.counters, publisher->deadline);
	return rc < 0 ? rc : write_file(publisher->config->metrics.file, &metrics);
}

/*
 * Of the hooks that end together, one writes and the others go on. The writer looks again after the
 * lock is free, so it also covers whoever found it taken. EVENTS is the count before it starts.
 */
static int publish(struct publisher *publisher, int64_t events)
{
	for (struct counters now;; events = now.events) {
		struct deadline limit =
			deadline_earlier(publisher->deadline, deadline_in(WRITE_LIMIT_MS));
		int rc = child_call(publish_in_child, publisher, limit);
		if (rc < 0)
			return rc == -EBUSY ? 0 : rc;

		rc = counters_update(NULL, &now, publisher->deadline);
		if (rc < 0 || now.events == events)
			return rc;
	}
}

int metrics_record(const struct event *event, const struct config *config, struct deadline deadline)
{
	int64_t allowed_ms = MAX(LEAST_MS, MIN(deadline_left_ms(deadline), MOST_MS));
	struct publisher publisher = { config, event->config_valid, deadline_in(allowed_ms) };
	struct counters counters = {};

	if (!config->metrics.enabled)
		return 0;

	/* The gauges are worth having even if the counters' disk is full. */
	int counted = counters_update(event, &counters, publisher.deadline);
	int published = publish(&publisher, counters.events);
	return counted < 0 ? counted : published;
}
