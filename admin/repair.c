#include "admin/repair.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "admin/history/log_reader.h"
#include "check/health.h"
#include "cleanup/job_files.h"
#include "cleanup/private.h"
#include "epilog/retry.h"
#include "state/ledger.h"
#include "state/lock.h"
#include "state/trash.h"
#include "state/variables.h"
#include "sys/child.h"
#include "sys/scope.h"
#include "sys/units.h"

#define REBUILT "its record was lost, and has been rebuilt"

enum {
	SEARCH_LIMIT_MS = 5000
};

/* The uid in the last event of FILE that passes FILTER and has one, or -1. */
static json_int_t find_uid(const struct log_file *file, const struct log_filter *filter)
{
	auto_log_reader struct log_reader reader = { 0 };
	json_t *event = NULL;
	json_int_t uid = -1;

	if (log_reader_open(&reader, file) < 0)
		return -1;
	while (log_reader_next(&reader, filter, &event) > 0) {
		(void)json_unpack(event, "{sI}", "uid", &uid);
		json_decref(event);
	}
	return uid;
}

bool repair_find_job_in_events(uint32_t id, struct job *job)
{
	struct log_filter filter = { .job_id = id };
	auto_log_files struct log_files logs = { 0 };
	json_int_t uid = -1;

	log_filter_prepare(&filter);
	(void)log_files_open(&logs, STATE_LOGS, 0);
	for (size_t newer = logs.count; newer > 0 && uid < 0; newer--)
		uid = find_uid(&logs.items[newer - 1], &filter);
	if (uid < 0 || uid > JOB_UID_LIMIT)
		return false;

	*job = (struct job){
		.id = id, .generation = job_next_generation(), .restarts = -1, .uid = (uid_t)uid
	};
	return true;
}

/* Read the number after PREFIX in TEXT, as in "job.812.process". Returns what follows, or NULL. */
static const char *take_number(const char *text, const char *prefix, int64_t max, int64_t *number)
{
	const char *digits = text ? text_after(text, prefix) : NULL;
	int length = digits ? (int)strcspn(digits, ".") : 0;

	if (!digits || number_parse(TEXT("%.*s", length, digits), 0, max, number) < 0)
		return NULL;
	return digits + length;
}

/* A job of the user UID, with the name and group that their first job had. */
static struct job job_of_user(uid_t uid)
{
	struct job first = { .uid = uid, .gid = uid };
	struct job job = { .uid = uid, .restarts = -1 };

	(void)ledger_read_owner(TEXT("%u", uid), &first);
	job.gid = first.gid;
	(void)text_copy(job.user, sizeof(job.user), first.user);
	return job;
}

static void owe(struct run *run, enum owed_kind kind, const struct job *job)
{
	(void)run_store_owed(run, &(struct owed){ kind, .job = *job }, REBUILT);
}

/* Take JOB to have each private folder that is configured. One that it lacks is no error. */
static void assume_private(const struct config *config, struct job *job)
{
	job->setup.ipc = config->private.enabled;
	private_name_folders(config, job);
}

/* The owner is taken from the ledger or the event log. KEEP_MS is how long scratch may yet stay. */
static void owe_job(struct run *run, uint32_t id, int64_t generation, int64_t keep_ms)
{
	auto_ledger struct ledger ledger = { 0 };
	auto_strings struct strings variables = { 0 };
	struct owed owed = { .kind = OWED_JOB };
	struct job *job = &owed.job;

	(void)ledger_list(&ledger, id);
	bool known = ledger.count > 0 ? ledger_read(&ledger.names[0], job)
				      : repair_find_job_in_events(id, job);
	if (!known || job->damaged || job->generation != generation) {
		*job = job_of_user(known ? job->uid : 0);
		job->id = id;
		job->generation = generation;
		job->setup.keep_ms = keep_ms;
		assume_private(run->config, job);
		if (known)
			(void)job_files_name_scratch(run, job);
	}

	job->steps_left = STEP_PROCESSES | STEP_PRIVATE | STEP_SCRATCH | STEP_UNKEPT |
			  (known ? STEP_OWNER : 0);
	if (variables_load(OWED_NAME(&owed), &variables) == 0)
		job->steps_left |= STEP_BEFORE_CLEANUP | STEP_ACTIONS;
	if (!job->gpus && fault_is_known(TEXT("job.%" PRIu32 ".gpu", id)))
		job->gpus = JOB_GPUS_UNKNOWN;
	job->steps_left |= job->gpus ? STEP_GPUS : 0;
	(void)run_store_owed(run, &owed, REBUILT);
	if (!known)
		event_add_problem(&run->event,
				  "the owner of job %" PRIu32
				  " is not on record; see tidynode clean --dry-run --all",
				  id);
}

