#include "spank/step_folders.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "state/enter.h"
#include "state/ledger.h"
#include "sys/file.h"
#include "sys/log.h"
#include "sys/scope.h"
#include "sys/units.h"

enum {
	OUTPUT_MODE = 0666
};

/* A TMPDIR from the login node is replaced, but one that the job itself has set is kept. */
static int set_tmpdir(struct job_step *step, spank_t spank, const char *tmpdir)
{
	const char *parents = job_step_getenv(spank, ENTER_TMPDIR_VARIABLE);
	const char *inherited = job_step_getenv(spank, "TMPDIR");

	step->started_by_job = parents && step->kind != STEP_BATCH;
	bool set_by_job = step->started_by_job && inherited && strcmp(inherited, parents) != 0;
	if (!set_by_job && job_step_setenv(step, spank, "TMPDIR", tmpdir) < 0)
		return -1;
	return job_step_setenv(step, spank, ENTER_TMPDIR_VARIABLE, tmpdir);
}

static int set_variables(struct job_step *step, spank_t spank)
{
	struct job_variables variables;

	enter_job_variables(&step->job, job_step_is_private(step), &variables);
	for (size_t i = 0; i < variables.count; i++)
		if (job_step_setenv(step, spank, variables.items[i].name,
				    variables.items[i].value) < 0)
			return -1;
	return variables.tmpdir ? set_tmpdir(step, spank, variables.tmpdir) : 0;
}

/* The Prolog knows only the job's options, and a step may ask for a longer --keep-scratch. */
static int record_keep_scratch(struct job_step *step)
{
	struct setup *setup = &step->job.setup;
	int64_t keep_ms = MIN(step->options->keep_ms, setup->max_keep_ms);
	if (keep_ms <= setup->keep_ms)
		return 0;

	setup->keep_ms = keep_ms;
	int rc = ledger_put(&step->job);
	return rc < 0 ? job_step_cannot(step, "record", "--keep-scratch", rc) : 0;
}

int step_folders_set_up_scratch(struct job_step *step, spank_t spank)
{
	return set_variables(step, spank) < 0 ? -1 : record_keep_scratch(step);
}

/*
 * It is best to mount the folders in slurmstepd, so that the tasks see what it puts in /tmp for
 * PMIx and X11. There are two exceptions. A batch script's output files must be opened in the
 * node's folders. And a task that joins Slurm's own mount namespace loses the mounts that it
 * inherited.
 */
static bool mounts_in_stepd(const struct job_step *step)
{
	return job_step_is_private(step) && step->kind != STEP_BATCH &&
	       !step->job.setup.in_container;
}

static int mount_folders(struct job_step *step)
{
	char why[TEXT_MAX];

	return enter_job_folders(&step->job, why) < 0 ? job_step_fail(step, "%s", why) : 0;
}

int step_folders_enter_in_stepd(struct job_step *step)
{
	char why[TEXT_MAX];

	int rc = job_step_is_private(step) ? enter_job_ipc(&step->job, why) : 0;
	if (rc < 0)
		return job_step_fail(step, "%s", why);
	if (rc == ENTER_IPC_LEFT_OUT)
		slurm_info(
			"tidynode: job %u shares the node's IPC namespace, because its own cannot "
			"be joined from Slurm's namespaces; run tidynode doctor",
			step->job.id);
	if (!mounts_in_stepd(step))
		return 0;

	step->node_root_fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	return step->node_root_fd < 0 ? job_step_cannot(step, "open", "/", -errno)
				      : mount_folders(step);
}

int step_folders_enter_in_task(struct job_step *step)
{
	return job_step_is_private(step) && !mounts_in_stepd(step) ? mount_folders(step) : 0;
}

static bool read_fd_path(int fd, char path[static PATH_MAX])
{
	ssize_t length = readlink(TEXT("/proc/self/fd/%d", fd), path, PATH_MAX - 1);

	path[length < 0 ? 0 : length] = '\0';
	return length > 0;
}

static bool is_private_path(const struct setup *setup, const char *path)
{
	return setup_list_holding(&setup->folders, path) &&
	       !setup_list_holding(&setup->shown, path);
}

