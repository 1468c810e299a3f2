#include "hook/environment.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "sys/units.h"

enum {
	NOBODY = 65534
};

/* The name that is set: NAME, or else OLD_NAME, which Slurm sets too. */
static const char *either(const char *name, const char *old_name)
{
	return !getenv(name) && getenv(old_name) ? old_name : name;
}

/* Digits and nothing else: what Slurm writes, and all that may choose whose files go. */
static int read_number(const char *name, int64_t min, int64_t max, int64_t *number,
		       char why[static TEXT_MAX])
{
	const char *text = getenv(name);

	if (!text)
		(void)text_printed(why, "%s is not set", name);
	else if (text[strspn(text, "0123456789")] || number_parse(text, min, max, number) < 0)
		(void)text_printed(why, "%s is '%.64s', not a number from %" PRId64 " to %" PRId64,
				   name, ESCAPED(text), min, max);
	else
		return 0;
	return -EINVAL;
}

static void read_text(const char *name, char *buffer, size_t size)
{
	const char *text = getenv(name);

	if (!text || text_copy(buffer, size, text) < 0)
		buffer[0] = '\0';
}

int environment_read_job(struct job *job, char why[static TEXT_MAX])
{
	const char *id_name = either("SLURM_JOB_ID", "SLURM_JOBID");
	int64_t id;
	int64_t uid;

	if (!getenv(id_name))
		return -ENOENT;
	if (read_number(id_name, 1, JOB_ID_LIMIT, &id, why) < 0 ||
	    read_number(either("SLURM_JOB_UID", "SLURM_UID"), 0, JOB_UID_LIMIT, &uid, why) < 0)
		return -EINVAL;

	int64_t gid = uid;
	if (getenv("SLURM_JOB_GID") &&
	    read_number("SLURM_JOB_GID", 0, JOB_UID_LIMIT, &gid, why) < 0)
		return -EINVAL;

	*job = (struct job){ .id = (uint32_t)id,
			     .generation = job_next_generation(),
			     .restarts = -1,
			     .uid = (uid_t)uid,
			     .gid = (gid_t)gid,
			     .duties = DUTY_ALL };
	(void)read_number("SLURM_JOB_RESTART_COUNT", 0, INT32_MAX, &job->restarts, why);
	read_text("SLURM_JOB_SLUID", job->sluid, sizeof(job->sluid));
	read_text("SLURM_JOB_USER", job->user, sizeof(job->user));
	/* That is what Slurm calls every uid that it cannot look up. */
	if (strcmp(job->user, "nobody") == 0 && job->uid != NOBODY)
		job->user[0] = '\0';
	return 0;
}
