#include "spank/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "spank/isolation.h"
#include "sys/log.h"
#include "sys/scope.h"

enum {
	OUTPUT_MODE = 0666,
	FD_PATH_SIZE = 32,
};

static bool path_of_stream(int fd, char path[static PATH_MAX])
{
	char link[FD_PATH_SIZE];

	(void)text_format(link, sizeof(link), "/proc/self/fd/%d", fd);
	ssize_t length = readlink(link, path, PATH_MAX - 1);
	path[length < 0 ? 0 : length] = '\0';
	return length > 0;
}

static bool is_private(const struct setup *setup, const char *path)
{
	return setup_list_holding(&setup->folders, path) &&
	       !setup_list_holding(&setup->shown, path);
}

/* Tasks may share the file, and each gets here in its own time, so none may truncate it. */
static int rescue(struct step *step, int stream)
{
	char path[PATH_MAX];
	if (!path_of_stream(stream, path) || !is_private(&step->job.setup, path))
		return 0;

	auto_close int fd =
		openat(step->node_root_fd, path + 1,
		       O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, OUTPUT_MODE);
	if (fd < 0 || dup2(fd, stream) < 0)
		return step_cannot(step, "write to the node's", path, -errno);
	return 0;
}

int paths_rescue_output(struct step *step)
{
	if (step->inner || !isolation_precedes_streams(step))
		return 0;
	return rescue(step, STDOUT_FILENO) < 0 ? -1 : rescue(step, STDERR_FILENO);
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