/* The file's name says what was owed. What it does not say enough of is left to its fault. */
static void rebuild_owed(struct run *run, const char *name)
{
	int64_t number;
	int64_t generation;

	if (take_number(take_number(name, "job.", JOB_ID_LIMIT, &number), ".", INT64_MAX,
			&generation)) {
		/* The job may have asked to keep its scratch for as long as it could. */
		owe_job(run, (uint32_t)number, generation, config_max_keep_ms(run->config));
	} else if (take_number(name, "user.", JOB_UID_LIMIT, &number)) {
		struct job job = job_of_user((uid_t)number);
		owe(run, OWED_USER, &job);
	} else if (take_number(name, "search.", JOB_UID_LIMIT, &number)) {
		struct job job = job_of_user((uid_t)number);
		owe(run, OWED_SEARCH, &job);
	} else if (strcmp(name, owed_kind_name(OWED_IDLE)) == 0) {
		owe(run, OWED_IDLE, &(struct job){ 0 });
	} else {
		(void)owed_remove_by_name(name);
	}
}

static void repair_owed(struct run *run)
{
	auto_strings struct strings names = { 0 };
	struct owed owed;

	(void)owed_list(&names);
	for (size_t i = 0; i < names.count; i++) {
		int rc = owed_read(names.items[i], &owed);
		int64_t latest_s = rc < 0 ? 0 : time(NULL) + owed.job.setup.keep_ms / 1000 + 1;

		if (record_is_damaged(rc)) {
			event_add_problem(&run->event,
					  "the record %s of an owed cleanup was damaged",
					  ESCAPED(names.items[i]));
			rebuild_owed(run, names.items[i]);
		} else if (rc == 0 && owed.job.setup.keep_ms > 0 &&
			   owed.job.keep_until_s > latest_s) {
			/* The clock was ahead when the job ended. */
			owed.job.keep_until_s = latest_s;
			(void)owed_put(&owed);
		}
	}
}

/* Whether an owed cleanup has the name PREFIX, with or without more parts, or that cannot be told.
 */
static bool is_owed(const char *prefix)
{
	auto_strings struct strings names = { 0 };
	bool found = owed_list(&names) < 0;

	for (size_t i = 0; !found && i < names.count; i++) {
		const char *rest = text_after(names.items[i], prefix);
		found = rest && (*rest == '\0' || *rest == '.');
	}
	return found;
}

/* A fault is cleared only by trying again what failed, so each needs an owed cleanup that does so.
 */
static void repair_fault(struct run *run, const struct fault *fault)
{
	const char *cause = fault->cause;
	const char *action = text_after(cause, "action.");
	struct owed owed = { .kind = OWED_ACTION };
	int64_t number;

	(void)text_copy(owed.action, sizeof(owed.action), action ?: "");
	if (take_number(cause, "job.", JOB_ID_LIMIT, &number)) {
		if (!is_owed(TEXT("job.%" PRId64, number)) && fault_is_known(cause))
			owe_job(run, (uint32_t)number, job_next_generation(), 0);
	} else if (take_number(cause, "user.", JOB_UID_LIMIT, &number)) {
		owed.job = job_of_user((uid_t)number);
		if (!is_owed(TEXT("user.%" PRId64, number)))
			owe(run, OWED_USER, &owed.job);
	} else if (strcmp(cause, SETUP_CAUSE) == 0) {
		owed.job = (struct job){ .id = JOB_ID_LIMIT, .restarts = -1, .user = "root" };
		if (!is_owed(owed_kind_name(OWED_SETUP)))
			owe(run, OWED_SETUP, &owed.job);
	} else if (action) {
		/* Without its job and variables an action proves nothing, so a person must decide.
		 */
		if (!is_owed(OWED_NAME(&owed)) && fault_is_known(cause) && fault_hold(cause) == 0)
			(void)(fault->damaged ? fault_remove_damaged(fault) : fault_clear(cause));
	} else if (fault->damaged && health_all_pass(run)) {
		(void)fault_remove_damaged(fault);
	}
}

