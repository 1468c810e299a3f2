#include "cleanup/private.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "cleanup/private_ipc.h"
#include "cleanup/reaper.h"
#include "cleanup/scratch.h"
#include "cleanup/worker.h"
#include "ledger/ledger.h"
#include "sweep/claim.h"
#include "sys/child.h"
#include "sys/file.h"
#include "sys/scope.h"

struct building {
	const struct job *job;
	const char *needed[3]; /* paths that must not be hidden from the job; each may be NULL */
	struct progress {
		struct setup_list folders; /* with links resolved */
		struct setup_list inodes;
		struct setup_list shown;
		char at[SETUP_NAME_SIZE];
	} * progress; /* shared with the worker */
};

/* The mode is set apart, as the umask applies to mkdir(). */
static int make_folder(int parent_fd, const char *name, mode_t mode)
{
	if (mkdirat(parent_fd, name, mode) < 0 && errno != EEXIST)
		return -errno;
	return fchmodat(parent_fd, name, mode, 0) < 0 ? -errno : 0;
}

/* If PATH lies in FOLDER, prepare to show the job the entry of FOLDER that leads to it. */
static int make_window(struct progress *progress, const struct place *folder, int contents_fd,
		       const char *path)
{
	const char *rest = path ? text_after(path, folder->path) : NULL;
	if (!rest || *rest != '/')
		return 0;

	char window[SETUP_NAME_SIZE];
	int length = (int)strcspn(rest + 1, "/");
	auto_place struct place found = PLACE_NONE;
	if (text_format(window, sizeof(window), "%s/%.*s", folder->path, length, rest + 1) < 0 ||
	    length == 0 || text_after(rest, "/.tidynode") || place_open(&found, window) < 0 ||
	    strcmp(found.path, window) != 0)
		return 0;
	if (mkdirat(contents_fd, basename(window), S_IRWXU) < 0 && errno != EEXIST)
		return -errno;
	return setup_list_add(&progress->shown, window);
}

static int make_holder(const struct building *building, const struct place *folder)
{
	auto_place struct place place = PLACE_NONE;
	int rc = folder->trusted ? place_copy(&place, folder) : -EPERM;

	if (rc == 0)
		rc = claim_folder(&place, JOB_HOLDER(building->job),
				  &(struct claim){ .mode = S_IRWXU });
	if (rc == 0)
		rc = make_folder(place.fd, SETUP_CONTENTS, S_ISVTX | ACCESSPERMS);
	if (rc == 0)
		rc = place_enter(&place, SETUP_CONTENTS);
	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(building->needed); i++)
		rc = make_window(building->progress, folder, place.fd, building->needed[i]);
	return rc;
}

static int make_private(const struct building *building, const char *path)
{
	struct progress *progress = building->progress;
	auto_place struct place folder = PLACE_NONE;

	(void)text_copy(progress->at, sizeof(progress->at), path);
	int rc = place_open(&folder, path);
	if (rc < 0 || setup_list_holding(&progress->folders, folder.path))
		return rc;

	struct stat status;
	if (fstat(folder.fd, &status) < 0)
		return -errno;

	rc = make_holder(building, &folder);
	if (rc == 0)
		rc = setup_list_add(&progress->inodes, SETUP_INODE(&status));
	return rc < 0 ? rc : setup_list_add(&progress->folders, folder.path);
}

static int make_all(struct sweep *sweep, void *data)
{
	const struct building *building = data;
	const struct setup *setup = &building->job->setup;
	int rc = 0;

	(void)sweep;
	for (size_t i = 0; rc == 0 && i < setup->folders.count; i++)
		rc = make_private(building, setup->folders.names[i]);
	if (rc < 0 || !setup->ipc)
		return rc;

	(void)text_copy(building->progress->at, SETUP_NAME_SIZE, "IPC namespace");
	return private_ipc_make(building->job);
}

static void build(struct pass *pass, struct job *job, struct progress *progress)
{
	const struct site *site = pass->site;
	char spool[PATH_MAX] = "";
	char cause[TEXT_MAX];

	(void)slurmconf_spool_dir(&site->slurmconf, site->node.name, spool, sizeof(spool));
	struct building building = { job,
				     { spool, job->scratch, getenv("SLURM_JOB_WORK_DIR") },
				     progress };

	int rc = worker_run(pass, &(struct worker){ .work = make_all, .data = &building });
	if (rc < 0) {
		(void)text_format(job->setup.failure, SETUP_FAILURE_SIZE,
				  "cannot make the job's private %s: %s", progress->at,
				  rc == -EPERM && progress->at[0] == '/'
					  ? "others than root could replace it"
					  : worker_explain(pass, rc, cause));
		return;
	}
	job->setup.folders = progress->folders;
	job->setup.inodes = progress->inodes;
	job->setup.shown = progress->shown;
}

int private_make(struct pass *pass, struct job *job)
{
	struct setup *setup = &job->setup;

	if (setup_is_private(setup) && !setup->failure[0]) {
		struct progress *progress = shared_alloc(sizeof(*progress));
		if (!progress)
			return -ENOMEM;
		build(pass, job, progress);
		shared_free(progress, sizeof(*progress));
	}
	if (setup->failure[0])
		event_add_problem(&pass->event, "the job will fail: %s", setup->failure);
	return setup_is_private(setup) ? ledger_put(job) : 0;
}

static bool is_unused(const char *holder)
{
	char path[PATH_MAX];
	auto_place struct place contents = PLACE_NONE;

	(void)text_format(path, sizeof(path), "%s/" SETUP_CONTENTS, holder);
	return place_open(&contents, path) == 0 && folder_is_empty(contents.fd);
}

/* Most jobs leave most of their folders empty, and those are not worth a reaper. */
static int discard_holder(struct sweep *sweep, const struct job *job, const char *folder)
{
	char path[PATH_MAX];
	struct job_folder holder = { .path = path, .job_id = job->id };

	(void)text_format(path, sizeof(path), "%s/%s", folder, JOB_HOLDER(job));
	return is_unused(path) ? job_folder_remove(sweep, &holder) : reaper_take(sweep, &holder);
}

static int discard_all(struct sweep *sweep, void *data)
{
	const struct job *job = data;
	int first_error = job->setup.ipc ? private_ipc_remove(sweep, job) : 0;

	for (size_t i = 0; i < job->setup.folders.count; i++) {
		int rc = discard_holder(sweep, job, job->setup.folders.names[i]);
		if (first_error == 0)
			first_error = rc;
	}
	return first_error;
}

int private_discard(struct pass *pass, const struct job *job, char why[static TEXT_MAX])
{
	struct worker worker = { .work = discard_all, .data = (void *)job };

	return scratch_remove_with(pass, &worker, "its private folders", why);
}
