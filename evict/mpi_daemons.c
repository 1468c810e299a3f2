#include "evict/mpi_daemons.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "evict/proctree.h"
#include "sys/scope.h"
#include "sys/text.h"
#include "sys/units.h"

enum {
	COMMAND_MAX = 2 * PATH_MAX
};

static const char *const shared_flags[] = { "--periodic", "--keeps-running", "--shield-term",
					    "--all-signalled" };
static const char *const shared_options[] = {
	"--app",	   "--signal",	       "--on", "--stop-file", "--checkpoint-file",
	"--finished-file", "--checkpoint-exit"
};

/* mpirun splits the command at blanks, and knows no quoting. */
static bool is_one_word(const char *text)
{
	return !strpbrk(text, " \t\n");
}

static size_t count_words(char *const *words)
{
	size_t count = 0;

	while (words[count])
		count++;
	return count;
}

static void append_shared_options(char *command, const struct evict_options *options)
{
	auto_strings struct strings words = { 0 };

	pid_read_words(getpid(), "cmdline", &words);
	for (size_t i = 1; i + count_words(options->command) < words.count; i++) {
		char *value = words.items[i];
		const char *name = strsep(&value, "=");

		if (text_index(shared_flags, ARRAY_SIZE(shared_flags), name) >= 0)
			(void)text_append(command, COMMAND_MAX, " %s", name);
		if (text_index(shared_options, ARRAY_SIZE(shared_options), name) < 0)
			continue;
		value = value ?: words.items[++i];
		if (is_one_word(value))
			(void)text_append(command, COMMAND_MAX, " %s=%s", name, value);
	}
}

static int set_with(const char *name, const char *first, const char *second)
{
	char value[2 * COMMAND_MAX];

	int rc = text_format(value, sizeof(value), "%s%s%s", first, first[0] ? " " : "", second);
	return rc == 0 && setenv(name, value, 1) < 0 ? -errno : rc;
}

/* A job that was submitted from inside another inherits that job's values, which are replaced. */
static int set_open_mpi_agent(const char *name, const char *command, const char *daemon)
{
	const char *old = getenv(name);

	return old && !strstr(old, "tidynode-evict") ? 0 : set_with(name, command, daemon);
}

/* Hydra puts these words after srun's options. After those of ssh they would be taken for a host.
 */
static int set_hydra_arguments(const char *command, char *const *argv)
{
	const char *launcher = getenv("HYDRA_LAUNCHER") ?: getenv("HYDRA_BOOTSTRAP") ?: "slurm";
	char old[COMMAND_MAX];

	for (; *argv; argv++)
		if (strstr(*argv, "-launcher") || strstr(*argv, "-bootstrap"))
			return 0;
	if (strcmp(launcher, "slurm") != 0)
		return 0;

	(void)text_copy(old, sizeof(old), getenv("HYDRA_LAUNCHER_EXTRA_ARGS") ?: "");
	char *inherited = strstr(old, "tidynode-evict");
	while (inherited && inherited > old && *inherited != ' ')
		inherited--;
	if (inherited)
		*inherited = '\0';
	return set_with("HYDRA_LAUNCHER_EXTRA_ARGS", old, command);
}

int mpi_daemons_supervise(const struct evict_options *options, const struct scheduler *scheduler,
			  int64_t timeout_ms)
{
	char command[COMMAND_MAX] = "";

	if (scheduler->kind != SCHEDULER_SLURM || strcmp(scheduler->step, BATCH_STEP) != 0 ||
	    strcmp(getenv("SLURM_JOB_NUM_NODES") ?: "1", "1") == 0 || scheduler_supervises_steps())
		return 0;
	if (readlink("/proc/self/exe", command, PATH_MAX) < 0 || !is_one_word(command))
		return 0;

	/* To mpirun any other exit code is a daemon that failed, and it kills the other ranks. */
	(void)text_append(command, sizeof(command), " --evicted-exit=0 --checkpoint-timeout=%s",
			  DURATION_TEXT(timeout_ms));
	append_shared_options(command, options);

	int rc = set_open_mpi_agent("OMPI_MCA_orte_launch_agent", command, "orted");
	if (rc == 0)
		rc = set_open_mpi_agent("PRTE_MCA_prte_launch_agent", command, "prted");
	return rc < 0 ? rc : set_hydra_arguments(command, options->command);
}
