#include "evict/mpirun/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "evict/command.h"
#include "evict/eviction.h"
#include "evict/mpirun/layout.h"
#include "evict/mpirun/stub.h"
#include "evict/mpirun/trace.h"
#include "sys/array.h"
#include "sys/file.h"
#include "sys/log.h"
#include "sys/scope.h"
#include "sys/text.h"
#include "sys/units.h"

#define HOST_PREFIX "slot"
#define HOSTS_NAME "hosts"
#define FOLDER_VARIABLE "TIDYNODE_MPIRUN_FOLDER"
#define KIND_VARIABLE "TIDYNODE_MPIRUN_KIND"
#define RENAME_VARIABLE "TIDYNODE_MPIRUN_RENAME"
#define TOKEN_VARIABLE "TIDYNODE_MPIRUN_TOKEN"

enum {
	EXIT_AGENT_FAILED = 255, /* as for ssh */
};

enum precedence {
	UNLESS_SET,
	ALWAYS,
};

/* Tell the agent, through the environment, where the messages are and which MPI is calling. */
static int tell_agent(const struct launch *launch)
{
	int rc = environment_set(FOLDER_VARIABLE, launch->mailbox->folder);

	if (rc == 0)
		rc = environment_set(TOKEN_VARIABLE, TEXT("%" PRId64, launch->mailbox->token));
	return rc < 0 ? rc
		      : environment_set(KIND_VARIABLE, installation_kind_name(launch->mpi->kind));
}

static bool agent_is_called_by(enum mpi_kind kind)
{
	return strcmp(getenv(KIND_VARIABLE) ?: "", installation_kind_name(kind)) == 0;
}

static int find_mailbox(struct mailbox *mailbox)
{
	const char *folder = getenv(FOLDER_VARIABLE);
	const char *token = getenv(TOKEN_VARIABLE);

	if (!folder || !token || number_parse(token, INT64_MIN, INT64_MAX, &mailbox->token) < 0)
		return -EINVAL;
	return text_copy(mailbox->folder, sizeof(mailbox->folder), folder);
}

/*
 * Join mpirun's WORDS into the shell command that starts a slot's daemon.
 *
 * Open MPI tells daemons apart by their host's name. So release 5 hangs in MPI_Comm_split_type() if
 * a host has two, and release 6 also confuses a daemon with mpirun. The only way to give a daemon
 * another name is its start-up module for Slurm, which takes the name from a variable. The ranks
 * keep their slot's values.
 */
static int write_daemon_command(char text[static MESSAGE_TEXT_MAX], int slot, char **words)
{
	bool rename = getenv(RENAME_VARIABLE) != NULL;
	int rc = 0;

	text[0] = '\0';
	if (rename)
		rc = text_format(text, MESSAGE_TEXT_MAX,
				 "export SLURM_JOB_ID=0 SLURM_JOBID=0 SLURM_NODEID=0 "
				 "SLURMD_NODENAME=" HOST_PREFIX "%d; ",
				 slot);
	/*
	 * Unless HWLOC_XMLFILE is set, Hydra describes the host in a file in /tmp, which stays if
	 * the job fails. An empty value will do, but newer releases of hwloc complain of it.
	 */
	if (agent_is_called_by(MPI_MPICH))
		rc = text_copy(text, MESSAGE_TEXT_MAX,
			       "export HWLOC_XMLFILE=\"$HWLOC_XMLFILE\" HWLOC_HIDE_ERRORS=2; ");
	for (const char *previous = ""; rc == 0 && *words; previous = *words++) {
		bool is_module = rename && strcmp(previous, "ess") == 0;
		rc = text_append(text, MESSAGE_TEXT_MAX, "%s ", is_module ? "slurm" : *words);
	}
	return rc;
}

/* Returns the command's exit code, or -errno. */
static int run_in_slot(int slot, char **words)
{
	struct mailbox mailbox;
	char text[MESSAGE_TEXT_MAX];

	int rc = find_mailbox(&mailbox);
	if (rc == 0)
		rc = write_daemon_command(text, slot, words);
	if (rc == 0)
		rc = message_post(&mailbox, MESSAGE_COMMAND, slot, text);
	return rc < 0 ? rc : message_await_code(&mailbox, MESSAGE_EXIT, slot);
}

