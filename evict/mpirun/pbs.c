/*
 * Under PBS each line of the node file is a slot, and the job script's own process is slot 0. It
 * has pbsdsh start one task on each host, which starts that host's other slots:
 *
 *	tidynode-mpirun --pbs-task FILE SLOT...
 *
 * A task inherits nothing from the script, so it reads the rest from FILE, in the gang's
 * folder. That holds these words, each ended by a NUL: the umask, the working folder, the soft
 * limits, the number of arguments, the arguments, and the environment.
 */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "evict/gang/lockdir.h"
#include "evict/mpirun/allocation.h"
#include "evict/mpirun/installation.h"
#include "evict/pbs_job.h"
#include "sys/file.h"
#include "sys/log.h"
#include "sys/scope.h"
#include "sys/units.h"

#define SLOT_VARIABLE "TIDYNODE_MPIRUN_SLOT"
#define SLOTS_VARIABLE "TIDYNODE_MPIRUN_SLOTS"
#define KILL_WAIT_VARIABLE "TIDYNODE_MPIRUN_KILL_WAIT_MS"
#define IN_TMPDIR_VARIABLE "TIDYNODE_MPIRUN_IN_TMPDIR"

enum {
	HOSTS_AT_ONCE = 64,
	LAUNCH_FILE_MAX_BYTES = 64 << 20,
};

/* Job scripts set these with ulimit. PBS sets others for each host, from the job's resources. */
static const unsigned int script_limits[] = { RLIMIT_STACK, RLIMIT_CORE, RLIMIT_NOFILE,
					      RLIMIT_MEMLOCK };

enum {
	WORD_UMASK,
	WORD_FOLDER,
	WORD_LIMITS,
	WORD_COUNT = WORD_LIMITS + ARRAY_SIZE(script_limits),
	WORD_ARGUMENTS,
};

/* PBS and its hooks set these for each host. */
static const char *const host_variables[] = {
	"PBS_*=*",	"TMPDIR=*",	      "NCPUS=*", "HOST=*", "HOSTNAME=*",
	"KRB5CCNAME=*", "*_VISIBLE_DEVICES=*"
};

static int load_hosts(struct strings *hosts, const char *path)
{
	size_t bad_line = 0;
	int rc = pbs_nodes_load(hosts, path, &bad_line);

	if (rc == -ENODATA)
		log_error("the node file %s is empty", ESCAPED(path));
	else if (rc == -EBADMSG)
		log_error("line %zu of the node file %s is not one host name", bad_line,
			  ESCAPED(path));
	else if (rc == -EFBIG)
		log_error("the node file %s is too long: a job has at most %d slots", ESCAPED(path),
			  GANG_SIZE_MAX);
	else if (rc < 0)
		log_error("cannot read the node file %s: %s", ESCAPED(path), strerror(-rc));
	return rc;
}

static bool repeats_previous(const struct strings *hosts, size_t line)
{
	return line > 0 && strcasecmp(hosts->items[line], hosts->items[line - 1]) == 0;
}

/* A script may name a node file of its own, with some of the job's hosts in any order. */
static int check_hosts(struct strings *hosts, const struct strings *granted, const char *path)
{
	for (size_t line = 0; line < hosts->count; line++) {
		if (repeats_previous(hosts, line) ||
		    pbs_nodes_find(granted, hosts->items[line]) < granted->count)
			continue;
		log_error("the node file %s names %s, which is not a host of this job",
			  ESCAPED(path), ESCAPED(hosts->items[line]));
		return -EINVAL;
	}

	size_t first = pbs_nodes_find(hosts, granted->items[0]);
	if (first == hosts->count) {
		log_error("the node file %s must name %s, where the job script runs", ESCAPED(path),
			  ESCAPED(granted->items[0]));
		return -EINVAL;
	}
	char *this_host = hosts->items[first];
	memmove(hosts->items + 1, hosts->items, first * sizeof(*hosts->items));
	hosts->items[0] = this_host;
	return 0;
}

