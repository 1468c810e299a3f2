#include "evict/target.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include "evict/scheduler.h"
#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"

enum {
	MASK_TIMEOUT_MS = 10,
	START_TIMEOUT_MS = 1000,
	/* A shell's child needs less CPU time than this to reset the shell's traps. */
	START_CPU_MS = 20,
	SYSCALL_TEXT_MAX = 256,
	/* A launcher seldom needs more CPU time than this to start. */
	LAUNCHER_CPU_MS = 1000,
};

struct process_state {
	bool copy;
	char path[PATH_MAX];
	const char *name; /* the end of the path */
	struct proc_status status;
};

static const char *const shells[] = { "sh",  "bash", "dash", "ash",	"ksh",	"ksh93", "mksh",
				      "zsh", "csh",  "tcsh", "bsd-csh", "fish", NULL };

/* These programs catch SIGUSR1 for a purpose of their own, and neither save nor pass it on. */
static const char *const non_savers[] = { "dd", "make", "gmake", "xargs", NULL };

/*
 * Other launchers are known by what runs below them. A name is needed only while that has no
 * handler yet, or runs on another host.
 */
static const char *const launchers[] = { "timeout",	    "torchrun", "torch.distributed.run",
					 "micromamba",	    "orted",	"prted",
					 "hydra_pmi_proxy", NULL };
static const char *const mpiruns[] = { "mpirun", "mpiexec", "mpiexec.hydra", "orterun", "prterun",
				       "prte",	 NULL };

static bool has(uint64_t mask, int signal_number)
{
	return mask >> (signal_number - 1) & 1;
}

static bool is_listed(const char *name, const char *const *list)
{
	while (*list && strcmp(*list, name) != 0)
		list++;
	return *list != NULL;
}

/* This is the executable's name. The process's name would be the script's, not the shell's. */
static const char *program_name(int proc_fd, char path[static PATH_MAX])
{
	ssize_t length = readlinkat(proc_fd, "exe", path, PATH_MAX - 1);

	path[length < 0 ? 0 : length] = '\0';
	char *name = basename(path);
	*strchrnul(name, ' ') = '\0'; /* " (deleted)" */
	return name;
}

/* While a thread is in sigwait(), the kernel shows the signals that it waits for as not blocked. */
static bool waits_for(int proc_fd, int signal_number)
{
	char text[SYSCALL_TEXT_MAX];
	char *argument;
	uint64_t set = 0;

	if (file_read(proc_fd, "syscall", text, sizeof(text)) < 0 ||
	    strtol(text, &argument, 10) != SYS_rt_sigtimedwait)
		return false;

	auto_close int memory = openat(proc_fd, "mem", O_RDONLY | O_CLOEXEC);
	off_t address = (off_t)strtoull(argument, NULL, 16);
	return pread(memory, &set, sizeof(set), address) == sizeof(set) && has(set, signal_number);
}

/* Programs block everything for a moment when they start a thread or a child. */
static bool keeps_blocked(int proc_fd, struct proc_status status, int signal_number)
{
	struct deadline deadline = deadline_in(MASK_TIMEOUT_MS);
	int64_t pause_us = 0;

	while (has(status.blocked, SIGSEGV) && deadline_pause(deadline, &pause_us))
		if (proc_status_read(proc_fd, &status) < 0)
			return false;
	/*
	 * Only the C library can block its own internal signals, and it is about to restore the
	 * mask.
	 */
	if (has(status.blocked, SIGSEGV) && has(status.blocked, SIGRTMIN - 1))
		return false;
	return has(status.blocked, signal_number);
}

/*
 * A shell's child starts with the shell's traps. And in exec() the old program's handlers outlast
 * its name, while the new one has no arguments yet.
 */
static bool may_be_starting(int proc_fd, pid_t pid, const struct process_state *state)
{
	char byte[1];

	return (state->copy && is_listed(state->name, shells) &&
		pid_own_cpu_ms(pid) < START_CPU_MS) ||
	       file_read(proc_fd, "cmdline", byte, sizeof(byte)) == 0;
}

/*
 * Wait while the process has a handler that it may be about to lose. Its status is read last, so
 * that a program is not credited with a handler of the one before it.
 */
static int read_settled_state(int proc_fd, pid_t pid, int signal_number,
			      struct process_state *state)
{
	struct deadline deadline = deadline_in(START_TIMEOUT_MS);
	int64_t pause_us = 0;

