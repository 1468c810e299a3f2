#include "cleanup/job_files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "cleanup/destroy.h"
#include "cleanup/ipc.h"
#include "cleanup/job_dir.h"
#include "cleanup/worker.h"
#include "state/trash.h"
#include "sys/scope.h"

int job_files_name_scratch(const struct run *run, struct job *job)
{
	struct config_job names = { .id = job->id,
				    .uid = job->uid,
				    .user = job->user[0] ? job->user : NULL,
				    .node = run->node->name };

	int rc = 0;
	if (run->config->scratch.enabled)
		rc = config_scratch_path(run->config->scratch.path, &names, job->scratch,
					 sizeof(job->scratch));
	if (rc < 0)
		job->scratch[0] = '\0';
	return rc;
}

/* In /scratch/job_%j/tmp, one folder above scratch bears the job's id. */
static unsigned int count_own_parents(const struct run *run, const struct job *job)
{
	struct job now = *job;
	unsigned int count = 0;

	if (!run->config->scratch.enabled || job_files_name_scratch(run, &now) < 0 ||
	    strcmp(now.scratch, job->scratch) != 0)
		return 0;
	for (const char *at = strstr(run->config->scratch.path, "%j");
	     at && (at = strchr(at + 1, '/'));)
		count++;
	return count;
}

static struct job_dir scratch_of(const struct run *run, const struct job *job)
{
	return (struct job_dir){ .path = job->scratch,
				 .job_id = job->id,
				 .uid = job->uid,
				 .gid = job->gid,
				 .user = job->user[0] ? job->user : NULL,
				 .own_parents = count_own_parents(run, job) };
}

bool job_files_make_scratch(struct run *run, const struct job *job, char why[static TEXT_MAX])
{
	struct job_dir scratch = scratch_of(run, job);
	struct worker worker;

	if (worker_start(&worker, run))
		worker_exit(job_dir_make(&scratch));
	if (worker_wait(&worker, NULL) == WORK_DONE)
		return true;

	(void)worker_explain(&worker, TEXT("make %.300s", ESCAPED(job->scratch)), job, why);
	return false;
}

/* Discard FOLDER, and tell the reaper of the trash that it went to. */
static int discard(const struct run *run, struct sweep *sweep, const struct job_dir *folder)
{
	char trash[PATH_MAX] = "";

	int rc = job_dir_discard(sweep, folder, trash);
	if (!trash[0] || !run_may_destroy(run) || trash_count(trash) == 0)
		return rc;

	/* If that cannot be stored, the step stays owed, and its next try finds this trash again.
	 */
	if (trash_remember(trash) < 0 || flag_set(FLAG_TRASH) < 0)
		return rc < 0 ? rc : -EBUSY;
	return rc;
}

static int busy_if_in_use(const struct sweep_tally *tally, int rc)
{
	bool in_use = tally->failures > 0 ? sweep_met_tree_in_use(tally) : tally->mounts_left > 0;

	return in_use ? -EBUSY : rc;
}

int job_files_remove_scratch(const struct run *run, struct sweep *sweep, const struct job *job)
{
	struct job_dir scratch = scratch_of(run, job);

	/* Somebody who watches a dry run wants to see each file, not one folder. */
	int rc = sweep->observer ? job_dir_remove(sweep, &scratch) : discard(run, sweep, &scratch);
	return busy_if_in_use(sweep->tally, rc);
}

/* Other jobs' mount namespaces have copies of the pin. Removing the file detaches those too. */
static int remove_ipc_namespace(struct sweep *sweep, const struct job *job)
{
	const char *name = JOB_HOLDER(job);
	int rc = 0;

	auto_close int pins = state_open(JOB_IPC_PINS, STATE_EXISTING);
	if (pins < 0)
		return pins == -ENOENT ? 0 : pins;

	if (mount_is_at(pins, name)) {
		auto_close int fd = openat(pins, name, O_RDONLY | O_CLOEXEC);
		rc = fd < 0 ? -errno : ipc_remove_in_namespace(sweep, fd);
		if (rc == 0)
			rc = destroy_mount(sweep->mode, pins, name);
	}
	if (rc < 0)
		return rc;
	rc = destroy_file(sweep->mode, pins, name);
	return rc == -ENOENT ? 0 : rc;
}

static bool is_unused(const char *holder)
{
	char path[PATH_MAX];
	auto_safe_dir struct safe_dir contents = SAFE_DIR_NONE;

	(void)text_format(path, sizeof(path), "%s/" SETUP_CONTENTS, holder);
	return safe_dir_open(&contents, path) == 0 && folder_is_empty(contents.fd);
}

/* Most jobs leave most of their folders empty, and those are not worth a reaper. */
static int discard_holder(const struct run *run, struct sweep *sweep, const struct job *job,
			  const char *folder)
{
	char path[PATH_MAX];
	struct job_dir holder = { .path = path, .job_id = job->id };

	(void)text_format(path, sizeof(path), "%s/%s", folder, JOB_HOLDER(job));
	return is_unused(path) ? job_dir_remove(sweep, &holder) : discard(run, sweep, &holder);
}

int job_files_remove_private(const struct run *run, struct sweep *sweep, const struct job *job)
{
	int first_error = job->setup.ipc ? remove_ipc_namespace(sweep, job) : 0;

	for (size_t i = 0; i < job->setup.folders.count; i++) {
		int rc = discard_holder(run, sweep, job, job->setup.folders.names[i]);
		if (first_error == 0)
			first_error = rc;
	}
	return busy_if_in_use(sweep->tally, first_error);
}
