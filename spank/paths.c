#include "spank/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "spank/isolation.h"
#include "sys/file.h"
#include "sys/log.h"
#include "sys/scope.h"
#include "sys/units.h"

enum {
	OUTPUT_MODE = 0666
};

static bool path_of_stream(int fd, char path[static PATH_MAX])
{
	ssize_t length = readlink(TEXT("/proc/self/fd/%d", fd), path, PATH_MAX - 1);

	path[length < 0 ? 0 : length] = '\0';
	return length > 0;
}

static bool is_private(const struct setup *setup, const char *path)
{
	return setup_list_holding(&setup->folders, path) &&
	       !setup_list_holding(&setup->shown, path);
}

/* Tasks may share the file, and each gets here in its own time, so none may truncate it. */
static int rescue(struct step *step, int stream, int dup_flags)
{
	char path[PATH_MAX];
	if (!path_of_stream(stream, path) || !is_private(&step->job.setup, path))
		return 0;

	auto_close int fd =
		openat(step->node_root_fd, path + 1,
		       O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, OUTPUT_MODE);
	if (fd < 0 || dup3(fd, stream, dup_flags) < 0)
		return step_cannot(step, "write to the node's", path, -errno);
	return 0;
}

static bool needs_rescue(const struct step *step)
{
	return !step->inner && isolation_precedes_streams(step);
}

int paths_rescue_output(struct step *step)
{
	if (!needs_rescue(step))
		return 0;
	return rescue(step, STDOUT_FILENO, 0) < 0 ? -1 : rescue(step, STDERR_FILENO, 0);
}

/* Slurm opens output files so, whatever --open-mode says. PMIx's files are also read. */
static bool is_output_file(int fd)
{
	int flags = fcntl(fd, F_GETFL);

	return flags >= 0 && (flags & (O_ACCMODE | O_APPEND)) == (O_WRONLY | O_APPEND);
}

int paths_rescue_labelled_output(struct step *step, spank_t spank)
{
	if (!needs_rescue(step) || !step_getenv(spank, "SLURM_LABELIO"))
		return 0;

	auto_closedir DIR *dir = folder_open(AT_FDCWD, "/proc/self/fd");
	if (!dir)
		return step_cannot(step, "find", "the output files", -errno);

	const char *name;
	int64_t fd;
	while (folder_next(dir, &name) > 0)
		if (number_parse(name, STDERR_FILENO + 1, INT_MAX, &fd) == 0 &&
		    is_output_file((int)fd) && rescue(step, (int)fd, O_CLOEXEC) < 0)
			return -1;
	return 0;
}

static void warn_if_on_node(const struct step *step, const char *what, const char *path)
{
	const char *folder = setup_list_holding(&step->job.setup.folders, path);

	if (folder)
		log_warning(
			"the %s %s is in this node's %s, which may be cleaned when the job ends",
			what, ESCAPED(path), folder);
}

static void warn_of_working_directory(const struct step *step)
{
	const struct setup *setup = &step->job.setup;
	char path[PATH_MAX];

	if (!getcwd(path, sizeof(path)))
		return;
	if (is_private(setup, path))
		log_warning("the working directory %s is private to this job: it does not show the "
			    "node's files, and is removed when the job ends",
			    ESCAPED(path));
	else
		warn_if_on_node(step, "working directory", path);
}

void paths_warn(const struct step *step)
{
	char path[PATH_MAX];

	if (step->inner)
		return;
	warn_of_working_directory(step);
	if (path_of_stream(STDOUT_FILENO, path))
		warn_if_on_node(step, "output file", path);
}