/* The file is never truncated, because other tasks may have begun to write to it. */
static int redirect_to_node(struct job_step *step, int output_fd, int dup_flags)
{
	char path[PATH_MAX];
	if (!read_fd_path(output_fd, path) || !is_private_path(&step->job.setup, path))
		return 0;

	auto_close int fd =
		openat(step->node_root_fd, path + 1,
		       O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, OUTPUT_MODE);
	if (fd < 0 || dup3(fd, output_fd, dup_flags) < 0)
		return job_step_cannot(step, "write to the node's", path, -errno);
	return 0;
}

/* In a step that is started from outside the job, a path in /tmp means the node's /tmp. */
static bool needs_redirection(const struct job_step *step)
{
	return !step->started_by_job && mounts_in_stepd(step);
}

/* Slurm opens output files with these flags whatever --open-mode says. PMIx's files differ. */
static bool is_output_file(int fd)
{
	int flags = fcntl(fd, F_GETFL);

	return flags >= 0 && (flags & (O_ACCMODE | O_APPEND)) == (O_WRONLY | O_APPEND);
}

int step_folders_redirect_labelled_output(struct job_step *step, spank_t spank)
{
	if (!needs_redirection(step) || !job_step_getenv(spank, "SLURM_LABELIO"))
		return 0;

	auto_closedir DIR *dir = folder_open(AT_FDCWD, "/proc/self/fd");
	if (!dir)
		return job_step_cannot(step, "find", "the output files", -errno);

	const char *name;
	int64_t fd;
	while (folder_next(dir, &name) > 0)
		if (number_parse(name, STDERR_FILENO + 1, INT_MAX, &fd) == 0 &&
		    is_output_file((int)fd) && redirect_to_node(step, (int)fd, O_CLOEXEC) < 0)
			return -1;
	return 0;
}

int step_folders_redirect_output(struct job_step *step)
{
	if (!needs_redirection(step))
		return 0;
	if (redirect_to_node(step, STDOUT_FILENO, 0) < 0)
		return -1;
	return redirect_to_node(step, STDERR_FILENO, 0);
}

static void warn_about_keep_scratch(const struct job_step *step)
{
	int64_t requested_ms = step->options->keep_ms;
	int64_t max_ms = step->job.setup.max_keep_ms;

	if (requested_ms <= max_ms)
		return;
	if (max_ms == 0)
		log_warning("--keep-scratch: this node keeps no scratch after a job");
	for (size_t i = 0; max_ms > 0 && requested_ms != INT64_MAX && i < SCRATCH_MAX; i++) {
		const struct scratch *scratch = &step->job.scratch[i];

		if (scratch->path[0] && scratch->life == SCRATCH_OF_JOB)
			log_warning("--keep-scratch: %s is kept for %s, the most that is allowed",
				    ESCAPED(scratch->path), DURATION_TEXT(max_ms));
	}
}

static void warn_if_on_node(const struct job_step *step, const char *what, const char *path)
{
	const char *folder = setup_list_holding(&step->job.setup.folders, path);

	if (folder)
		log_warning(
			"the %s %s is in this node's %s, which may be cleaned when the job ends",
			what, ESCAPED(path), folder);
}

static void warn_about_working_directory(const struct job_step *step)
{
	char path[PATH_MAX];

	if (!getcwd(path, sizeof(path)))
		return;
	if (is_private_path(&step->job.setup, path))
		log_warning("the working directory %s is private to this job: it does not show the "
			    "node's files, and is removed when the job ends",
			    ESCAPED(path));
	else
		warn_if_on_node(step, "working directory", path);
}

void step_folders_warn(const struct job_step *step)
{
	char path[PATH_MAX];

	if (step->started_by_job) /* The step that started this one has given the warnings. */
		return;
	warn_about_keep_scratch(step);
	if (!job_step_is_private(step))
		return;
	warn_about_working_directory(step);
	if (read_fd_path(STDOUT_FILENO, path))
		warn_if_on_node(step, "output file", path);
}
