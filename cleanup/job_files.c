#include "cleanup/job_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "cleanup/actions.h"
#include "cleanup/destroy.h"
#include "cleanup/ipc.h"
#include "cleanup/job_dir.h"
#include "cleanup/storage.h"
#include "cleanup/worker.h"
#include "config/validate.h"
#include "state/trash.h"
#include "sys/scope.h"

_Static_assert((int)CONFIG_MAX_SCRATCH == SCRATCH_MAX &&
		       (int)CONFIG_MAX_SCRATCH_TITLE < SCRATCH_TITLE_SIZE,
	       "a record holds what is configured");

/* Naming and making the scratch folders. */

static int expand_path(const struct run *run, const struct config_scratch *config,
		       const struct job *job, char path[static PATH_MAX])
{
	struct config_job names = { .id = job->id,
				    .uid = job->uid,
				    .user = job->user[0] ? job->user : NULL,
				    .node = run->node->name };

	return config_scratch_path(config->path, &names, path, PATH_MAX);
}

static enum scratch_life life_of(const struct run *run, const struct config_scratch *config)
{
	if (config->per == CONFIG_SCOPE_USER)
		return config->remove ? SCRATCH_OF_USER : SCRATCH_LASTING;
	return config->max_keep_ms == 0 && config_max_keep_ms(run->config) > 0 ? SCRATCH_UNKEPT
									       : SCRATCH_OF_JOB;
}

static int name_folder(const struct run *run, const struct config_scratch *config,
		       const struct job *job, struct scratch *scratch)
{
	int rc = expand_path(run, config, job, scratch->path);

	for (size_t i = 0; rc == 0 && i < config->variables.count; i++)
		rc = text_append(scratch->variables, sizeof(scratch->variables), "%s ",
				 config->variables.items[i]);
	if (rc < 0) {
		*scratch = (struct scratch){ 0 };
		return rc;
	}
	(void)text_copy(scratch->title, sizeof(scratch->title), config->head.title ?: "");
	scratch->life = life_of(run, config);
	scratch->must_be_local = storage_must_be_local(config);
	scratch->limit = storage_plan_limit(&config->storage, scratch->path,
					    scratch_is_users(scratch) ? 0 : job->generation);
	return 0;
}

int job_files_name_scratch(const struct run *run, struct job *job)
{
	int first_error = 0;

	if (job_has_any_scratch(job))
		return 0;
	for (size_t i = 0; i < SCRATCH_MAX; i++) {
		const struct config_scratch *config = config_scratch_at(run->config, i);
		int rc = config ? name_folder(run, config, job, &job->scratch[i]) : 0;

		first_error = first_error ?: rc;
	}
	return first_error;
}

void job_files_plan_trial(struct job *job)
{
	for (struct scratch *scratch = job->scratch; scratch < job->scratch + SCRATCH_MAX;
	     scratch++) {
		if (!scratch_is_users(scratch))
			continue;

		const struct config_storage storage = { .size = (uint64_t)scratch->limit.bytes,
							.tmpfs = !scratch->limit.project };
		(void)text_append(scratch->path, sizeof(scratch->path), ".trial.%" PRIu32, job->id);
		scratch->limit = storage_plan_limit(&storage, scratch->path, job->generation);
		scratch->life = SCRATCH_OF_JOB;
	}
}

/* In /scratch/job_%j/tmp, one folder above scratch bears the job's id. */
static unsigned int count_own_parents(const struct run *run, const struct job *job,
				      const char *path)
{
	char configured[PATH_MAX];
	unsigned int count = 0;

	for (size_t i = 0; count == 0 && i < SCRATCH_MAX; i++) {
		const struct config_scratch *config = config_scratch_at(run->config, i);
		if (!config || expand_path(run, config, job, configured) < 0 ||
		    strcmp(configured, path) != 0)
			continue;

		for (const char *at = strstr(config->path, "%j"); at && (at = strchr(at + 1, '/'));)
			count++;
	}
	return count;
}

static struct job_dir dir_of(const struct run *run, const struct job *job,
			     const struct scratch *scratch)
{
	return (struct job_dir){ .path = scratch->path,
				 .job_id = job->id,
				 .uid = job->uid,
				 .gid = job->gid,
				 .user = job->user[0] ? job->user : NULL,
				 .own_parents = count_own_parents(run, job, scratch->path) };
}

/*
 * This comes before both making and removing. On a disk that is not mounted a folder would seem to
 * be gone, and one that could not be removed is not made either.
 */
static int check_place(const struct run *run, const struct scratch *scratch)
{
	int rc = storage_check_mounted(run->config, scratch->path);
	if (rc < 0)
		return rc;

	/* A parallel file system may be slow to answer, so it is asked only if that matters. */
	bool is_local = scratch->must_be_local && storage_is_local(scratch->path);
	return rules_scratch_may_go(scratch, is_local) ? 0 : -EREMOTE;
}