	for (;;) {
		state->copy = pid_has_not_executed(pid);
		state->name = program_name(proc_fd, state->path);
		bool starting = may_be_starting(proc_fd, pid, state);

		int rc = proc_status_read(proc_fd, &state->status);
		if (rc < 0 || !starting || !has(state->status.caught, signal_number) ||
		    !strchr("RD", state->status.state) || !deadline_pause(deadline, &pause_us))
			return rc;
	}
}

static bool handles(int proc_fd, const struct proc_status *status, bool shell, int signal_number)
{
	bool catches = has(status->caught, signal_number);

	/* With an EXIT trap bash catches every fatal signal, only to run that trap and die. */
	if (shell)
		return catches && !has(status->caught, SIGSEGV);
	return catches || keeps_blocked(proc_fd, *status, signal_number) ||
	       waits_for(proc_fd, signal_number);
}

/*
 * A shell starts a background command with SIGQUIT ignored. That tells nothing if the supervisor
 * itself was started with it ignored.
 */
static bool is_in_background(const struct proc_status *status)
{
	struct sigaction ours;

	return has(status->ignored, SIGQUIT) && sigaction(SIGQUIT, NULL, &ours) == 0 &&
	       ours.sa_handler != SIG_IGN;
}

bool target_launchers_forward(int signal_number)
{
	return signal_number == SIGUSR1 || signal_number == SIGUSR2;
}

/* For Python and Node.js, the name of the script or module says more than the executable's. */
static const char *script_name(const char *executable, const struct strings *arguments)
{
	if (!text_after(executable, "python") && !text_after(executable, "node"))
		return executable;
	for (size_t i = 1; i < arguments->count && strcmp(arguments->items[i], "-c") != 0; i++)
		if (arguments->items[i][0] != '-')
			return basename(arguments->items[i]);
	return executable;
}

static bool has_argument(const struct strings *arguments, const char *part)
{
	for (size_t i = 1; i < arguments->count; i++)
		if (strstr(arguments->items[i], part))
			return true;
	return false;
}

static enum target_kind kind_of(const char *program, int signal_number)
{
	if (strcmp(program, "tidynode-evict") == 0)
		return KIND_SUPERVISOR;
	if (strcmp(program, "srun") == 0)
		return KIND_SRUN;
	if (is_listed(program, mpiruns))
		return target_launchers_forward(signal_number) ? KIND_MPIRUN : KIND_LAUNCHER;
	return is_listed(program, launchers) ? KIND_LAUNCHER : KIND_PROGRAM;
}

static void examine_arguments(struct target_candidate *candidate, const char *executable,
			      int signal_number)
{
	auto_strings struct strings arguments = { 0 };

	pid_read_words(candidate->pid, "cmdline", &arguments);
	(void)text_copy(candidate->program, sizeof(candidate->program),
			script_name(executable, &arguments));
	candidate->kind = kind_of(candidate->program, signal_number);
	candidate->copy |= has_argument(&arguments, "from multiprocessing.");
	candidate->supervised =
		candidate->kind == KIND_SUPERVISOR ||
		(candidate->kind == KIND_SRUN &&
		 (scheduler_supervises_steps() || has_argument(&arguments, "tidynode-evict")));
}

static const char *value_of(const struct strings *environment, const char *prefix)
{
	for (size_t i = 0; i < environment->count; i++)
		if (text_after(environment->items[i], prefix))
			return environment->items[i] + strlen(prefix);
	return NULL;
}

static void examine_environment(struct target_candidate *candidate)
{
	auto_strings struct strings environment = { 0 };

	pid_read_words(candidate->pid, "environ", &environment);
	const char *ranks = value_of(&environment, "OMPI_COMM_WORLD_SIZE=");
	const char *here = value_of(&environment, "OMPI_COMM_WORLD_LOCAL_SIZE=");
	if (!ranks) {
		ranks = value_of(&environment, "PMI_SIZE=");
		here = value_of(&environment, "MPI_LOCALNRANKS=");
	}
	candidate->mpi_rank = ranks != NULL;
	candidate->all_ranks_here = ranks && here && strcmp(ranks, here) == 0;
	candidate->torch_rank = value_of(&environment, "LOCAL_RANK=") != NULL;
}

/* A stat() could hang on a file's dead server, so only the link's text is read. */
static ino_t input_pipe_of(int proc_fd)
{
	char link[64] = "";

	(void)!readlinkat(proc_fd, "fd/0", link, sizeof(link) - 1);
	return strtoull(text_after(link, "pipe:[") ?: "", NULL, 10);
}

struct target_candidate target_examine(const struct proctree_node *node, int signal_number)
{
	struct target_candidate candidate = { .pid = node->status.pid, .parent = node->parent };
	struct process_state state;
	const struct proc_status *status = &state.status;

