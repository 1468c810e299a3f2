#include "cleanup/private.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "cleanup/job_dir.h"
#include "cleanup/storage.h"
#include "cleanup/worker.h"
#include "slurm/plugstack.h"
#include "state/ledger.h"
#include "sys/scope.h"
#include "sys/units.h"

_Static_assert((int)CONFIG_MAX_JOB_NAMES <= SETUP_MAX_NAMES && SCRATCH_MAX + 2 <= SETUP_MAX_NAMES,
	       "a record holds what is configured");

/* The plan. */

static bool slurm_has_container(const struct slurmconf *conf)
{
	const char *type =
		slurmconf_get(conf, "NamespaceType") ?: slurmconf_get(conf, "JobContainerType");

	return type && (strstr(type, "tmpfs") || strstr(type, "linux"));
}

static bool slurm_signals_children(const struct settings *settings)
{
	auto_slurmconf struct slurmconf conf = { 0 };
	char path[PATH_MAX];
	bool signals = false;

	if (settings->slurmconf_error < 0)
		return false;
	plugstack_resolve(path, settings->node.conf, "cgroup.conf");
	(void)slurmconf_load(&conf, path);
	const char *value = slurmconf_get(&conf, "SignalChildrenProcesses");
	return value && boolean_parse(value, &signals) == 0 && signals;
}

/* The user controls the variables that carry the job's options, so they may hold anything. */
static int64_t number_in(const char *variable)
{
	const char *text = getenv(variable);
	int64_t value;

	return text && number_parse(text, 0, INT64_MAX, &value) == 0 ? value : 0;
}

static void name_folder(const struct config *config, struct job *job, const char *path)
{
	const struct config_private *own = config_private_of(config, path);
	struct setup *setup = &job->setup;
	struct setup_storage *storage = &setup->storage[setup->folders.count];

	if (setup_list_has(&setup->folders, path))
		return;
	if (setup_list_add(&setup->folders, path) < 0 ||
	    (own &&
	     text_copy(storage->location, sizeof(storage->location), own->location ?: "") < 0))
		(void)text_format(setup->failure, sizeof(setup->failure),
				  "this name is too long: %s", ESCAPED(path));
	else if (own)
		storage->limit = storage_plan_limit(&own->storage, path, job->generation);
}

void private_name_folders(const struct config *config, struct job *job)
{
	for (size_t i = 0; config->private.enabled && i < config->private.directories.count; i++)
		name_folder(config, job, config->private.directories.items[i]);
}

static void plan_scratch(const struct config *config, struct setup *setup)
{
	setup->max_keep_ms = config_max_keep_ms(config);
	setup->keep_ms = MIN(number_in("SPANK_" SETUP_OPTION_KEEP), setup->max_keep_ms);
}

static void plan_private(struct run *run, struct job *job)
{
	struct setup *setup = &job->setup;
	const struct config *config = run->config;

	/* If the plugin were added while the job runs, its steps would see two different /tmp. */
	if (!settings_plugin_is_loaded(run->settings)) {
		event_add_problem(&run->event,
				  "no private folders: plugstack.conf does not load %s",
				  PLUGSTACK_PLUGIN);
		return;
	}
	setup->may_opt_out = config->private.allow_opt_out;
	if (setup->may_opt_out && number_in("SPANK_" SETUP_OPTION_OPT_OUT))
		return;

	private_name_folders(config, job);
	setup->ipc = config->private.ipc;
	setup->in_container = slurm_has_container(&run->settings->slurmconf);
}

void private_plan(struct run *run, struct job *job)
{
	job->setup.signals_children = slurm_signals_children(run->settings);
	if (!run_is_enforcing(run))
		return;
	job->setup.has_scratch = job_has_any_scratch(job);
	if (job->setup.has_scratch)
		plan_scratch(run->config, &job->setup);
	if (run->config->private.enabled)
		plan_private(run, job);
}

/* The IPC namespace, which a mount on a file in JOB_IPC_PINS keeps alive. */

enum {
	LIMIT_SIZE = 128
};

/* A new namespace has the kernel's defaults. These files show those of whoever opens them. */
static const char *const limit_files[] = {
	"/proc/sys/kernel/shmmax",
	"/proc/sys/kernel/shmall",
	"/proc/sys/kernel/shmmni",
	"/proc/sys/kernel/shm_rmid_forced",
	"/proc/sys/kernel/msgmax",
	"/proc/sys/kernel/msgmnb",
	"/proc/sys/kernel/msgmni",
	"/proc/sys/kernel/sem",
	"/proc/sys/fs/mqueue/queues_max",
	"/proc/sys/fs/mqueue/msg_max",
	"/proc/sys/fs/mqueue/msgsize_max",
	"/proc/sys/fs/mqueue/msg_default",
	"/proc/sys/fs/mqueue/msgsize_default",
};