static int make_folder(const struct run *run, const struct job *job, const struct scratch *scratch)
{
	struct job_dir dir = dir_of(run, job, scratch);

	int rc = check_place(run, scratch);
	if (rc == 0 && scratch_is_users(scratch))
		rc = scratch_remember(job->uid, scratch);
	if (rc < 0 || (scratch->life == SCRATCH_LASTING && !scratch->limit.bytes &&
		       job_dir_is_provided(&dir)))
		return rc;

	auto_close int fd = job_dir_make(&dir);
	return fd < 0 ? fd : storage_apply_limit(fd, &scratch->limit);
}

bool job_files_make_scratch(struct run *run, const struct job *job, enum config_scope scope,
			    char why[static TEXT_MAX])
{
	struct worker worker;

	for (size_t i = 0; run_is_enforcing(run) && i < SCRATCH_MAX; i++) {
		const struct scratch *scratch = &job->scratch[i];
		if (!scratch->path[0] || scratch_is_users(scratch) != (scope == CONFIG_SCOPE_USER))
			continue;

		if (worker_start(&worker, run))
			worker_exit(make_folder(run, job, scratch));
		if (worker_wait(&worker, NULL) == WORK_DONE)
			continue;

		const char *what = TEXT("make %.300s", ESCAPED(scratch->path));
		if (!storage_explain(run->config, scratch->path, worker.error, what, why))
			(void)worker_explain(&worker, what, job, why);
		return false;
	}
	return true;
}

/* Which of them must stay for now. */

/*
 * Whether OWED is for a job of the absent user UID whose cleanup has not begun, as after a reboot.
 * Its record says the same while its Epilog is finishing, but then its folder is gone.
 */
static bool awaits_cleanup(const struct run *run, uid_t uid, const struct owed *owed,
			   const struct scratch *scratch)
{
	return owed->kind == OWED_JOB && owed->job.uid == uid &&
	       (owed->job.steps_left & STEP_BEFORE_CLEANUP) &&
	       !(run->cleaned && run->cleaned->id == owed->job.id) &&
	       actions_exist(run->config, CONFIG_SCOPE_CLEANUP) &&
	       !storage_is_missing(scratch->path);
}

static bool holds(const struct run *run, uid_t uid, const struct owed *owed,
		  const struct scratch *scratch)
{
	if (!scratch->path[0] || scratch_is_users(scratch))
		return false;
	if (actions_owed_before_cleanup(run->config, owed) ||
	    awaits_cleanup(run, uid, owed, scratch))
		return true;
	return owed->kind == OWED_JOB && scratch->life == SCRATCH_OF_JOB &&
	       job_kept_until_s(&owed->job) > time(NULL);
}

static bool scratch_may_be_swept(const struct config *config)
{
	for (size_t slot = 0; slot < SCRATCH_MAX; slot++) {
		const struct config_scratch *scratch = config_scratch_at(config, slot);

		for (size_t i = 0; scratch && i < config->sweep_count; i++)
			if (config_path_within(scratch->path, config->sweeps[i].head.title))
				return true;
	}
	return false;
}

int job_files_list_held(const struct run *run, uid_t uid, struct strings *paths)
{
	auto_strings struct strings names = { 0 };
	struct owed owed;

	if (config_max_keep_ms(run->config) == 0 &&
	    !actions_exist(run->config, CONFIG_SCOPE_CLEANUP))
		return 0;

	/* In a swept folder, another user's scratch may hold files of UID's. */
	int listed = scratch_may_be_swept(run->config) ? owed_list(&names)
						       : owed_list_unmarked(uid, &names);
	int rc = listed == -ENOMEM ? -ENOMEM : 0;
	for (size_t i = 0; rc == 0 && i < names.count; i++) {
		if (owed_read(names.items[i], &owed) < 0)
			continue;
		for (size_t slot = 0; rc == 0 && slot < SCRATCH_MAX; slot++)
			if (holds(run, uid, &owed, &owed.job.scratch[slot]))
				rc = strings_add(paths, owed.job.scratch[slot].path);
	}
	return rc;
}

int job_files_list_lasting(const struct run *run, const struct job *owner, struct strings *paths)
{
	char path[PATH_MAX];
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < SCRATCH_MAX; i++) {
		const struct config_scratch *config = config_scratch_at(run->config, i);

		if (config && life_of(run, config) == SCRATCH_LASTING &&
		    expand_path(run, config, owner, path) == 0)
			rc = strings_add(paths, path);
	}
	return rc;
}

/* Removing the folders. */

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

static int remove_folder(const struct run *run, struct sweep *sweep, const struct job *job,
			 const struct scratch *scratch)
{
	struct job_dir dir = dir_of(run, job, scratch);

	int rc = check_place(run, scratch);
	/* Somebody who watches a dry run wants to see each file, not one folder. */
	if (rc == 0)
		rc = sweep->observer ? job_dir_remove(sweep, &dir) : discard(run, sweep, &dir);
	return rc ?: storage_lift_limit(run, scratch->path, &scratch->limit);
}