static int find_first_slot(struct allocation *allocation, const struct evict_options *options)
{
	auto_strings struct strings granted = { 0 };
	const char *named = getenv("PBS_NODEFILE") ?: "";
	char path[PATH_MAX];

	if (pbs_is_task()) {
		log_error("run this from the job script and not under pbsdsh: it starts the other "
			  "hosts itself");
		return -EINVAL;
	}
	if (!named[0]) {
		log_error("there is no node file: PBS_NODEFILE is not set");
		return -EINVAL;
	}
	if (load_hosts(&allocation->hosts, named) < 0 ||
	    load_hosts(&granted, pbs_own_node_file(path)) < 0 ||
	    check_hosts(&allocation->hosts, &granted, named) < 0)
		return -EINVAL;
	if (pbs_find_command(path, "pbsdsh") < 0) {
		log_error("cannot find pbsdsh, below PBS_EXEC of /etc/pbs.conf or on PATH");
		return -EINVAL;
	}
	allocation->scheduler.rank = 0;
	allocation->scheduler.size = (int)allocation->hosts.count;
	scheduler_ask_pbs(&allocation->scheduler, options);
	return 0;
}

/* The ranks do not get the variable, as they may submit jobs that inherit it. */
static int64_t take_number(const char *variable)
{
	int64_t number;
	int rc = number_parse(getenv(variable) ?: "", 0, INT_MAX, &number);

	(void)unsetenv(variable);
	return rc < 0 ? NOT_GIVEN : number;
}

/*
 * NCPUS is that of a whole chunk. Where a host has several lines, nothing tells whether they share
 * one chunk. Returns 0 if it is not known.
 */
static int count_cpus(void)
{
	auto_strings struct strings granted = { 0 };
	char path[PATH_MAX];
	int64_t cpus;

	if (number_parse(getenv("NCPUS") ?: "", 1, INT_MAX, &cpus) < 0 ||
	    load_hosts(&granted, pbs_own_node_file(path)) < 0)
		return 0;
	for (size_t line = 0; cpus > 1 && line < granted.count; line++)
		if (pbs_nodes_find(&granted, granted.items[line]) < line)
			return 0;
	return (int)cpus;
}

/*
 * PBS removes the job's own TMPDIR on each host, even after a SIGKILL, whereas a folder in /dev/shm
 * would stay. Returns NULL if the script has put another in its place.
 */
static const char *find_job_tmpdir(void)
{
	const char *path = getenv("TMPDIR") ?: "";

	return strcmp(basename(path), TEXT("pbs.%s", getenv("PBS_JOBID"))) == 0 ? path : NULL;
}

int pbs_find_slots(struct allocation *allocation, struct evict_options *options)
{
	struct scheduler *scheduler = &allocation->scheduler;

	scheduler_expect_pbs_signals(options);
	if (!evict_options_have(options, "evicted-exit"))
		options->evicted_exit = EXIT_EVICTED;
	(void)text_copy(allocation->log_prefix, sizeof(allocation->log_prefix), scheduler->job);
	(void)text_copy(scheduler->step, sizeof(scheduler->step), "mpirun");
	if (options->ranks_per_slot == NOT_GIVEN)
		allocation->cpus = count_cpus();
	/* All choose as slot 0 does, so that the slots of its host can share a daemon. */
	if (take_number(IN_TMPDIR_VARIABLE) != 0)
		allocation->local_folder = find_job_tmpdir();
	if (!getenv(SLOT_VARIABLE))
		return find_first_slot(allocation, options);

	scheduler->rank = (int)take_number(SLOT_VARIABLE);
	scheduler->size = (int)take_number(SLOTS_VARIABLE);
	scheduler->kill_wait_ms = take_number(KILL_WAIT_VARIABLE);
	return 0;
}

void pbs_announce(const struct allocation *allocation, int64_t timeout_ms)
{
	log_info("after an eviction the ranks have %s to save; the queue's kill_delay is %s",
		 DURATION_TEXT(timeout_ms), DURATION_TEXT(allocation->scheduler.kill_wait_ms));
}

/* The functions down to start_hosts() run in a child of slot 0, and end it on failure. */
static _Noreturn void give_up(const char *what, const char *name)
{
	log_error("cannot %s %s on %s: %m", what, ESCAPED(name),
		  ESCAPED(eviction_here(EVICTION_NONE, NO_RANK).host));
	_exit(EXIT_CANNOT_RUN);
}