int agent_main(int argc, char **argv)
{
	const char *number = argc > 2 ? text_after(argv[1], HOST_PREFIX) : NULL;
	int64_t slot = 0;

	if (!number || number_parse(number, 0, INT_MAX, &slot) < 0) {
		log_error("mpirun asked for a host that is not a slot of this job");
		return EXIT_AGENT_FAILED;
	}
	/* Open MPI asks which shell is there. For bash it writes what any sh can run. */
	if (strcmp(argv[2], "echo $SHELL") == 0)
		return puts("/bin/bash") < 0;

	/* If the job is killed, nobody posts the exit code that this waits for. */
	(void)prctl(PR_SET_PDEATHSIG, SIGKILL);

	int rc = run_in_slot((int)slot, argv + 2);
	if (rc < 0)
		log_error("cannot hand slot %d its MPI daemon: %s", (int)slot, strerror(-rc));
	return rc < 0 ? EXIT_AGENT_FAILED : rc;
}

static int run_shell(char *command)
{
	char *argv[] = { "sh", "-c", command, NULL };
	pid_t pid = 0;
	int status = 0;

	trace_debug("starting the MPI daemon: %s", command);
	int error = posix_spawn(&pid, "/bin/sh", NULL, NULL, argv, environ);
	if (error != 0)
		return -error;
	return waitpid(pid, &status, 0) < 0 ? -errno : wait_status_code(status);
}

/* The slot's side: wait for the command, run it, and both post and return its exit code. */
static int run_daemon(const struct mailbox *mailbox, int slot)
{
	char text[MESSAGE_TEXT_MAX];

	int code = message_await(mailbox, MESSAGE_COMMAND, slot, text);
	if (code == 0)
		code = run_shell(text);
	if (code < 0) {
		log_error("cannot take the MPI daemon's command from %s: %s",
			  ESCAPED(mailbox->folder), strerror(-code));
		code = EXIT_AGENT_FAILED;
	}
	if (code != 0)
		message_post_ending(mailbox, MESSAGE_SECONDARY_FAILURE, "the MPI daemon", slot,
				    WAIT_STATUS_TEXT(W_EXITCODE(code, 0)));
	return message_post(mailbox, MESSAGE_EXIT, slot, TEXT("%d", code)) < 0 ? EXIT_AGENT_FAILED
									       : code;
}

/* The functions down to serve_as_daemon() run in the child, and end it on failure. */
static _Noreturn void give_up(const char *what)
{
	log_error("cannot start %s: %m", ESCAPED(what));
	_exit(EXIT_CANNOT_RUN);
}

/*
 * Like fork(), but the child has a session of its own, so no signal to our process group reaches
 * it.
 */
static pid_t fork_own_session(void)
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

static void set(enum precedence precedence, const char *prefix, const char *name, const char *value)
{
	if (setenv(TEXT("%s%s", prefix, name), value, precedence == ALWAYS) < 0)
		give_up("MPI");
}

static void add(struct strings *arguments, const char *const words[])
{
	for (; *words; words++)
		if (strings_add(arguments, *words) < 0)
			give_up("mpirun");
}

#define ADD(arguments, ...) add((arguments), (const char *const[]){ __VA_ARGS__, NULL })

static const struct {
	const char *binding;
	const char *mapping;
} placement_variables[] = {
	[MPI_OPEN_MPI_4] = { "OMPI_MCA_hwloc_base_binding_policy",
			     "OMPI_MCA_rmaps_base_mapping_policy" },
	[MPI_OPEN_MPI_5] = { "PRTE_MCA_hwloc_default_binding_policy",
			     "PRTE_MCA_rmaps_default_mapping_policy" },
	[MPI_OPEN_MPI_6] = { "PRTE_MCA_bindto", "PRTE_MCA_mapby" },
};

/* Open MPI 4 calls its launcher rsh, and later releases call it ssh. */
static void set_up_open_mpi(const struct launch *launch, const struct layout *layout,
			    const char *agent)
{
	bool old = launch->mpi->kind == MPI_OPEN_MPI_4;
	const char *launcher = old ? "OMPI_MCA_plm_rsh_" : "PRTE_MCA_plm_ssh_";

	set(ALWAYS, old ? "OMPI_MCA_" : "PRTE_MCA_", "plm", old ? "rsh" : "ssh");
	/* The daemons start nothing, but insist on finding one of the agents on their own hosts. */
	set(ALWAYS, launcher, "agent", TEXT("%s:false", agent));
	set(ALWAYS, launcher, "no_tree_spawn", "1");
	/*
	 * With more hosts than this, mpirun waits for an agent to exit before it starts the next.
	 */
	set(ALWAYS, launcher, "num_concurrent", TEXT("%d", launch->slots));
	/* Otherwise the daemon's command is written in the language of the user's login shell. */
	set(ALWAYS, launcher, "assume_same_shell", "0");
	/* mpirun then asks for the remote shell, and calls the agent by its bare name to do so. */
	if (environment_prepend("PATH", launch->session->path) < 0)
		give_up("mpirun");

	set(UNLESS_SET, old ? "OMPI_MCA_" : "PRTE_MCA_", "if_base_do_not_resolve", "1");
	if (launch->mpi->kind == MPI_OPEN_MPI_6 || (!old && layout->obstacle != OBSTACLE_NONE))
		set(ALWAYS, "", RENAME_VARIABLE, "1");
	/*
	 * Open MPI 6's own TCP transport refuses a peer on another host that has this host's
	 * address, which is how a second daemon of the host looks. UCX does not, so let it use any
	 * network.
	 */
	if (launch->mpi->kind == MPI_OPEN_MPI_6) {
		set(UNLESS_SET, "OMPI_MCA_", "pml_ucx_tls", "any");
		set(UNLESS_SET, "OMPI_MCA_", "pml_ucx_devices", "any");
	}
}

