#include "spank/evict_wrapper.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <slurm/slurm_version.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "evict/scheduler.h"
#include "spank/cluster.h"
#include "spank/program.h"
#include "sys/file.h"
#include "sys/prepend.h"
#include "sys/scope.h"
#include "sys/signals.h"
#include "sys/units.h"

#define EVICT BINDIR "/tidynode-evict"

enum {
	MAX_ARGUMENTS = 16 + PLUGIN_EVICT_OPTIONS_MAX,
	CHECK_TIMEOUT_MS = 10000,
};

/* The arguments of tidynode-evict that come before the task's own command. It starts zeroed. */
struct evict_arguments {
	const char *items[MAX_ARGUMENTS]; /* these point into the text */
	size_t count;
	char text[2 * PATH_MAX];
	size_t text_used;
	bool overflowed;
	bool for_daemon; /* the task is a daemon of mpirun */
};

printf_like(2) static void add_argument(struct evict_arguments *arguments, const char *format, ...)
{
	char *argument = arguments->text + arguments->text_used;
	size_t room = sizeof(arguments->text) - arguments->text_used;
	va_list values;

	va_start(values, format);
	size_t length = (size_t)vsnprintf(argument, room, format, values);
	va_end(values);

	if (length >= room || arguments->count == MAX_ARGUMENTS) {
		arguments->overflowed = true;
		return;
	}
	arguments->items[arguments->count++] = argument;
	arguments->text_used += length + 1;
}

#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 11, 0)

static int prepend(const struct evict_arguments *arguments, spank_t spank, char **argv)
{
	const char *program[] = { EVICT };

	(void)argv;
	if (spank_prepend_task_argv(spank, (int)arguments->count,
				    (const char **)arguments->items) ||
	    spank_prepend_task_argv(spank, 1, program))
		return -EINVAL;
	return 0;
}

static bool can_prepend(spank_t spank)
{
	(void)spank;
	return true;
}

#else

/*
 * Before 23.11 a plugin can change the entries of ARGV, which Slurm executes, but cannot add any.
 * So the arguments are passed in a variable, as sys/prepend.h describes.
 */
static int prepend(const struct evict_arguments *arguments, spank_t spank, char **argv)
{
	struct record record;

	record_start(&record, PREPEND_KIND, PREPEND_VERSION);
	for (size_t i = 0; i < arguments->count; i++)
		record_put(&record, PREPEND_KEY, arguments->items[i]);
	record_put(&record, PREPEND_KEY, argv[0]);
	if (record_finish(&record) < 0 || spank_setenv(spank, PREPEND_VARIABLE, record.text, 1))
		return -E2BIG;
	argv[0] = EVICT;
	return 0;
}

/*
 * That does not work with --multi-prog, where Slurm makes a command for each task. Such a step is
 * recognised by its ARGV, which is the name of a file followed by that file's text.
 */
static bool can_prepend(spank_t spank)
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

static bool is_file_in_working_directory(const char *name)
{
	struct stat status;

	return stat(name, &status) == 0 && !S_ISDIR(status.st_mode);
}

/*
 * Slurm finds two kinds of program that a shell would not: one in the working directory, and the
 * copy that --bcast has put in a folder. Returns the path by which tidynode-evict can run NAME, or
 * NULL if memory runs out.
 */
static char *program_path(spank_t spank, char *name)
{
	const char *slash = strrchr(name, '/');
	char found[PATH_MAX];
	char *path = name;
	int rc = 0;

	if (slash && !slash[1])
		rc = asprintf(&path, "%sslurm_bcast_%s.%s_%s", name,
			      job_step_getenv(spank, "SLURM_JOB_ID") ?: "",
			      job_step_getenv(spank, "SLURM_STEP_ID") ?: "",
			      job_step_getenv(spank, "SLURMD_NODENAME") ?: "");
	else if (!slash && file_search_path(found, job_step_getenv(spank, "PATH"), name) < 0 &&
		 is_file_in_working_directory(name))
		rc = asprintf(&path, "./%s", name);
	return rc < 0 ? NULL : path;
}

/* Make ARGUMENTS, and then the task's own command, the command that Slurm runs. Returns 0 or
 * -errno. */
static int replace_command(const struct evict_arguments *arguments, spank_t spank)
{
	char **argv = NULL;
	int argc = 0;

	if (arguments->overflowed)
		return -E2BIG;
	if (spank_get_item(spank, S_JOB_ARGV, &argc, &argv) != ESPANK_SUCCESS || argc < 1)
		return -EINVAL;

	argv[0] = program_path(spank, argv[0]);
	return argv[0] ? prepend(arguments, spank, argv) : -ENOMEM;
}

/*
 * A relative path starts at the submit folder, so that a step with another working directory still
 * finds the lock files of the batch script.
 */
static int choose_lock_dir(char path[static PATH_MAX], const struct job_step *step, spank_t spank)
{
	const char *given = step->options->lock_dir;
	const char *submit_dir = job_step_getenv(spank, "SLURM_SUBMIT_DIR");

	if (given[0] == '/')
		return text_copy(path, PATH_MAX, given);
	return text_format(path, PATH_MAX, "%s%s%s", submit_dir ? submit_dir : ".",
			   given[0] ? "/" : "", given);
}

