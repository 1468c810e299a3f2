#include "report/metrics.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/param.h>

#include "drain/fault.h"
#include "ledger/debt.h"
#include "ledger/lock.h"
#include "ledger/register.h"
#include "report/metrics_text.h"
#include "sweep/trash.h"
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

/* Each running job has a debt too, which is not yet due. */
static int add_if_owed(const struct debt *debt, void *count)
{
	*(int64_t *)count += debt->why[0] != '\0';
	return 0;
}

static int64_t count_owed(void)
{
	int64_t count = 0;

	(void)debt_each(add_if_owed, &count);
	return count;
}

static int64_t count_faults(void)
{
	auto_faults struct faults faults = {};

	return faults_load(&faults) < 0 ? -1 : (int64_t)faults.count;
}

static int add_trash(const char *path, void *count)
{
	int entries = trash_count(path);

	*(int64_t *)count += entries > 0 ? entries : 0;
	return entries < 0 ? entries : 0;
}

/* The lock stays with a child that is stuck on a dead mount, so no second one joins it there. */
static int count_trash_in_child(void *count)
{
	auto_close int lock = lock_take("metrics.trash", LOCK_EXCLUSIVE, deadline_in(0));

	return lock < 0 ? lock : register_each_trash(add_trash, count);
}

static int64_t count_trash(const struct config *config)
{
	if (!config->scratch.enabled && !config->private.enabled)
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

	char folder[PATH_MAX];
	(void)text_copy(folder, sizeof(folder), path);
	auto_close int dir_fd = open(dirname(folder), O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (dir_fd < 0)
		return -errno;
	return file_replace(dir_fd, strrchr(path, '/') + 1, text, length, 0644, FILE_CACHED);
}

/* Returns 0, -EBUSY if another is writing the file, or -errno. */
static int publish_in_child(void *data)
{
	const struct publisher *publisher = data;
	auto_close int lock = lock_take("metrics", LOCK_EXCLUSIVE, deadline_in(0));
	if (lock < 0)
		return lock == -ETIMEDOUT ? -EBUSY : lock;

	struct metrics metrics = {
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
