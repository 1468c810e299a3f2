#include "state/requeue.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "state/setup.h"
#include "state/state.h"
#include "sys/scope.h"
#include "sys/text.h"

#define NOTES STATE_RUNTIME "/requeued"
#define KIND "tidynode-requeue"
enum {
	VERSION = 1,
	NAME_SIZE = 16,
	ENTRY_SIZE = 1024,
	MAX_AGE_S = 24 * 60 * 60, /* a node's first step may come long after the job's start */
};

/* What Slurm gives a Prolog, without the variables that describe one run's nodes and times. */
static const char *const lasting_variables[] = {
	"SLURM_CLUSTER_NAME",
	"SLURM_CONF",
	"SLURMD_NODENAME",
	"SLURM_JOB_ID",
	"SLURM_JOB_UID",
	"SLURM_JOB_GID",
	"SLURM_JOB_USER",
	"SLURM_JOB_PARTITION",
	"SLURM_JOB_WORK_DIR",
	"SPANK_" SETUP_OPTION_KEEP,
	"SPANK_" SETUP_OPTION_OPT_OUT,
};

static char *file_name(char name[static NAME_SIZE], uint32_t id)
{
	(void)text_format(name, NAME_SIZE, "%" PRIu32, id);
	return name;
}

static void drop_old_notes(void)
{
	auto_strings struct strings names = { 0 };
	struct stat status;

	(void)state_list(NOTES, &names);
	for (size_t i = 0; i < names.count; i++)
		if (stat(TEXT(NOTES "/%s", names.items[i]), &status) == 0 &&
		    llabs(time(NULL) - status.st_mtime) > MAX_AGE_S)
			(void)state_remove(NOTES, names.items[i]);
}

int requeue_note_put(uint32_t id, int64_t restarts)
{
	char name[NAME_SIZE];
	char entry[ENTRY_SIZE];
	struct record record;

	record_start(&record, KIND, VERSION);
	record_put(&record, "variable", "SLURM_SCRIPT_CONTEXT=prolog_slurmd");
	record_put(&record, "variable", REQUEUE_VARIABLE "=1");
	(void)text_format(entry, sizeof(entry), "SLURM_JOB_RESTART_COUNT=%" PRId64, restarts);
	record_put(&record, "variable", entry);
	for (size_t i = 0; i < ARRAY_SIZE(lasting_variables); i++) {
		const char *variable = lasting_variables[i];
		const char *value = getenv(variable);

		if (value && text_format(entry, sizeof(entry), "%s=%s", variable, value) == 0)
			record_put(&record, "variable", entry);
	}
	drop_old_notes();
	return state_store(NOTES, file_name(name, id), &record, FILE_CACHED);
}

int requeue_note_get(uint32_t id, struct requeue_note *note)
{
	char name[NAME_SIZE];
	int rc = state_load(NOTES, file_name(name, id), KIND, VERSION, &note->record);
	if (rc < 0)
		return rc;

	size_t count = 0;
	const char *entry = NULL;
	while (count < REQUEUE_MAX_VARIABLES &&
	       (entry = record_next(&note->record, "variable", entry)))
		note->environment[count++] = (char *)entry;
	note->environment[count] = NULL;
	return 0;
}

int requeue_note_lock(uint32_t id, struct deadline deadline)
{
	char name[NAME_SIZE];
	int64_t pause_us = 0;

	auto_close int notes = state_open(NOTES, STATE_EXISTING);
	if (notes < 0)
		return notes;
	auto_close int fd = openat(notes, file_name(name, id), O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -errno;

	while (flock(fd, LOCK_EX | LOCK_NB) < 0)
		if (!deadline_pause(deadline, &pause_us))
			return -ETIMEDOUT;
	return take_fd(&fd);
}

int requeue_note_remove(uint32_t id)
{
	char name[NAME_SIZE];

	return state_remove(NOTES, file_name(name, id));
}