static void add_times(struct evict_arguments *arguments, const struct plugin_options *options)
{
	int64_t allowed_ms = MAX(cluster_kill_wait_ms(), 1);

	add_argument(arguments, "--time-allowed=%s", DURATION_TEXT(allowed_ms));
	if (options->timeout_ms != PLUGIN_OPTION_NOT_GIVEN)
		add_argument(arguments, "--checkpoint-timeout=%s",
			     DURATION_TEXT(options->timeout_ms));
}

/*
 * Add the options that say how to save. Without --signal, tidynode-evict recognises the
 * application. The path of a description starts at SUBMIT_DIR, unless that is NULL.
 */
static void add_user_options(struct evict_arguments *arguments,
			     const struct plugin_options *options, const char *submit_dir)
{
	if (options->signal != PLUGIN_OPTION_NOT_GIVEN)
		add_argument(arguments, "--signal=%s", SIGNAL_TEXT(options->signal));
	for (size_t i = 0; i < ARRAY_SIZE(options->for_evict); i++) {
		const char *name = options->for_evict[i].name;
		const char *value = options->for_evict[i].value;

		if (!name || (arguments->for_daemon && strcmp(name, "resume-args") == 0))
			continue;
		if (!value)
			add_argument(arguments, "--%s", name);
		else if (submit_dir && strcmp(name, "app") == 0 && value[0] != '/' &&
			 strchr(value, '/'))
			add_argument(arguments, "--app=%s/%s", submit_dir, value);
		else
			add_argument(arguments, "--%s=%s", name, value);
	}
}

static void add_gang(struct evict_arguments *arguments, const struct job_step *step,
		     const char *lock_dir)
{
	add_argument(arguments, "--lock-dir=%s", lock_dir);
	if (step->kind == STEP_BATCH) {
		add_argument(arguments, "--rank=0");
		add_argument(arguments, "--size=1");
	} else {
		add_argument(arguments, "--outer-batch");
	}
}

/* mpirun kills the other ranks if one of its daemons exits with anything but 0. */
static bool is_mpi_daemon(spank_t spank)
{
	static const char *const daemons[] = { "orted", "prted", "hydra_pmi_proxy" };
	char **argv = NULL;
	int argc = 0;

	return spank_get_item(spank, S_JOB_ARGV, &argc, &argv) == ESPANK_SUCCESS && argc > 0 &&
	       text_index(daemons, ARRAY_SIZE(daemons), basename(argv[0])) >= 0;
}

int evict_wrapper_insert(struct job_step *step, spank_t spank)
{
	struct evict_arguments arguments = { 0 };
	char lock_dir[PATH_MAX];

	if (!plugin_options_want_checkpoints(step->options) || step->kind == STEP_INTERACTIVE)
		return 0;
	if (access(EVICT, X_OK) < 0)
		return job_step_cannot(step, "run", EVICT, -errno);

	int rc = choose_lock_dir(lock_dir, step, spank);
	if (rc < 0)
		return job_step_cannot(step, "use", "--checkpoint-lock-dir", rc);

	arguments.for_daemon = is_mpi_daemon(spank);
	add_user_options(&arguments, step->options, job_step_getenv(spank, "SLURM_SUBMIT_DIR"));
	if (!cluster_tracks_by_cgroup() || step->job.setup.signals_children)
		add_argument(&arguments, "--all-signalled");
	add_times(&arguments, step->options);
	add_gang(&arguments, step, lock_dir);
	if (arguments.for_daemon)
		add_argument(&arguments, "--evicted-exit=0");
	add_argument(&arguments, "--");
	if (job_step_setenv(step, spank, SUPERVISED_JOB_VARIABLE,
			    job_step_getenv(spank, "SLURM_JOB_ID") ?: "") < 0)
		return -1;
	rc = replace_command(&arguments, spank);
	return rc < 0 ? job_step_cannot(step, "run the task under", EVICT, rc) : 0;
}

int evict_wrapper_check_options(void)
{
	const struct plugin_options *options = plugin_options_given();
	struct evict_arguments arguments = { 0 };

	/* A step's inherited options have been checked, and a login node may lack the program. */
	if (!options->checkpoint || !plugin_options_want_checkpoints(options) ||
	    (spank_context() == S_CTX_LOCAL && getenv(SUPERVISED_JOB_VARIABLE)) ||
	    access(EVICT, X_OK) < 0)
		return 0;

	add_argument(&arguments, "%s", EVICT);
	add_argument(&arguments, "--check");
	add_user_options(&arguments, options, NULL);
	if (arguments.overflowed) {
		slurm_error("the --checkpoint options are too long");
		return -1;
	}
	int status =
		program_run((char *const *)arguments.items, environ, deadline_in(CHECK_TIMEOUT_MS));
	if (status != W_EXITCODE(EXIT_BAD_OPTIONS, 0))
		return 0;
	slurm_error("a --checkpoint option is refused, for the reason above");
	return -1;
}

int evict_wrapper_validate(spank_t spank)
{
	if (!plugin_options_want_checkpoints(plugin_options_given()) || can_prepend(spank))
		return 0;

	slurm_error(
		"before Slurm 23.11, the --checkpoint options do not work with --multi-prog: add "
		"--checkpoint-signal=none, and start each line with tidynode-evict");
	return -1;
}
