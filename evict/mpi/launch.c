#include "evict/mpi/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>

#include "evict/mpi/environment.h"
#include "evict/mpi/handover.h"
#include "evict/mpi/request.h"
#include "sys/array.h"
#include "sys/file.h"
#include "sys/log.h"
#include "sys/scope.h"

enum precedence {
	UNLESS_SET,
	ALWAYS,
};

struct arguments {
	const char **words;
	size_t count;
};

/* The functions down to become_daemon() run in the child, and end it on failure. */
static _Noreturn void give_up(const char *what)
{
	log_error("cannot start %s: %m", ESCAPED(what));
	_exit(EXIT_CANNOT_START);
}

static void set(enum precedence precedence, const char *prefix, const char *name, const char *value)
{
	char variable[64];

	(void)text_format(variable, sizeof(variable), "%s%s", prefix, name);
	if (setenv(variable, value, precedence == ALWAYS) < 0)
		give_up("MPI");
}

static void add(struct arguments *arguments, const char *const words[])
{
	for (; *words; words++) {
		const char **word = array_push(arguments->words, arguments->count);
		if (!word)
			give_up("mpirun");
		*word = *words;
	}
}

#define ADD(arguments, ...) add((arguments), (const char *const[]){ __VA_ARGS__, NULL })

/* Open MPI 5 calls its launcher ssh, and 4 calls it rsh. */
static void set_up_open_mpi(const struct launch *launch, const char *agent)
{
	bool old = launch->mpi->kind == MPI_OPEN_MPI_4;
	const char *launcher = old ? "OMPI_MCA_plm_rsh_" : "PRTE_MCA_plm_ssh_";
	char agents[SCRATCH_PATH_MAX + sizeof(":false")];
	char slots[16];

	(void)text_format(slots, sizeof(slots), "%d", launch->slots);
	set(ALWAYS, old ? "OMPI_MCA_" : "PRTE_MCA_", "plm", old ? "rsh" : "ssh");
	/* The daemons start nobody, but insist on finding one of these on their own hosts. */
	(void)text_format(agents, sizeof(agents), "%s:false", agent);
	set(ALWAYS, launcher, "agent", agents);
	set(ALWAYS, launcher, "no_tree_spawn", "1");
	/* Past this many, it waits for an agent to exit before it starts the next. */
	set(ALWAYS, launcher, "num_concurrent", slots);
	/* Or the command comes in the language of the user's login shell. */
	set(ALWAYS, launcher, "assume_same_shell", "0");
	/* That question is put to the agent by its bare name. */
	if (environment_prepend("PATH", launch->scratch->path) < 0)
		give_up("mpirun");

	set(UNLESS_SET, old ? "OMPI_MCA_" : "PRTE_MCA_", "if_base_do_not_resolve", "1");
	/* Each daemon thinks that it has the host to itself, and would pick the same cores. */
	set(UNLESS_SET, old ? "OMPI_MCA_hwloc_base_" : "PRTE_MCA_hwloc_default_", "binding_policy",
	    "none");
	set(UNLESS_SET, old ? "OMPI_MCA_rmaps_base_" : "PRTE_MCA_rmaps_default_", "mapping_policy",
	    "slot");
	/* These collectives hang when two daemons share a host. */
	if (!old)
		set(UNLESS_SET, "OMPI_MCA_", "coll", "^han");
}

static _Noreturn void become_mpirun(const struct launch *launch)
{
	const char *agent = SCRATCH_FILE(launch->scratch, SCRATCH_AGENT);
	const char *hosts = SCRATCH_FILE(launch->scratch, SCRATCH_HOSTS);
	struct arguments arguments = { 0 };
	char ranks[16];

	if (dup2(launch->stdout_fd, STDOUT_FILENO) < 0 ||
	    dup2(launch->stderr_fd, STDERR_FILENO) < 0 || handover_announce(launch->notes) < 0)
		give_up(launch->mpi->mpirun);

	set(ALWAYS, "", "TMPDIR", launch->scratch->path);
	ADD(&arguments, launch->mpi->mpirun);
	if (launch->mpi->kind == MPI_MPICH) {
		/* Without -genvnone, every rank would get slot 0's variables. */
		ADD(&arguments, "-launcher", "rsh", "-launcher-exec", agent, "-f", hosts,
		    "-genvnone");
	} else {
		set_up_open_mpi(launch, agent);
		ADD(&arguments, "--leave-session-attached", "--hostfile", hosts);
	}
	add(&arguments, (const char *const *)launch->extra);

	/* The user's arguments do not pass through mpirun, which gives some words a meaning. */
	(void)text_format(ranks, sizeof(ranks), "%d", launch->slots * launch->ranks_per_slot);
	ADD(&arguments, "-n", ranks, "/bin/sh", "-c", "exec $" SCRATCH_VARIABLE "/" SCRATCH_RANK);
	if (array_push(arguments.words, arguments.count))
		execv(launch->mpi->mpirun, (char *const *)arguments.words);
	give_up(launch->mpi->mpirun);
}

static _Noreturn void become_daemon(const struct scratch *scratch, const struct notes *notes,
				    int slot)
{
	/* The job's input belongs to mpirun. */
	int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
	if (nothing < 0 || dup2(nothing, STDIN_FILENO) < 0)
		give_up("the MPI daemon");

	set(ALWAYS, "", "TMPDIR", scratch->path);
	set(ALWAYS, "", SCRATCH_VARIABLE, scratch->path);
	set(UNLESS_SET, "OMPI_MCA_", "btl_vader_backing_directory", scratch->path);
	/* Or Hydra describes the host in a file in /tmp, which stays if the job fails. */
	set(UNLESS_SET, "", "HWLOC_XMLFILE", "");
	descriptors_close_from(STDERR_FILENO + 1);
	_exit(handover_serve(notes, slot));
}

/* Like fork(). The child has a session of its own, where no signal to ours can reach it. */
static pid_t fork_apart(void)
{
	pid_t parent = getpid();
	pid_t pid = fork();
	if (pid != 0)
		return pid < 0 ? -errno : pid;

	sigset_t none;
	(void)sigemptyset(&none);
	if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent ||
	    sigprocmask(SIG_SETMASK, &none, NULL) < 0)
		give_up("MPI");
	return 0;
}

static int write_hosts(const struct launch *launch)
{
	auto_fclose FILE *file = fopen(SCRATCH_FILE(launch->scratch, SCRATCH_HOSTS), "we");
	if (!file)
		return -errno;

	for (int slot = 0; slot < launch->slots; slot++)
		(void)fprintf(
			file, HANDOVER_HOST_PREFIX "%d%s%d\n", slot,
			launch->mpi->kind == MPI_MPICH ? ":" : " slots=", launch->ranks_per_slot);
	return fflush(file) == 0 ? 0 : -errno;
}

pid_t launch_mpirun(const struct launch *launch)
{
	int rc = write_hosts(launch);
	if (rc < 0)
		return rc;

	pid_t pid = fork_apart();
	if (pid == 0)
		become_mpirun(launch);
	return pid;
}

pid_t launch_daemon(const struct scratch *scratch, const struct notes *notes, int slot)
{
	pid_t pid = fork_apart();

	if (pid == 0)
		become_daemon(scratch, notes, slot);
	return pid;
}

pid_t launch_lookout(const struct notes *notes)
{
	pid_t pid = fork_apart();

	if (pid == 0) {
		descriptors_close_from(STDERR_FILENO + 1);
		_exit(note_await_stop(notes));
	}
	return pid;
}
