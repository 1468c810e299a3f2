#include "evict/mpi/program.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "evict/mpi/copy.h"
#include "sys/child.h"
#include "sys/text.h"

enum {
	REMOVAL_PATIENCE_MS = 1000
};

static bool is_executable(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

int program_search(char path[static PATH_MAX], const char *name)
{
	for (const char *folder = getenv("PATH") ?: ""; *folder; folder += strspn(folder, ":")) {
		int length = (int)strcspn(folder, ":");

		if (text_format(path, PATH_MAX, "%.*s/%s", length, folder, name) == 0 &&
		    length > 0 && is_executable(path))
			return 0;
		folder += length;
	}
	return -ENOENT;
}

static int name_copy(struct program *program, const char *job)
{
	const char *name = strrchr(program->path, '/') + 1;

	return text_format(program->copy, PATH_MAX, "%.*s.%.100s.%s", (int)(name - program->path),
			   program->path, name, job);
}

int program_find(struct program *program, const char *name, const char *job)
{
	char on_path[PATH_MAX];

	if (!strchr(name, '/') && access(name, F_OK) < 0 && program_search(on_path, name) == 0)
		name = on_path;
	if (!realpath(name, program->path))
		return -errno;
	return is_executable(program->path) ? name_copy(program, job) : -ENOEXEC;
}

int program_make_copy(const struct program *program)
{
	/* An attempt that was killed may have left one. */
	(void)unlink(program->copy);

	int rc = copy_file(program->path, AT_FDCWD, program->copy);
	return rc == -EACCES || rc == -EROFS ? 0 : rc;
}

static int remove_file(void *path)
{
	return unlink(path) < 0 ? -errno : 0;
}

void program_remove_copy(const struct program *program)
{
	(void)child_call(remove_file, (void *)program->copy, deadline_in(REMOVAL_PATIENCE_MS));
}

const char *program_to_run(const struct program *program)
{
	struct stat status;

	/* In a folder that others can write, the name may be theirs. */
	bool ours = lstat(program->copy, &status) == 0 && status.st_uid == geteuid();
	return ours ? program->copy : program->path;
}