static void add(struct strings *words, const char *word)
{
	if (strings_add(words, word) < 0)
		give_up("start", "the slots");
}

static pid_t fork_dependent(void)
{
	pid_t parent = getpid();
	pid_t pid = fork();

	if (pid == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
		_exit(EXIT_CANNOT_RUN);
	return pid;
}

static bool belongs_to_host(const char *assignment)
{
	char name[TEXT_MAX];

	(void)text_format(name, sizeof(name), "%.*s=", (int)strcspn(assignment, "="), assignment);
	for (size_t i = 0; i < ARRAY_SIZE(host_variables); i++)
		if (fnmatch(host_variables[i], name, 0) == 0)
			return true;
	return false;
}

static struct rlimit read_limit(size_t index)
{
	struct rlimit limit;

	if (getrlimit(script_limits[index], &limit) < 0)
		give_up("read", "the limits");
	return limit;
}

/* The name is new, so that no host remembers it as missing. */
static void write_launch_file(char path[static PATH_MAX], const char *folder,
			      const struct scheduler *scheduler, int argc, char **argv)
{
	auto_free char *here = getcwd(NULL, 0);
	auto_close int dir_fd = lockdir_open(folder, LOCKDIR_CREATE);

	(void)text_format(path, PATH_MAX, "%s/launch.XXXXXX", folder);
	errno = -dir_fd;
	FILE *file = here && dir_fd >= 0 ? fdopen(mkostemp(path, O_CLOEXEC), "w") : NULL;
	if (!file)
		give_up("write in", folder);

	(void)fprintf(file, "%u%c%s%c", umask(0), 0, here, 0);
	for (size_t i = 0; i < ARRAY_SIZE(script_limits); i++)
		(void)fprintf(file, "%" PRId64 "%c", (int64_t)read_limit(i).rlim_cur, 0);
	(void)fprintf(file, "%d%c", argc, 0);
	for (char **word = argv; *word; word++)
		(void)fprintf(file, "%s%c", *word, 0);
	for (char **variable = environ; *variable; variable++)
		if (!belongs_to_host(*variable))
			(void)fprintf(file, "%s%c", *variable, 0);
	(void)fprintf(file, SLOTS_VARIABLE "=%d%c" KILL_WAIT_VARIABLE "=%" PRId64 "%c",
		      scheduler->size, 0, scheduler->kill_wait_ms, 0);
	(void)fprintf(file, IN_TMPDIR_VARIABLE "=%d%c", find_job_tmpdir() != NULL, 0);
	if (ferror(file) || fclose(file) != 0)
		give_up("write", path);
}

/* With -o, pbsdsh exits once the task runs. Otherwise it would pass PBS's SIGTERM on to it. */
static _Noreturn void exec_pbsdsh(const struct strings *hosts, const char *host, const char *path)
{
	struct strings granted = { 0 };
	struct strings words = { 0 };
	char program[PATH_MAX];
	char self[PATH_MAX] = "";

	if (load_hosts(&granted, pbs_own_node_file(program)) < 0 ||
	    pbs_find_command(program, "pbsdsh") < 0 ||
	    readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
		give_up("run", "pbsdsh");

	const char *line = TEXT("%zu", pbs_nodes_find(&granted, host));
	const char *start[] = { program, "-o", "-n", line, "--", self, PBS_TASK_OPTION, path };
	for (size_t i = 0; i < ARRAY_SIZE(start); i++)
		add(&words, start[i]);
	for (size_t slot = 1; slot < hosts->count; slot++)
		if (strcasecmp(hosts->items[slot], host) == 0)
			add(&words, TEXT("%zu", slot));
	add(&words, NULL);
	(void)execv(program, words.items);
	give_up("run", program);
}

static void start_hosts(const struct strings *hosts, const char *path)
{
	const struct strings others = { hosts->items + 1, hosts->count - 1 };
	int started = 0;

	for (size_t i = 0; i < others.count; i++) {
		if (repeats_previous(&others, i) || pbs_nodes_find(&others, others.items[i]) < i)
			continue;
		if (++started > HOSTS_AT_ONCE)
			(void)wait(NULL);

		pid_t pid = fork_dependent();
		if (pid < 0)
			give_up("run", "pbsdsh");
		if (pid == 0)
			exec_pbsdsh(hosts, others.items[i], path);
	}
	while (wait(NULL) > 0)
		continue;
}

int pbs_start_slots(const struct allocation *allocation, const char *folder, int argc, char **argv)
{
	char path[PATH_MAX];

	if (allocation->hosts.count == 1)
		return 0;

	/* A child does it, as both the file server and a host may hang. */
	pid_t pid = fork_dependent();
	if (pid != 0)
		return pid < 0 ? -errno : 0;
	write_launch_file(path, folder, &allocation->scheduler, argc, argv);
	start_hosts(&allocation->hosts, path);
	_exit(EXIT_SUCCESS);
}

/* The rest runs in the task. */

static void read_launch_file(struct strings *words, const char *path)
{
	auto_free char *folder = strndup(path, (size_t)(basename(path) - path));
	auto_free char *text = NULL;

	/* Trying to make the folder has NFS look it up afresh. Its owner is checked too. */
	auto_close int dir_fd = folder ? lockdir_open(folder, LOCKDIR_CREATE) : -ENOMEM;
	ssize_t length = dir_fd < 0
				 ? dir_fd
				 : file_load(dir_fd, basename(path), LAUNCH_FILE_MAX_BYTES, &text);
	if (length < 0) {
		(void)rmdir(folder ?: "");
		errno = (int)-length;
		give_up("read", path);
	}
	for (const char *word = text; word < text + length; word += strlen(word) + 1)
		add(words, word);
}

/* No limit is written as -1. This host's hard limits hold. */
static void take_limits(char **words)
{
	for (size_t i = 0; i < ARRAY_SIZE(script_limits); i++) {
		struct rlimit limit = read_limit(i);
		int64_t wanted;

		if (number_parse(words[i], -1, INT64_MAX, &wanted) < 0)
			continue;
		limit.rlim_cur = MIN((rlim_t)wanted, limit.rlim_max);
		(void)setrlimit(script_limits[i], &limit);
	}
}

/* Take over the script's surroundings. Returns its arguments. */
static char **follow_launch_file(struct strings *words, const char *path)
{
	int64_t mask;
	int64_t count;

	read_launch_file(words, path);
	errno = EBADMSG;
	if (words->count <= WORD_ARGUMENTS ||
	    number_parse(words->items[WORD_UMASK], 0, ACCESSPERMS, &mask) < 0 ||
	    number_parse(words->items[WORD_COUNT], 1, (int64_t)words->count - WORD_ARGUMENTS - 1,
			 &count) < 0)
		give_up("read", path);
	(void)umask((mode_t)mask);
	take_limits(words->items + WORD_LIMITS);
	if (chdir(words->items[WORD_FOLDER]) < 0)
		give_up("enter", words->items[WORD_FOLDER]);

	size_t first_variable = WORD_ARGUMENTS + (size_t)count;
	for (size_t i = first_variable; i < words->count; i++)
		if (putenv(words->items[i]) != 0)
			give_up("set", "the environment");
	words->items[first_variable] = NULL;
	return words->items + WORD_ARGUMENTS;
}

int pbs_task_main(char **argv)
{
	static struct strings words; /* the environment points into it */
	char **arguments = follow_launch_file(&words, argv[2]);
	sigset_t all;
	sigset_t before;

	/* When this process ends, PBS kills its session. */
	(void)sigfillset(&all);
	(void)sigprocmask(SIG_BLOCK, &all, &before);
	for (char **slot = argv + 3; *slot; slot++) {
		pid_t pid = environment_set(SLOT_VARIABLE, *slot) < 0 ? -1 : fork();

		if (pid == 0 && sigprocmask(SIG_SETMASK, &before, NULL) == 0)
			(void)execv(argv[0], arguments);
		if (pid <= 0)
			give_up("start slot", *slot);
	}
	while (wait(NULL) > 0)
		continue;
	return EXIT_SUCCESS;
}
