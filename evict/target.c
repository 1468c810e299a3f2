#include "evict/target.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include "sys/file.h"
#include "sys/scope.h"

enum {
	MASK_TIMEOUT_MS = 10,
	SYSCALL_TEXT_MAX = 256,
};

static const char *const shells[] = { "sh",  "bash", "dash", "ash",	"ksh",	"ksh93", "mksh",
				      "zsh", "csh",  "tcsh", "bsd-csh", "fish", NULL };

/* These programs catch SIGUSR1 for a purpose of their own, and neither save nor pass it on. */
static const char *const non_savers[] = { "dd", "make", "gmake", "xargs", NULL };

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

struct target_candidate target_examine(const struct proctree_node *node, int signal_number)
{
	const struct proc_status *status = &node->status;
	struct target_candidate candidate = { .pid = status->pid, .parent = node->parent };
	auto_close int fd = proc_open(status->pid);
	if (fd < 0 || proc_is_dead(status))
		return candidate;

	char path[PATH_MAX];
	const char *name = program_name(fd, path);
	candidate.shell = is_listed(name, shells);
	candidate.srun = strcmp(name, "srun") == 0;
	/* bash ignores SIGQUIT for itself. */
	candidate.background = !candidate.shell && is_in_background(status);
	candidate.handles = !(signal_number == SIGUSR1 && is_listed(name, non_savers)) &&
			    handles(fd, status, candidate.shell, signal_number);
	return candidate;
}

static void find_handlers_below(struct target_candidate *candidates, size_t count)
{
	for (size_t i = count; i-- > 0;) {
		const struct target_candidate *child = &candidates[i];
		if (child->parent < 0 || !(child->handles || child->handler_below))
			continue;
		candidates[child->parent].handler_below = true;
		candidates[child->parent].handler_in_foreground |= !child->background;
	}
}

static enum target_role role_of(const struct target_candidate *candidate,
				const struct target_candidate *parent)
{
	if (candidate->below_saver)
		return candidate->handles && parent->role == ROLE_SAVER && parent->shell
			       ? ROLE_RELAYED
			       : ROLE_NONE;
	/* A shell runs no trap until its foreground command has ended. */
	if (candidate->handles && !(candidate->shell && candidate->handler_in_foreground))
		return ROLE_SAVER;
	if (!candidate->handler_below)
		return ROLE_NONE;
	return candidate->shell ? ROLE_SCRIPT : ROLE_LAUNCHER;
}

size_t target_choose(struct target_candidate *candidates, size_t count)
{
	static const struct target_candidate supervisor = { 0 };
	size_t savers = 0;

	find_handlers_below(candidates, count);
	for (size_t i = 0; i < count; i++) {
		struct target_candidate *candidate = &candidates[i];
		const struct target_candidate *parent =
			candidate->parent < 0 ? &supervisor : &candidates[candidate->parent];
		candidate->below_saver = parent->below_saver || parent->role == ROLE_SAVER;
		candidate->role = role_of(candidate, parent);
		savers += candidate->role == ROLE_SAVER;
	}
	return savers;
}