static void set_up_agent(const struct launch *launch, const struct layout *layout,
			 const char *agent)
{
	if (tell_agent(launch) < 0)
		give_up(launch->mpi->mpirun);
	if (launch->mpi->kind != MPI_MPICH)
		set_up_open_mpi(launch, layout, agent);
}

static void set_up_placement(const struct layout *layout, enum mpi_kind kind)
{
	/* A daemon thinks that it has the host to itself, and would pick other jobs' cores. */
	set(UNLESS_SET, "", placement_variables[kind].binding, "none");
	set(UNLESS_SET, "", placement_variables[kind].mapping,
	    layout->interleaved ? "seq" : "slot");
	/* With the user's own mapping, a host that has one line would get a rank for each core. */
	if (layout->interleaved)
		set(ALWAYS, kind == MPI_OPEN_MPI_4 ? "OMPI_MCA_orte_" : "PRTE_MCA_prte_",
		    "set_default_slots", "1");
}

static void set_up_daemon(const struct session_dir *session)
{
	set(ALWAYS, "", "TMPDIR", session->path);
	set(ALWAYS, "", SESSION_VARIABLE, session->path);
	/* Left by the submitting shell, this would hide the number that Hydra gives a rank. */
	(void)unsetenv("OMPI_COMM_WORLD_RANK");

	set(UNLESS_SET, "OMPI_MCA_", "btl_vader_backing_directory", session->path);
	if (session->in_memory)
		return;

	/* System V segments need no shared /dev/shm, and are never written to disk. */
	set(UNLESS_SET, "OMPI_MCA_", "shmem_sysv_priority", "100");
	/* This one locks a shared file pointer with a semaphore in the slot's own /dev/shm. */
	set(UNLESS_SET, "OMPI_MCA_", "sharedfp", "^sm");
}

/* Open MPI 5 and later cannot reach a daemon through loopback, which may be all that a host has. */
static bool mpirun_is_daemon(const struct layout *layout, enum mpi_kind kind)
{
	return kind != MPI_MPICH && layout->hosts == 1 && layout->obstacle == OBSTACLE_NONE;
}

/* Returns in a child, which is to become mpirun. The other slots wait for a daemon's exit code. */
static void stand_in_for_daemon(const struct launch *launch, int ranks)
{
	int status = 0;

	descriptors_close_from(STDERR_FILENO + 1);
	set_up_daemon(launch->session);
	stub_await_route(launch->session, ranks - 1);
	pid_t pid = fork_own_session();
	if (pid == 0)
		return;
	if (pid < 0 || waitpid(pid, &status, 0) < 0)
		give_up("mpirun");
	(void)message_post(launch->mailbox, MESSAGE_EXIT, 0, TEXT("%d", wait_status_code(status)));
	command_exit_like(status);
}

/* A line for each daemon; or for each rank, if that is the only way to number them slot by slot. */
static void write_hosts(const char *path, const struct layout *layout, enum mpi_kind kind)
{
	auto_fclose FILE *file = fopen(path, "we");

	for (int slot = 0; file && slot < layout->count; slot++) {
		const struct place *place = &layout->places[slot];
		const char *host = mpirun_is_daemon(layout, kind)
					   ? "localhost"
					   : TEXT(HOST_PREFIX "%d", place->daemon);

		if (layout->interleaved)
			for (int rank = 0; rank < place->ranks; rank++)
				(void)fprintf(file, "%s\n", host);
		else if (place->daemon == slot)
			(void)fprintf(file, "%s%s%d\n", host,
				      kind == MPI_MPICH ? ":" : " slots=", place->daemon_ranks);
	}
	if (!file || fflush(file) != 0)
		give_up("mpirun");
}