	auto_close int fd = proc_open(candidate.pid);
	if (fd < 0 || read_settled_state(fd, candidate.pid, signal_number, &state) < 0 ||
	    proc_is_dead(status))
		return candidate;

	const char *name = state.name;
	candidate.copy = state.copy;
	examine_arguments(&candidate, name, signal_number);
	examine_environment(&candidate);
	candidate.shell = is_listed(name, shells);
	/* bash ignores SIGQUIT for itself. */
	candidate.background = !candidate.shell && is_in_background(status);
	candidate.input_pipe = input_pipe_of(fd);
	candidate.cpu_ms = pid_own_cpu_ms(candidate.pid);
	candidate.handles = !(signal_number == SIGUSR1 && is_listed(name, non_savers)) &&
			    handles(fd, status, candidate.shell, signal_number);
	/* Go's runtime catches nearly every signal, and nobody else has a use for these two. */
	candidate.by_runtime = (has(status->caught, SIGURG) && has(status->caught, SIGSTKFLT)) ||
			       strcmp(name, "node") == 0 || strcmp(name, "nodejs") == 0;
	candidate.by_custom =
		signal_number == SIGTERM || signal_number == SIGINT || signal_number == SIGHUP;
	/* scancel can send the tasks a signal that srun itself does not take. */
	candidate.handles |=
		candidate.kind == KIND_SRUN && !target_launchers_forward(signal_number);
	return candidate;
}

/* The rest is pure. */

static const struct target_candidate *parent_of(const struct target_candidate *candidates, size_t i)
{
	static const struct target_candidate supervisor = { 0 };

	return candidates[i].parent < 0 ? &supervisor : &candidates[candidates[i].parent];
}

static bool stands_for_others(const struct target_candidate *candidate)
{
	return candidate->kind == KIND_SRUN || candidate->kind == KIND_SUPERVISOR;
}

/* Lightning's DDP makes rank 0 the parent of the other ranks. */
static bool is_peer(const struct target_candidate *child, const struct target_candidate *parent)
{
	return child->torch_rank && !child->shell && strcmp(child->program, parent->program) == 0;
}

/*
 * Go and Node.js undo the shell's mark on a background command. But a command is also in the
 * background if its shell has since started another, or if it is an orphan. Children are listed
 * together, oldest first.
 */
static void find_background(struct target_candidate *candidates, size_t count)
{
	bool followed = false;

	for (size_t i = count; i-- > 0;) {
		struct target_candidate *candidate = &candidates[i];
		const struct target_candidate *parent = parent_of(candidates, i);
		bool in_pipeline =
			candidate->input_pipe && candidate->input_pipe != parent->input_pipe;

		followed &= i + 1 < count && candidates[i + 1].parent == candidate->parent;
		candidate->background |= candidate->parent < 0 ? i > 0 : parent->shell && followed;
		followed |= !in_pipeline;
	}
}

static void pass_over(struct target_candidate *candidates, size_t count)
{
	bool any_known = false;

	for (size_t i = 0; i < count; i++)
		any_known |= candidates[i].known;
	for (size_t i = 0; i < count; i++) {
		struct target_candidate *candidate = &candidates[i];
		const struct target_candidate *parent = parent_of(candidates, i);

		candidate->below_proxy = parent->below_proxy || stands_for_others(parent);
		/* A copy has its handler from the program that made it, and that one saves. */
		candidate->inherits = candidate->copy && !candidate->shell &&
				      (parent->handles || parent->inherits);
		candidate->passed_over =
			!candidate->handles || candidate->below_proxy || candidate->inherits ||
			candidate->kind == KIND_LAUNCHER ||
			(any_known && !candidate->known && candidate->kind == KIND_PROGRAM);
	}
}

/* Whether CHILD, or what runs below it, may be what PARENT was started for. */
static bool leads_to_worker(const struct target_candidate *child,
			    const struct target_candidate *parent)
{
	/* Only a shell starts commands in the background, so this one was there before an exec. */
	if (!parent->shell && child->background && !parent->background)
		return false;
	return child->below.worker ||
	       (!child->passed_over && !child->shell && (!child->by_runtime || parent->by_runtime));
}

static void sum_up_below(struct target_candidate *candidates, size_t count)
{
	for (size_t i = count; i-- > 0;) {
		const struct target_candidate *child = &candidates[i];
		if (child->parent < 0)
			continue;

		struct target_candidate *parent = &candidates[child->parent];
		struct target_below *below = &parent->below;
		below->mpi_rank |= child->mpi_rank || child->below.mpi_rank;
		below->every_rank |= child->all_ranks_here || child->below.every_rank ||
				     (child->kind == KIND_SRUN && child->supervised);
		if (child->passed_over && !child->below.handler)
			continue;
		below->handler = true;
		below->handler_in_foreground |= !child->background;
		below->worker |= leads_to_worker(child, parent);
		below->peer |= is_peer(child, parent);
		below->cpu_ms += child->cpu_ms + child->below.cpu_ms;
	}
}

