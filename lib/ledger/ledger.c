#include "ledger/ledger.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "ledger/state.h"
#include "sys/text.h"

#define JOBS STATE_RUNTIME "/jobs"
#define KIND "tidynode-job"
enum {
	VERSION = 1,
	NAME_SIZE = 40
};

struct walk {
	uint32_t id;
	int (*visit)(const struct job *job, void *data);
	void *data;
};

/* With the generation in the name, a late cleanup of one run cannot overwrite the next. */
static char *file_name(char name[static NAME_SIZE], const struct job *job)
{
	(void)text_format(name, NAME_SIZE, "%" PRIu32 ".%" PRId64, job->id, job->generation);
	return name;
}

int ledger_put(const struct job *job)
{
	char name[NAME_SIZE];
	struct record record;

	record_start(&record, KIND, VERSION);
	job_put(&record, job);
	return state_store(JOBS, file_name(name, job), &record, FILE_CACHED);
}

int ledger_remove(const struct job *job)
{
	char name[NAME_SIZE];

	return state_remove(JOBS, file_name(name, job));
}

static int visit_file(int dir_fd, const char *name, void *data)
{
	const struct walk *walk = data;
	char *end;
	uint32_t id = (uint32_t)strtoul(name, &end, 10);
	if (*end != '.' || (walk->id != LEDGER_ANY_JOB && walk->id != id))
		return 0;

	struct record record;
	struct job job;
	int rc = record_read(&record, dir_fd, name, KIND, VERSION);
	if (rc == -ENOENT)
		return 0;
	if (rc < 0 || job_get(&record, &job) < 0)
		job = (struct job){ .id = id,
				    .generation = strtoll(end + 1, NULL, 10),
				    .restarts = -1,
				    .uid = JOB_UID_UNKNOWN };
	return walk->visit(&job, walk->data);
}

int ledger_each(uint32_t id, int (*visit)(const struct job *job, void *data), void *data)
{
	return state_each(JOBS, visit_file, &(struct walk){ id, visit, data });
}

static int keep_newest_live(const struct job *job, void *data)
{
	struct job *newest = data;

	if (job->state == JOB_LIVE && job->generation >= newest->generation)
		*newest = *job;
	return 0;
}

int ledger_find_live(uint32_t id, struct job *job)
{
	*job = (struct job){ 0 };

	int rc = ledger_each(id, keep_newest_live, job);
	return rc < 0 ? rc : job->id ? 0 : -ENOENT;
}
