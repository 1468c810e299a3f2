#include "state/ledger.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "state/state.h"
#include "sys/scope.h"
#include "sys/text.h"
#include "sys/units.h"

#define JOBS STATE_RUNTIME "/jobs"
#define KIND "tidynode-job"
#define OWNERS STATE_LASTING "/owners"
#define OWNER_KIND "tidynode-owner"
enum {
	VERSION = 1,
	NAME_SIZE = 64
};

/* With the generation in the name, a late cleanup of one run cannot overwrite the next. */
static char *file_name(char text[static NAME_SIZE], const struct ledger_name *name)
{
	(void)text_format(text, NAME_SIZE, "%" PRIu32 ".%" PRId64 ".%u.%s", name->id,
			  name->generation, name->uid, job_state_name(name->state));
	return text;
}

static char *file_name_of(char text[static NAME_SIZE], const struct job *job, enum job_state state)
{
	return file_name(text, &(struct ledger_name){ job->id, job->generation, job->uid, state });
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
		if ((int)state != kept && unlinkat(dir_fd, file_name_of(name, job, state), 0) < 0 &&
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
	int rc = record_write(&record, dir_fd, file_name_of(name, job, job->state), FILE_CACHED);
	return rc < 0 ? rc : remove_states(dir_fd, job, (int)job->state);
}

int ledger_remove(const struct job *job)
{
	auto_close int dir_fd = state_open(JOBS, STATE_EXISTING);
	if (dir_fd < 0)
		return dir_fd == -ENOENT ? 0 : dir_fd;

	return remove_states(dir_fd, job, -1);
}

int ledger_list(struct ledger *ledger, uint32_t id)
{
	auto_strings struct strings files = { 0 };
	int rc = state_list(JOBS, &files);

	for (size_t i = 0; i < files.count; i++) {
		struct ledger_name name;
		if (ledger_name_parse(files.items[i], &name) < 0 ||
		    (id != LEDGER_ANY_JOB && id != name.id))
			continue;

		struct ledger_name *slot = array_push(ledger->names, ledger->count);
		if (!slot)
			return -ENOMEM;
		*slot = name;
	}
	return rc;
}

void ledger_free(struct ledger *ledger)
{
	free(take_pointer(ledger->names));
	ledger->count = 0;
}

bool ledger_read(const struct ledger_name *name, struct job *job)
{
	char text[NAME_SIZE];
	struct record record;

	int rc = state_load(JOBS, file_name(text, name), KIND, VERSION, &record);
	if (rc < 0 || job_get(&record, job) < 0)
		*job = (struct job){ .id = name->id,
				     .generation = name->generation,
				     .restarts = -1,
				     .uid = name->uid,
				     .state = name->state,
				     .damaged = true };
	return rc != -ENOENT;
}

void ledger_read_sluid(const struct ledger_name *name, char sluid[static JOB_SLUID_MAX])
{
	char text[NAME_SIZE];
	struct record record;

	if (state_load(JOBS, file_name(text, name), KIND, VERSION, &record) >= 0)
		(void)record_get_text(&record, "sluid", sluid, JOB_SLUID_MAX);
}

int ledger_find_live(uint32_t id, struct job *job)
{
	auto_ledger struct ledger ledger = { 0 };
	const struct ledger_name *newest = NULL;

	*job = (struct job){ 0 };
	int rc = ledger_list(&ledger, id);
	if (rc < 0)
		return rc;

	for (size_t i = 0; i < ledger.count; i++)
		if (ledger.names[i].state == JOB_LIVE &&
		    (!newest || ledger.names[i].generation >= newest->generation))
			newest = &ledger.names[i];
	if (!newest || !ledger_read(newest, job))
		return -ENOENT;
	return job->damaged ? -EBADMSG : 0;
}

int ledger_add_owner(const struct job *job)
{
	const char *name = TEXT("%u", job->uid);
	struct record record;

	if (state_load(OWNERS, name, OWNER_KIND, VERSION, &record) >= 0)
		return 0;
	record_start(&record, OWNER_KIND, VERSION);
	job_put(&record, job);
	return state_store(OWNERS, name, &record, FILE_DURABLE);
}

int ledger_list_owners(struct strings *names)
{
	return state_list(OWNERS, names);
}

int ledger_read_owner(const char *name, struct job *job)
{
	struct record record;
	int64_t uid;

	if (state_load(OWNERS, name, OWNER_KIND, VERSION, &record) >= 0 &&
	    job_get(&record, job) == 0)
		return 0;

	/* The name of a damaged record still gives the uid. */
	int rc = number_parse(name, 0, JOB_UID_LIMIT, &uid);
	if (rc == 0)
		*job = (struct job){ .uid = (uid_t)uid, .gid = (gid_t)uid };
	return rc;
}