/* Whether a process that handles the signal only does so to pass it on, or to end its children. */
static bool is_launcher(const struct target_candidate *candidate)
{
	const struct target_below *below = &candidate->below;

	if (stands_for_others(candidate) || below->peer)
		return false;
	/* A shell runs no trap until its foreground command has ended. */
	if (candidate->shell)
		return below->handler_in_foreground;
	/* Nobody but mpirun can reach ranks that it has started by ssh. */
	if (candidate->kind == KIND_MPIRUN)
		return below->every_rank;
	if (candidate->known)
		return false;
	if (below->mpi_rank && !candidate->mpi_rank)
		return true;
	/* A program that has done most of the work itself has helpers below it, not workers. */
	return below->worker && candidate->cpu_ms < LAUNCHER_CPU_MS + 2 * below->cpu_ms;
}

static enum target_role role_of(const struct target_candidate *candidate,
				const struct target_candidate *parent)
{
	if (candidate->passed_over)
		return ROLE_NONE;
	if (!candidate->below_saver)
		return is_launcher(candidate) ? ROLE_NONE : ROLE_SAVER;
	if (parent->role != ROLE_SAVER)
		return ROLE_NONE;
	if (parent->shell)
		return candidate->by_runtime ? ROLE_NONE : ROLE_RELAYED;
	return is_peer(candidate, parent) || (candidate->known && parent->known) ? ROLE_SAVER
										 : ROLE_NONE;
}

enum evidence {
	EVIDENCE_NONE,
	EVIDENCE_WEAK,
	EVIDENCE_STRONG,
};

/* How well it shows that a process is the application, and no server, that it takes the signal. */
static enum evidence evidence_of(const struct target_candidate *candidate)
{
	if (candidate->known || candidate->kind != KIND_PROGRAM)
		return EVIDENCE_STRONG;
	if (candidate->by_runtime)
		return candidate->background ? EVIDENCE_NONE : EVIDENCE_WEAK;
	return candidate->background && candidate->by_custom ? EVIDENCE_WEAK : EVIDENCE_STRONG;
}

static bool is_saver_with(const struct target_candidate *candidate, enum evidence evidence)
{
	return candidate->role == ROLE_SAVER && evidence_of(candidate) == evidence;
}

/* Keep the savers with the best evidence, and the others that run the same program as one. */
static void drop_bystanders(struct target_candidate *candidates, size_t count)
{
	enum evidence best = EVIDENCE_WEAK;

	for (size_t i = 0; i < count; i++)
		if (is_saver_with(&candidates[i], EVIDENCE_STRONG))
			best = EVIDENCE_STRONG;
	for (size_t i = 0; i < count; i++) {
		struct target_candidate *candidate = &candidates[i];
		bool kept = candidate->role != ROLE_SAVER || evidence_of(candidate) == best;

		for (size_t other = 0; !kept && other < count; other++)
			kept = is_saver_with(&candidates[other], best) &&
			       strcmp(candidates[other].program, candidate->program) == 0;
		if (!kept)
			candidate->role = ROLE_NONE;
	}
}

size_t target_choose(struct target_candidate *candidates, size_t count)
{
	size_t savers = 0;

	find_background(candidates, count);
	pass_over(candidates, count);
	sum_up_below(candidates, count);
	for (size_t i = 0; i < count; i++) {
		struct target_candidate *candidate = &candidates[i];
		const struct target_candidate *parent = parent_of(candidates, i);

		candidate->background |= parent->background;
		candidate->below_saver = parent->below_saver || parent->role == ROLE_SAVER;
		candidate->runs_mpi_daemons =
			candidate->kind == KIND_SRUN && is_listed(parent->program, mpiruns);
		candidate->role = role_of(candidate, parent);
	}
	drop_bystanders(candidates, count);
	for (size_t i = count; i-- > 0;) {
		const struct target_candidate *child = &candidates[i];
		struct target_candidate *parent =
			child->parent < 0 ? NULL : &candidates[child->parent];

		savers += child->role == ROLE_SAVER;
		if (parent && child->role != ROLE_NONE && parent->role == ROLE_NONE)
			parent->role = parent->shell ? ROLE_SCRIPT : ROLE_LAUNCHER;
	}
	return savers;
}