/* A kernel may lack the feature, and then the limit is "". */
static int read_limit(const char *file, char value[static LIMIT_SIZE])
{
	ssize_t length = file_read(AT_FDCWD, file, value, LIMIT_SIZE);

	if (length < 0)
		value[0] = '\0';
	return length < 0 && length != -ENOENT ? (int)length : 0;
}

/* /proc/sys is read-only in many a container, so what is right already is not written. */
static int set_limit(const char *file, const char *value)
{
	char present[LIMIT_SIZE];
	int rc = read_limit(file, present);

	return rc < 0 || strcmp(present, value) == 0 ? rc : file_write(AT_FDCWD, file, value);
}

static int unshare_with_limits(void)
{
	char values[ARRAY_SIZE(limit_files)][LIMIT_SIZE];
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(limit_files); i++)
		rc = read_limit(limit_files[i], values[i]);
	if (rc == 0 && unshare(CLONE_NEWIPC) < 0)
		rc = -errno;
	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(limit_files); i++)
		rc = set_limit(limit_files[i], values[i]);
	return rc;
}

/* Make it with the node's limits, unless it exists. The caller ends up in it. */
static int make_ipc_namespace(const struct job *job)
{
	const char *name = JOB_HOLDER(job);
	char path[PATH_MAX];

	auto_close int pins = state_open(JOB_IPC_PINS, STATE_CREATE);
	if (pins < 0)
		return pins;
	if (mount_is_at(pins, name))
		return 0;

	auto_close int pin = openat(pins, name, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
	int rc = pin < 0 ? -errno : unshare_with_limits();
	if (rc < 0)
		return rc;

	(void)text_format(path, sizeof(path), JOB_IPC_PINS "/%s", name);
	return mount("/proc/thread-self/ns/ipc", path, NULL, MS_BIND, NULL) < 0 ? -errno : 0;
}

/* The folders, which are made in a worker. */

/* It is in shared memory. */
struct making {
	const struct config *config;
	const struct job *job;
	const char *needed[SCRATCH_MAX +
			   2];	  /* paths that must not be hidden from the job; each may be NULL */
	struct setup made;	  /* the job's setup, with links resolved */
	char at[SETUP_NAME_SIZE]; /* what is being made */
	const char *location;	  /* and where */
};

/* The mode is set apart, as the umask applies to mkdir(). */
static int make_folder(int parent_fd, const char *name, mode_t mode)
{
	if (mkdirat(parent_fd, name, mode) < 0 && errno != EEXIST)
		return -errno;
	return fchmodat(parent_fd, name, mode, 0) < 0 ? -errno : 0;
}

/* If PATH lies in FOLDER, prepare to show the job the entry of FOLDER that leads to it. */
static int make_mount_point(struct making *making, const struct safe_dir *folder, int contents_fd,
			    const char *path)
{
	const char *rest = path ? text_after(path, folder->path) : NULL;
	if (!rest || *rest != '/')
		return 0;

	char entry[SETUP_NAME_SIZE];
	int length = (int)strcspn(rest + 1, "/");
	auto_safe_dir struct safe_dir found = SAFE_DIR_NONE;
	if (text_format(entry, sizeof(entry), "%s/%.*s", folder->path, length, rest + 1) < 0 ||
	    length == 0 || text_after(rest, "/.tidynode") || safe_dir_open(&found, entry) < 0 ||
	    strcmp(found.path, entry) != 0)
		return 0;
	if (mkdirat(contents_fd, basename(entry), S_IRWXU) < 0 && errno != EEXIST)
		return -errno;
	return setup_list_add(&making->made.shown, entry);
}

static int open_location(const char *location, struct safe_dir *dir)
{
	int rc = safe_dir_open(dir, location);
	if (rc != -ENOENT)
		return rc;

	auto_close int fd = job_dir_make(&(struct job_dir){ .path = location });
	safe_dir_close(dir);
	return fd < 0 ? fd : safe_dir_open(dir, location);
}

/* Make what the job sees in place of FOLDER, which is the last of those in MAKING. */
static int make_contents(struct making *making, const struct safe_dir *folder)
{
	size_t index = making->made.folders.count - 1;
	const struct setup_storage *storage = &making->made.storage[index];
	const char *name = SETUP_CONTENTS(&making->made, index);
	auto_safe_dir struct safe_dir holder = SAFE_DIR_NONE;

	int rc = storage->location[0] ? open_location(storage->location, &holder)
				      : safe_dir_copy(&holder, folder);
	if (rc == 0 && !(folder->trusted && holder.trusted))
		rc = -EPERM;
	if (rc == 0)
		rc = job_dir_make_root_only(&holder, JOB_HOLDER(making->job));
	if (rc == 0)
		rc = make_folder(holder.fd, name, S_ISVTX | ACCESSPERMS);
	if (rc < 0)
		return rc;

	auto_close int fd = openat(holder.fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	rc = fd < 0 ? -errno : storage_apply_limit(fd, &storage->limit);
	/* The folder is entered only now, since a tmpfs may have covered it. */
	if (rc == 0)
		rc = safe_dir_enter(&holder, name);
	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(making->needed); i++)
		rc = make_mount_point(making, folder, holder.fd, making->needed[i]);
	return rc;
}

static int make_private(struct making *making, size_t index)
{
	const struct setup *planned = &making->job->setup;
	struct setup *made = &making->made;
	auto_safe_dir struct safe_dir folder = SAFE_DIR_NONE;

	(void)text_copy(making->at, sizeof(making->at), planned->folders.names[index]);
	making->location = setup_location(planned, index);
	int rc = storage_check_mounted(making->config, making->location)
			 ?: safe_dir_open(&folder, making->at);
	if (rc < 0 || setup_list_holding(&made->folders, folder.path))
		return rc;

	struct stat status;
	if (fstat(folder.fd, &status) < 0)
		return -errno;

	made->storage[made->folders.count] = planned->storage[index];
	rc = setup_list_add(&made->folders, folder.path)
		     ?: setup_list_add(&made->inodes, SETUP_INODE(&status));
	return rc < 0 ? rc : make_contents(making, &folder);
}

static int make_all(struct making *making)
{
	const struct setup *setup = &making->job->setup;
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < setup->folders.count; i++)
		rc = make_private(making, i);
	if (rc < 0 || !setup->ipc)
		return rc;

	(void)text_copy(making->at, sizeof(making->at), "IPC namespace");
	return make_ipc_namespace(making->job);
}

