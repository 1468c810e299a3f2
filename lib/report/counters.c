#include "report/counters.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>

#include "state/lock.h"
#include "sys/scope.h"
#include "sys/units.h"

#define STORE "counters"

enum {
	STORE_VERSION = 1
};

const char *const counters_programs[COUNTERS_PROGRAMS] = {
	"prolog", "epilog", "owed", "age", "reaper", "check", "clean",
};

const char *const counters_modes[COUNTERS_MODES] = {
	[SWEEP_DRY_RUN] = "report",
	[SWEEP_ACT] = "enforce",
};

const int64_t counters_bucket_us[COUNTERS_BUCKETS] = {
	10000, 100000, 1000000, 5000000, 15000000, 45000000,
};

static void add_run(struct counters_program *program, const struct event *event,
		    int64_t duration_us, int64_t now_s)
{
	program->runs++;
	program->failures += event->exit_code != 0;
	program->duration_us += duration_us;
	program->last_run_s = now_s;
	for (size_t i = 0; i < COUNTERS_BUCKETS; i++)
		program->within[i] += duration_us <= counters_bucket_us[i];
}

/* Sizes are the user's to choose, so a sum must not wrap. */
static void add_capped(int64_t *total, uint64_t more)
{
	*total = more > (uint64_t)(INT64_MAX - *total) ? INT64_MAX : *total + (int64_t)more;
}

void counters_add(struct counters *counters, const struct event *event, int64_t duration_us,
		  int64_t now_s)
{
	counters->events++;
	for (size_t i = 0; i < COUNTERS_PROGRAMS; i++)
		if (strcmp(counters_programs[i], event->program) == 0)
			add_run(&counters->programs[i], event, duration_us, now_s);
	if (!event->findings)
		return;

	for (enum sweep_kind kind = 0; kind < SWEEP_KINDS; kind++)
		add_capped(&counters->removed[event->mode][kind],
			   event->findings->tally.removed[kind]);
	add_capped(&counters->bytes[event->mode], event->findings->tally.bytes);
}

enum direction {
	FROM_RECORD,
	TO_RECORD,
};

static void copy_counter(enum direction direction, struct record *record, const char *key,
			 int64_t *value)
{
	if (direction == TO_RECORD && *value != 0)
		record_put_number(record, key, *value);
	if (direction == FROM_RECORD && record_get_number(record, key, 0, INT64_MAX, value) < 0)
		*value = 0;
}

static char *join(char key[static 64], const char *group, const char *name)
{
	(void)text_format(key, 64, "%s.%s", group, name);
	return key;
}

static void copy_all(enum direction direction, struct record *record, struct counters *counters)
{
	char key[64];

	copy_counter(direction, record, "events", &counters->events);
	for (size_t i = 0; i < COUNTERS_PROGRAMS; i++) {
		struct counters_program *program = &counters->programs[i];
		const char *name = counters_programs[i];

		copy_counter(direction, record, join(key, name, "runs"), &program->runs);
		copy_counter(direction, record, join(key, name, "failures"), &program->failures);
		copy_counter(direction, record, join(key, name, "duration_us"),
			     &program->duration_us);
		copy_counter(direction, record, join(key, name, "last_run_s"),
			     &program->last_run_s);
		for (size_t j = 0; j < COUNTERS_BUCKETS; j++)
			copy_counter(direction, record,
				     join(key, name, DURATION_TEXT(counters_bucket_us[j] / 1000)),
				     &program->within[j]);
	}
	for (enum sweep_mode mode = 0; mode <= SWEEP_ACT; mode++) {
		const char *name = counters_modes[mode];

		for (enum sweep_kind kind = 0; kind < SWEEP_KINDS; kind++)
			copy_counter(direction, record, join(key, name, event_count_name(kind)),
				     &counters->removed[mode][kind]);
		copy_counter(direction, record, join(key, name, "bytes"), &counters->bytes[mode]);
	}
}

/*
 * Overwritten in place: that needs no new block on a full disk, and ext4 starts writing a file out
 * when it is renamed over another, which hooks that end together would queue up for.
 */
static int store(int dir_fd, struct counters *counters, struct record *record)
{
	record_start(record, STORE, STORE_VERSION);
	copy_all(TO_RECORD, record, counters);
	int rc = record_finish(record);
	if (rc < 0)
		return rc;

	auto_close int fd =
		openat(dir_fd, STORE, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	return fd < 0 ? -errno : file_write_all(fd, record->text, record->length);
}

int counters_update(const struct event *event, struct counters *counters, struct deadline deadline)
{
	int64_t duration_us = event ? monotonic_us() - event->started_us : 0;
	struct record record;

	auto_close int dir_fd = state_open(STATE_LASTING, STATE_CREATE);
	if (dir_fd < 0)
		return dir_fd;
	auto_close int lock = lock_take(STORE, LOCK_EXCLUSIVE, deadline);
	if (lock < 0)
		return lock;

	*counters = (struct counters){};
	if (record_read(&record, dir_fd, STORE, STORE, STORE_VERSION) >= 0)
		copy_all(FROM_RECORD, &record, counters);
	if (!event)
		return 0;
	counters_add(counters, event, duration_us, time(NULL));
	return store(dir_fd, counters, &record);
}