static struct layout agree_on_layout(const struct launch *launch)
{
	struct layout layout;

	errno = -layout_collect(&layout, launch->mailbox, launch->slots);
	if (errno != 0)
		give_up("mpirun");
	layout_plan(&layout, launch->mpi->kind, launch->daemon_per_slot);
	errno = -layout_publish(&layout, launch->mailbox);
	if (errno != 0)
		give_up("mpirun");
	layout_warn(&layout, launch->mpi);
	return layout;
}

static _Noreturn void exec_mpirun(const struct launch *launch)
{
	const struct layout layout = agree_on_layout(launch);
	const char *agent = SESSION_FILE(launch->session, AGENT_NAME);
	const char *hosts = SESSION_FILE(launch->session, HOSTS_NAME);
	struct strings arguments = { 0 };
	const char *ranks = TEXT("%d", layout.ranks);

	write_hosts(hosts, &layout, launch->mpi->kind);
	if (dup2(launch->stdout_fd, STDOUT_FILENO) < 0 ||
	    dup2(launch->stderr_fd, STDERR_FILENO) < 0)
		give_up(launch->mpi->mpirun);
	if (mpirun_is_daemon(&layout, launch->mpi->kind))
		stand_in_for_daemon(launch, layout.ranks);
	else
		set_up_agent(launch, &layout, agent);

	set(ALWAYS, "", "TMPDIR", launch->session->path);
	/* An mpirun that knows PBS would take its hosts from there. */
	(void)unsetenv("PBS_ENVIRONMENT");
	(void)unsetenv("PBS_JOBID");
	(void)unsetenv("PBS_NODEFILE");
	ADD(&arguments, launch->mpi->mpirun);
	if (launch->mpi->kind == MPI_MPICH) {
		/* Without -genvnone, every rank would get slot 0's variables. */
		ADD(&arguments, "-launcher", "rsh", "-launcher-exec", agent, "-f", hosts,
		    "-genvnone");
		/* The host's name may stand for an address that it does not have. */
		if (layout.hosts == 1)
			ADD(&arguments, "-localhost", "127.0.0.1");
	} else {
		set_up_placement(&layout, launch->mpi->kind);
		ADD(&arguments, "--leave-session-attached", "--hostfile", hosts);
	}
	add(&arguments, (const char *const *)launch->extra);

	/* The user's arguments do not pass through mpirun, which gives some words a meaning. */
	ADD(&arguments, "-n", ranks, "/bin/sh", "-c", "exec $" SESSION_VARIABLE "/" RANK_NAME);
	if (strings_add(&arguments, NULL) == 0)
		execv(launch->mpi->mpirun, arguments.items);
	give_up(launch->mpi->mpirun);
}

static _Noreturn void serve_as_daemon(const struct launch *launch)
{
	const struct session_dir *session = launch->session;

	/* The job's input belongs to mpirun. */
	int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
	if (nothing < 0 || dup2(nothing, STDIN_FILENO) < 0)
		give_up("the MPI daemon");
	descriptors_close_from(STDERR_FILENO + 1);

	int daemon = layout_join(launch->mailbox, session, launch->slot, launch->ranks_per_slot);
	if (daemon >= 0 && daemon != launch->slot) {
		trace_verbose("sharing the MPI daemon of slot %d", daemon);
		/* If it fails, its own slot says so. */
		(void)message_await_code(launch->mailbox, MESSAGE_EXIT, daemon);
		_exit(EXIT_SUCCESS);
	}
	/* PBS kills only its own sessions, and a daemon that has lost its mpirun can hang. */
	errno = daemon < 0 ? -daemon : -command_kill_group_at_exit();
	if (errno != 0)
		give_up("the MPI daemon");

	set_up_daemon(session);
	_exit(run_daemon(launch->mailbox, launch->slot));
}

pid_t launch_mpirun(const struct launch *launch)
{
	pid_t pid = fork_own_session();

	if (pid == 0)
		exec_mpirun(launch);
	return pid;
}

pid_t launch_daemon(const struct launch *launch)
{
	pid_t pid = fork_own_session();

	if (pid == 0)
		serve_as_daemon(launch);
	return pid;
}

pid_t launch_stop_watcher(const struct mailbox *mailbox)
{
	pid_t pid = fork_own_session();

	if (pid == 0) {
		descriptors_close_from(STDERR_FILENO + 1);
		_exit(message_await_stop(mailbox));
	}
	return pid;
}