static void make_in_worker(struct run *run, struct job *job, struct making *making)
{
	struct setup *setup = &job->setup;
	char spool[PATH_MAX] = "";
	struct worker worker;

	(void)slurmconf_spool_dir(&run->settings->slurmconf, run->node->name, spool, sizeof(spool));
	*making = (struct making){ run->config, job,
				   .needed = { spool, getenv("SLURM_JOB_WORK_DIR") },
				   .made = *setup, .location = "" };
	for (size_t i = 0; i < SCRATCH_MAX; i++)
		making->needed[2 + i] = job->scratch[i].path;
	making->made.folders.count = making->made.inodes.count = making->made.shown.count = 0;
	if (worker_start(&worker, run))
		worker_exit(make_all(making));

	if (worker_wait(&worker, NULL) == WORK_DONE) {
		*setup = making->made;
		return;
	}

	const char *what = TEXT("make the job's private %s", making->at);
	if (worker.error == -EPERM && making->at[0] == '/')
		(void)text_printed(setup->failure, "cannot %s: others than root could replace it",
				   what);
	else if (!storage_explain(run->config, making->location, worker.error, what,
				  setup->failure))
		(void)worker_explain(&worker, what, job, setup->failure);
}

bool private_make(struct run *run, struct job *job, char why[static TEXT_MAX])
{
	struct setup *setup = &job->setup;
	int rc = 0;

	if (setup_is_private(setup) && !setup->failure[0]) {
		struct making *making = shared_alloc(sizeof(*making));
		if (making)
			make_in_worker(run, job, making);
		else
			(void)text_printed(setup->failure, "%s", strerror(ENOMEM));
		shared_free(making, sizeof(*making));
	}
	if (setup_is_private(setup))
		rc = ledger_put(job);

	if (setup->failure[0])
		(void)text_copy(why, TEXT_MAX, setup->failure);
	else if (rc < 0)
		(void)text_printed(why, "cannot write the ledger in " STATE_RUNTIME ": %s",
				   strerror(-rc));
	return !setup->failure[0] && rc == 0;
}
