#include "ledger/ledger.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "ledger/state.h"
#include "sys/scope.h"
#include "sys/text.h"
#include "sys/units.h"

#define JOBS STATE_RUNTIME "/jobs"
#define KIND "tidynode-job"
enum {
	VERSION = 1,
	NAME_SIZE = 64
};

struct name_walk {
	int (*visit)(const struct ledger_name *name, void *data);
	void *data;
};

struct record_walk {
	uint32_t id;
	bool ended_only;
	int (*visit)(const struct job *job, void *data);
	void *data;
};

/* With the generation in the name, a late cleanup of one run cannot overwrite the next. */
static char *file_name(char name[static NAME_SIZE], const struct job *job, enum job_state state)
{
	(void)text_format(name, NAME_SIZE, "%" PRIu32 ".%" PRId64 ".%u.%s", job->id,
			  job->generation, job->uid, job_state_name(state));
	return name;
}

static int take_number(char **text, int64_t max, int64_t *number)
{
	const char *field = strsep(text, ".");

	return *text ? number_parse(field, 0, max, number) : -EINVAL;
}

int ledger_name_parse(const char *text, struct ledger_name *name)
{
	char copy[NAME_SIZE];
	char *rest = copy;
	int64_t id;
	int64_t uid;

	if (text_copy(copy, sizeof(copy), text) < 0 || take_number(&rest, JOB_ID_LIMIT, &id) < 0 ||
	    take_number(&rest, INT64_MAX, &name->generation) < 0 ||
	    take_number(&rest, JOB_UID_LIMIT, &uid) < 0 || job_state_parse(rest, &name->state) < 0)
		return -EINVAL;
	name->id = (uint32_t)id;
	name->uid = (uid_t)uid;
	return 0;
}

/* Remove JOB's file under each state but KEPT, which may be -1. */
static int remove_states(int dir_fd, const struct job *job, int kept)
{
	char name[NAME_SIZE];
	int rc = 0;

	for (enum job_state state = JOB_LIVE; state <= JOB_ENDED; state++)
		if ((int)state != kept && unlinkat(dir_fd, file_name(name, job, state), 0) < 0 &&
		    errno != ENOENT)
			rc = -errno;
	return rc;
}

int ledger_put(const struct job *job)
{
	char name[NAME_SIZE];
	struct record record;

	auto_close int dir_fd = state_open(JOBS, STATE_CREATE);
	if (dir_fd < 0)
		return dir_fd;

	record_start(&record, KIND, VERSION);
	job_put(&record, job);
	int rc = record_write(&record, dir_fd, file_name(name, job, job->state), FILE_CACHED);
	return rc < 0 ? rc : remove_states(dir_fd, job, (int)job->state);
}

int ledger_remove(const struct job *job)
{
	auto_close int dir_fd = state_open(JOBS, STATE_EXISTING);
	if (dir_fd < 0)
		return dir_fd == -ENOENT ? 0 : dir_fd;

	return remove_states(dir_fd, job, -1);
}

static int visit_name(int dir_fd, const char *text, void *data)
{
	const struct name_walk *walk = data;
	struct ledger_name name;

	(void)dir_fd;
	return ledger_name_parse(text, &name) < 0 ? 0 : walk->visit(&name, walk->data);
}

int ledger_each_name(int (*visit)(const struct ledger_name *name, void *data), void *data)
{
	return state_each(JOBS, visit_name, &(struct name_walk){ visit, data });
}

static int visit_record(int dir_fd, const char *text, void *data)
{
	const struct record_walk *walk = data;
	struct ledger_name name;
	if (ledger_name_parse(text, &name) < 0 ||
	    (walk->id != LEDGER_ANY_JOB && walk->id != name.id) ||
	    (walk->ended_only && name.state == JOB_LIVE))
		return 0;

	struct record record;
	struct job job;
	int rc = record_read(&record, dir_fd, text, KIND, VERSION);
	if (rc == -ENOENT)
		return 0;
	if (rc < 0 || job_get(&record, &job) < 0)
		job = (struct job){ .id = name.id,
				    .generation = name.generation,
				    .restarts = -1,
				    .uid = name.uid,
				    .state = name.state,
				    .damaged = true };
	return walk->visit(&job, walk->data);
}

int ledger_each(uint32_t id, int (*visit)(const struct job *job, void *data), void *data)
{
	return state_each(JOBS, visit_record,
			  &(struct record_walk){ .id = id, .visit = visit, .data = data });
}

int ledger_each_ended(int (*visit)(const struct job *job, void *data), void *data)
{
	return state_each(
		JOBS, visit_record,
		&(struct record_walk){ .ended_only = true, .visit = visit, .data = data });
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
	if (rc < 0)
		return rc;
	if (job->damaged)
		return -EBADMSG;
	return job->id ? 0 : -ENOENT;
}
