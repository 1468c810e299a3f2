#include "report/metrics.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>

#include "drain/fault.h"
#include "ledger/debt.h"
#include "ledger/lock.h"
#include "ledger/register.h"
#include "report/metrics_text.h"
#include "sweep/trash.h"
#include "sys/child.h"
#include "sys/scope.h"

enum {
	TIME_LIMIT_MS = 2000,
	TRASH_LIMIT_MS = 500,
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

/* Returns how many events the file now covers, -EBUSY if another is writing it, or -errno. */
static int64_t publish_once(const struct publisher *publisher)
{
	auto_close int lock = lock_take("metrics", LOCK_EXCLUSIVE, deadline_in(0));
	if (lock < 0)
		return lock == -ETIMEDOUT ? -EBUSY : lock;

	struct metrics metrics = {
		.config_valid = publisher->config_valid,
		.enforcing = publisher->config->mode == CONFIG_ENFORCE,
	};
	int rc = counters_update(NULL, &metrics.counters, publisher->deadline);
	if (rc < 0)
		return rc;

	metrics.owed = count_owed();
	metrics.faults = count_faults();
	metrics.trash = count_trash(publisher->config);
	rc = write_file(publisher->config->metrics.file, &metrics);
	return rc < 0 ? rc : metrics.counters.events;
}

/*
 * Of the hooks that end together, one writes and the others go on. The writer looks again after it
 * has let go of the lock, so it also covers whoever found the lock taken.
 */
static int publish(void *data)
{
	const struct publisher *publisher = data;
	struct counters now;

	for (;;) {
		int64_t covered = publish_once(publisher);
		if (covered < 0)
			return covered == -EBUSY ? 0 : (int)covered;

		int rc = counters_update(NULL, &now, publisher->deadline);
		if (rc < 0 || now.events == covered)
			return rc;
	}
}

int metrics_record(const struct event *event, const struct config *config)
{
	struct publisher publisher = { config, event->config_valid, deadline_in(TIME_LIMIT_MS) };
	struct counters counters;

	if (!config->metrics.enabled)
		return 0;

	/* The gauges are worth having even if the counters' disk is full. */
	int counted = counters_update(event, &counters, publisher.deadline);
	int published = child_call(publish, &publisher, publisher.deadline);
	return counted < 0 ? counted : published;
}