/* A Prolog records its job before it makes anything, so a folder with no record has lost it. */
static void owe_private_folder(const struct run *run, uint32_t id, int64_t generation)
{
	auto_ledger struct ledger ledger = { 0 };
	struct owed owed = { OWED_JOB, .job = { id, generation, .restarts = -1 }, .why = REBUILT };

	if (ledger_list(&ledger, id) < 0 || is_owed(OWED_NAME(&owed)))
		return;
	for (size_t i = 0; i < ledger.count; i++)
		if (ledger.names[i].generation == generation && ledger.names[i].state != JOB_ENDED)
			return;

	owed.job.steps_left = STEP_PRIVATE;
	assume_private(run->config, &owed.job);
	(void)owed_put(&owed);
}

static void find_private_folders(const struct run *run, const char *path)
{
	auto_safe_dir struct safe_dir folder = SAFE_DIR_NONE;
	int64_t id;
	int64_t generation;

	/* On a file system that nodes share, a folder with no record here may be another node's. */
	if (safe_dir_open(&folder, path) < 0 || !mount_is_local(folder.fd))
		return;

	auto_closedir DIR *dir = folder_open(folder.fd, ".");
	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		const char *rest = take_number(entry->d_name, JOB_HOLDER_PREFIX, JOB_ID_LIMIT, &id);
		struct stat status;

		/* Anybody can make a folder with such a name. */
		if (take_number(rest, ".", INT64_MAX, &generation) && id > 0 &&
		    fstatat(folder.fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISDIR(status.st_mode) && status.st_uid == 0)
			owe_private_folder(run, (uint32_t)id, generation);
	}
}

/* A job's trash is in its folder PATH or in one above it. */
static void find_trashes(const char *path)
{
	char trash[PATH_MAX];

	for (size_t length = 0; path[length] == '/' || (path[length] == '\0' && length > 0);) {
		if (text_format(trash, sizeof(trash), "%.*s/" TRASH_NAME, (int)length, path) == 0 &&
		    trash_count(trash) > 0)
			(void)trash_remember(trash);
		if (!path[length])
			return;
		length += 1 + strcspn(path + length + 1, "/%");
	}
}

/* A node with no disk for its records loses them at each boot, but its jobs' folders may stay. */
static int find_forgotten_folders(const struct run *run)
{
	const struct config *config = run->config;

	for (size_t i = 0; config->private.enabled && i < config->private.directories.count; i++) {
		const char *directory = config->private.directories.items[i];
		const struct config_private *own = config_private_of(config, directory);
		const char *location = own && own->location ? own->location : directory;

		find_private_folders(run, location);
		find_trashes(location);
	}
	for (size_t i = 0; i < CONFIG_MAX_SCRATCH; i++)
		if (config_scratch_at(config, i))
			find_trashes(config_scratch_at(config, i)->path);
	return 0;
}

void repair_records(struct run *run)
{
	auto_faults struct faults faults = { 0 };
	struct child child;

	if (!run_may_destroy(run))
		return;

	repair_owed(run);
	(void)faults_load(&faults);
	for (size_t i = 0; i < faults.count; i++)
		repair_fault(run, &faults.items[i]);

	trash_forget_damaged();
	if (!config_has_job_folders(run->config))
		return;
	/* In a child, since any of these folders may be on a dead mount. The lock keeps it to one.
	 */
	if (child_fork(&child) == 0)
		child_exit(lock_take("repair", LOCK_EXCLUSIVE, deadline_in(0)) < 0
				   ? 0
				   : find_forgotten_folders(run));
	(void)child_wait(&child, deadline_earlier(run->deadline, deadline_in(SEARCH_LIMIT_MS)));
	(void)child_kill(&child);
}
