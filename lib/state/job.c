#include "state/job.h"

#include <errno.h>
#include <inttypes.h>
#include <time.h>

#include "sys/scope.h"
#include "sys/text.h"

static const char *const state_names[] = {
	[JOB_LIVE] = "live",
	[JOB_ENDING] = "ending",
	[JOB_ENDED] = "ended",
};

/* In the order of the bits of enum epilog_step. */
static const char *const step_names[] = { "processes", "scratch",	 "actions", "owner",
					  "private",   "before_cleanup", "unkept",  "gpus" };

/* Release 0.1.0 takes a record with a duty that it does not know to be damaged. */
static const char *step_key(size_t bit)
{
	return (1U << bit) <= STEP_PRIVATE ? "duty" : "step";
}

const char *job_state_name(enum job_state state)
{
	return state_names[state];
}

int job_state_parse(const char *text, enum job_state *state)
{
	int index = text_index(state_names, ARRAY_SIZE(state_names), text);

	if (index < 0)
		return -EINVAL;
	*state = (enum job_state)index;
	return 0;
}

uint64_t job_gpus_parse(const char *text)
{
	uint64_t gpus = 0;

	for (char *end; text && *text; text = end + (*end == ',')) {
		unsigned long number = strtoul(text, &end, 10);
		if (end == text || number >= 64 || (*end && *end != ','))
			return JOB_GPUS_UNKNOWN;
		gpus |= UINT64_C(1) << number;
	}
	return gpus;
}

int64_t job_next_generation(void)
{
	struct timespec now;

	(void)clock_gettime(CLOCK_REALTIME, &now);
	return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

void job_put(struct record *record, const struct job *job)
{
	record_put_number(record, "id", job->id);
	record_put_number(record, "generation", job->generation);
	record_put_number(record, "restarts", job->restarts);
	record_put_number(record, "uid", job->uid);
	record_put_number(record, "gid", job->gid);
	record_put(record, "user", job->user);
	record_put(record, "sluid", job->sluid);
	record_put_number(record, "gpus", (int64_t)job->gpus);
	record_put(record, "state", state_names[job->state]);
	record_put_number(record, "ended_ms", job->ended_ms);
	for (size_t bit = 0; bit < ARRAY_SIZE(step_names); bit++)
		if (job->steps_left & (1U << bit))
			record_put(record, step_key(bit), step_names[bit]);
	for (size_t i = 0; i < SCRATCH_MAX; i++)
		scratch_put(record, i, &job->scratch[i]);
	record_put_number(record, "keep_until_s", job->keep_until_s);
	setup_put(record, &job->setup);
}

static int get_steps_left(const struct record *record, unsigned int *steps_left)
{
	for (const char *name = NULL; (name = record_next(record, "duty", name));) {
		int bit = text_index(step_names, ARRAY_SIZE(step_names), name);
		if (bit < 0)
			return bit;
		*steps_left |= 1U << bit;
	}
	for (const char *name = NULL; (name = record_next(record, "step", name));) {
		int bit = text_index(step_names, ARRAY_SIZE(step_names), name);

		*steps_left |= bit < 0 ? 0 : 1U << bit;
	}
	return 0;
}

static int get_scratch(const struct record *record, struct job *job)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < SCRATCH_MAX; i++)
		rc = scratch_get(record, i, &job->scratch[i]);
	return rc;
}

int job_get(const struct record *record, struct job *job)
{
	int64_t id;
	int64_t uid;
	int64_t gid;

	*job = (struct job){ 0 };
	if (job_state_parse(record_get(record, "state"), &job->state) < 0 ||
	    record_get_number(record, "id", 0, JOB_ID_LIMIT, &id) < 0 ||
	    record_get_number(record, "generation", 0, INT64_MAX, &job->generation) < 0 ||
	    record_get_number(record, "restarts", -1, INT64_MAX, &job->restarts) < 0 ||
	    record_get_number(record, "uid", 0, JOB_UID_LIMIT, &uid) < 0 ||
	    record_get_number(record, "gid", 0, UINT32_MAX, &gid) < 0 ||
	    record_get_text(record, "user", job->user, sizeof(job->user)) < 0 ||
	    record_get_text(record, "sluid", job->sluid, sizeof(job->sluid)) < 0 ||
	    record_get_number(record, "ended_ms", 0, INT64_MAX, &job->ended_ms) < 0 ||
	    get_steps_left(record, &job->steps_left) < 0 || get_scratch(record, job) < 0 ||
	    record_get_number(record, "keep_until_s", 0, INT64_MAX, &job->keep_until_s) < 0 ||
	    setup_get(record, &job->setup) < 0)
		return -EBADMSG;

	/* Release 0.1.0 did not record them. */
	int64_t gpus = (int64_t)JOB_GPUS_UNKNOWN;
	(void)record_get_number(record, "gpus", INT64_MIN, INT64_MAX, &gpus);

	job->gpus = (uint64_t)gpus;
	job->id = (uint32_t)id;
	job->uid = (uid_t)uid;
	job->gid = (gid_t)gid;
	return 0;
}

bool job_has_any_scratch(const struct job *job)
{
	for (size_t i = 0; i < SCRATCH_MAX; i++)
		if (job->scratch[i].path[0])
			return true;
	return false;
}

bool job_has_scratch(const struct job *job, enum scratch_life life)
{
	for (size_t i = 0; i < SCRATCH_MAX; i++)
		if (job->scratch[i].path[0] && job->scratch[i].life == life)
			return true;
	return false;
}

int64_t job_kept_until_s(const struct job *job)
{
	if (job->keep_until_s || job->setup.keep_ms == 0)
		return job->keep_until_s;
	return time(NULL) + job->setup.keep_ms / 1000 + 1;
}

char *job_holder(char buffer[static JOB_HOLDER_MAX], const struct job *job)
{
	(void)text_format(buffer, JOB_HOLDER_MAX, JOB_HOLDER_PREFIX "%" PRIu32 ".%" PRId64, job->id,
			  job->generation);
	return buffer;
}

char *job_owner(char buffer[static JOB_USER_MAX], const struct job *job)
{
	if (job->user[0])
		return text_escape(buffer, JOB_USER_MAX, job->user);
	(void)text_format(buffer, JOB_USER_MAX, "uid %u", job->uid);
	return buffer;
}