int job_files_remove_scratch(const struct run *run, struct sweep *sweep, const struct job *job,
			     enum scratch_life life)
{
	int first_error = 0;

	for (size_t i = 0; i < SCRATCH_MAX; i++) {
		const struct scratch *scratch = &job->scratch[i];
		int rc = scratch->path[0] && scratch->life == life
				 ? remove_folder(run, sweep, job, scratch)
				 : 0;

		first_error = first_error ?: rc;
	}
	return busy_if_in_use(sweep->tally, first_error);
}

/* Report mode makes and records none, but must show what would go of one that is there already. */
static bool has_unrecorded(const struct run *run, const struct job *owner)
{
	return !run_is_enforcing(run) && job_has_scratch(owner, SCRATCH_OF_USER);
}

bool job_files_user_has_any(const struct run *run, const struct job *owner)
{
	auto_strings struct strings names = { 0 };

	return has_unrecorded(run, owner) || scratch_list_remembered(owner->uid, &names) < 0 ||
	       names.count > 0;
}

static bool has_any_of(const char *folder, const struct strings *paths)
{
	for (size_t i = 0; i < paths->count; i++)
		if (config_path_within(paths->items[i], folder))
			return true;
	return false;
}

/* Remove the folder of the record NAME, unless it has one of HELD in it, and then the record. */
static int remove_remembered(const struct run *run, struct sweep *sweep, const struct job *owner,
			     const char *name, const struct strings *held)
{
	auto_strings struct strings lasting = { 0 };
	struct scratch scratch;

	int rc = job_files_list_lasting(run, owner, &lasting)
			 ?: scratch_read_remembered(name, &scratch);
	/*
	 * In place of a damaged record, the user's next Prolog writes a new one. And `remove = no`
	 * may have been set since the folder was made.
	 */
	if (record_is_damaged(rc) || (rc == 0 && has_any_of(scratch.path, &lasting)))
		return run_may_destroy(run) ? scratch_forget(name) : 0;

	if (rc == 0 && has_any_of(scratch.path, held))
		rc = -EBUSY;
	if (rc == 0)
		rc = busy_if_in_use(sweep->tally, remove_folder(run, sweep, owner, &scratch));
	return rc == 0 && run_may_destroy(run) ? scratch_forget(name) : rc;
}

int job_files_remove_of_user(const struct run *run, struct sweep *sweep, const struct job *owner)
{
	auto_strings struct strings names = { 0 };
	auto_strings struct strings held = { 0 };

	int first_error = scratch_list_remembered(owner->uid, &names)
				  ?: job_files_list_held(run, owner->uid, &held);
	if (first_error < 0)
		return first_error;
	if (names.count == 0 && has_unrecorded(run, owner))
		return job_files_remove_scratch(run, sweep, owner, SCRATCH_OF_USER);
	for (size_t i = 0; i < names.count; i++) {
		int rc = remove_remembered(run, sweep, owner, names.items[i], &held);

		first_error = first_error ?: rc;
	}
	return first_error;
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

/* Most jobs leave most of their folders empty, and a tmpfs goes at once. Neither needs a reaper. */
static bool is_quick_to_remove(const char *holder)
{
	auto_safe_dir struct safe_dir dir = SAFE_DIR_NONE;
	auto_strings struct strings names = { 0 };
	bool quick = safe_dir_open(&dir, holder) == 0 && folder_list(dir.fd, ".", &names) == 0;

	for (size_t i = 0; quick && i < names.count; i++) {
		auto_close int fd = mount_open_within(dir.fd, names.items[i]);

		quick = fd == -EXDEV || (fd >= 0 && folder_is_empty(fd));
	}
	return quick;
}

static int remove_holder(const struct run *run, struct sweep *sweep, const struct job *job,
			 size_t index)
{
	char path[PATH_MAX];
	struct job_dir holder = { .path = path, .job_id = job->id };

	(void)text_format(path, sizeof(path), "%s/%s", setup_location(&job->setup, index),
			  JOB_HOLDER(job));
	int rc = storage_check_mounted(run->config, path);
	if (rc == 0)
		rc = is_quick_to_remove(path) ? job_dir_remove(sweep, &holder)
					      : discard(run, sweep, &holder);
	return rc ?: storage_lift_limit(run, path, &job->setup.storage[index].limit);
}

int job_files_remove_private(const struct run *run, struct sweep *sweep, const struct job *job)
{
	int first_error = job->setup.ipc ? remove_ipc_namespace(sweep, job) : 0;

	for (size_t i = 0; i < job->setup.folders.count; i++) {
		int rc = remove_holder(run, sweep, job, i);
		if (first_error == 0)
			first_error = rc;
	}
	return busy_if_in_use(sweep->tally, first_error);
}
