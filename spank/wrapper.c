#include "spank/wrapper.h"

#include <errno.h>
#include <fcntl.h>
#include <slurm/slurm_version.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

#include "spank/step.h"
#include "sys/file.h"
#include "sys/prepend.h"
#include "sys/scope.h"

void wrapper_add(struct wrapper *wrapper, const char *format, ...)
{
	char *argument = wrapper->text + wrapper->used;
	size_t room = sizeof(wrapper->text) - wrapper->used;
	va_list values;

	va_start(values, format);
	size_t length = (size_t)vsnprintf(argument, room, format, values);
	va_end(values);

	if (length >= room || wrapper->count == WRAPPER_MAX_ARGUMENTS) {
		wrapper->overflowed = true;
		return;
	}
	wrapper->arguments[wrapper->count++] = argument;
	wrapper->used += length + 1;
}

#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 11, 0)

static int prepend(const struct wrapper *wrapper, spank_t spank, char **argv)
{
	const char *program[] = { wrapper->program };

	(void)argv;
	if (spank_prepend_task_argv(spank, (int)wrapper->count,
				    (const char **)wrapper->arguments) ||
	    spank_prepend_task_argv(spank, 1, program))
		return -EINVAL;
	return 0;
}

bool wrapper_fits(spank_t spank)
{
	(void)spank;
	return true;
}

#else

/* ARGV is the very vector that Slurm will execute. It cannot grow; see sys/prepend.h. */
static int prepend(const struct wrapper *wrapper, spank_t spank, char **argv)
{
	struct record record;

	record_start(&record, PREPEND_KIND, PREPEND_VERSION);
	for (size_t i = 0; i < wrapper->count; i++)
		record_put(&record, PREPEND_KEY, wrapper->arguments[i]);
	record_put(&record, PREPEND_KEY, argv[0]);
	if (record_finish(&record) < 0 || spank_setenv(spank, PREPEND_VARIABLE, record.text, 1))
		return -E2BIG;
	argv[0] = wrapper->program;
	return 0;
}

/* With --multi-prog each task has a vector of its own, and the step's is a file and its text. */
bool wrapper_fits(spank_t spank)
{
	auto_free char *text = NULL;
	char **argv = NULL;
	int argc = 0;

	if (spank_get_item(spank, S_JOB_ARGV, &argc, &argv) != ESPANK_SUCCESS || argc < 2)
		return true;
	return file_load(AT_FDCWD, argv[0], strlen(argv[1]), &text) <= 0 ||
	       strcmp(text, argv[1]) != 0;
}

#endif

static bool is_file_in(const char *folder, size_t folder_length, const char *name)
{
	char path[PATH_MAX];
	struct stat status;

	return text_format(path, sizeof(path), "%.*s/%s", (int)folder_length, folder, name) == 0 &&
	       stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

static bool is_on_path(const char *search_path, const char *name)
{
	for (const char *rest = search_path; rest && *rest; rest += strspn(rest, ":")) {
		size_t length = strcspn(rest, ":");
		if (is_file_in(rest, length, name))
			return true;
		rest += length;
	}
	return false;
}

/*
 * Slurm finds two kinds of program that a shell would not: one in the working directory, and the
 * copy that --bcast has put in a folder. Returns NAME as a shell needs it, or NULL without memory.
 */
static char *spell_out(spank_t spank, char *name)
{
	const char *slash = strrchr(name, '/');
	char *path = name;
	int rc = 0;

	if (slash && !slash[1])
		rc = asprintf(&path, "%sslurm_bcast_%s.%s_%s", name,
			      step_getenv(spank, "SLURM_JOB_ID") ?: "",
			      step_getenv(spank, "SLURM_STEP_ID") ?: "",
			      step_getenv(spank, "SLURMD_NODENAME") ?: "");
	else if (!slash && !is_on_path(step_getenv(spank, "PATH"), name) &&
		 is_file_in(".", 1, name))
		rc = asprintf(&path, "./%s", name);
	return rc < 0 ? NULL : path;
}

int wrapper_install(const struct wrapper *wrapper, spank_t spank)
{
	char **argv = NULL;
	int argc = 0;

	if (wrapper->overflowed)
		return -E2BIG;
	if (spank_get_item(spank, S_JOB_ARGV, &argc, &argv) != ESPANK_SUCCESS || argc < 1)
		return -EINVAL;

	argv[0] = spell_out(spank, argv[0]);
	return argv[0] ? prepend(wrapper, spank, argv) : -ENOMEM;
}
