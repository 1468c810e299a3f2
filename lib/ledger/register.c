#include "ledger/register.h"

#include <fcntl.h>
#include <inttypes.h>

#include "ledger/state.h"
#include "sys/scope.h"
#include "sys/text.h"

#define TRASHES STATE_LASTING "/trashes"
#define TRASH_KIND "tidynode-trash"
#define OWNERS STATE_LASTING "/owners"
#define OWNER_KIND "tidynode-owner"
enum {
	VERSION = 1,
	NAME_SIZE = 24
};

struct trash_walk {
	int (*visit)(const char *path, void *data);
	void *data;
};

struct owner_walk {
	int (*visit)(const struct job *job, void *data);
	void *data;
};

static int add(const char *folder, const char *name, struct record *record)
{
	auto_close int dir_fd = state_open(folder, STATE_CREATE);
	if (dir_fd < 0)
		return dir_fd;

	if (faccessat(dir_fd, name, F_OK, 0) == 0)
		return 0;
	return record_write(record, dir_fd, name, FILE_DURABLE);
}

int register_add_trash(const char *path)
{
	char name[NAME_SIZE];
	struct record record;

	(void)text_format(name, sizeof(name), "%016" PRIx64, text_hash(path));
	record_start(&record, TRASH_KIND, VERSION);
	record_put(&record, "path", path);
	return add(TRASHES, name, &record);
}

static int visit_trash(int dir_fd, const char *name, void *data)
{
	const struct trash_walk *walk = data;
	struct record record;
	int rc = record_read(&record, dir_fd, name, TRASH_KIND, VERSION);
	const char *path = rc < 0 ? NULL : record_get(&record, "path");

	return path ? walk->visit(path, walk->data) : 0;
}

int register_each_trash(int (*visit)(const char *path, void *data), void *data)
{
	return state_each(TRASHES, visit_trash, &(struct trash_walk){ visit, data });
}

int register_add_owner(const struct job *job)
{
	char name[NAME_SIZE];
	struct record record;

	(void)text_format(name, sizeof(name), "%u", job->uid);
	record_start(&record, OWNER_KIND, VERSION);
	job_put(&record, job);
	return add(OWNERS, name, &record);
}

static int visit_owner(int dir_fd, const char *name, void *data)
{
	const struct owner_walk *walk = data;
	struct record record;
	struct job job;

	if (record_read(&record, dir_fd, name, OWNER_KIND, VERSION) < 0 ||
	    job_get(&record, &job) < 0)
		return 0;
	return walk->visit(&job, walk->data);
}

int register_each_owner(int (*visit)(const struct job *job, void *data), void *data)
{
	return state_each(OWNERS, visit_owner, &(struct owner_walk){ visit, data });
}
