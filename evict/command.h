/* The supervised command: starting it, and passing signals and its exit status through. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/signalfd.h>
#include <sys/types.h>

/* The signal state that the supervisor was started with, which its children get back. */
struct saved_signals {
	sigset_t mask;
	struct sigaction on_child;
};

struct command {
	pid_t pid;
	bool ended;
	bool stopped;
	bool own_group;
	int stop_signal; /* was passed on; the supervisor stops too once the command has */
	int parent_death_pipe[2];
};

enum term_shield {
	SHIELD_NONE,
	SHIELD_UNTIL_HANDLED, /* start with SIGTERM ignored, which installing a handler undoes */
	SHIELD_TERM,	      /* start with SIGTERM ignored and blocked */
};

/*
 * Block every signal, and save the action for SIGCHLD; the caller sets SAVED->mask. Returns a
 * descriptor to read the signals from, or -errno.
 */
int command_take_signals(struct saved_signals *saved);

/* Undo that in a child, before exec. */
void command_restore_signals(const struct saved_signals *saved, enum term_shield shield);

/*
 * Run PROGRAM, which is looked up in PATH. Until command_release() it is killed if the caller dies.
 * Returns 0, or -errno from fork() or exec(); COMMAND->pid is set in the latter case.
 */
int command_start(struct command *command, const char *program, char *const argv[],
		  const struct saved_signals *saved, enum term_shield shield);

/* Pass on a signal that the supervisor got, unless the command has got it too. */
void command_forward(struct command *command, const struct signalfd_siginfo *info);

/* Record a status from waitpid(). If it stopped at a signal that was passed on, the caller stops.
 */
void command_changed(struct command *command, int wait_status);

void command_release(struct command *command);

/* Exit with the code, or die of the signal, that WAIT_STATUS holds. */
_Noreturn void command_exit_like(int wait_status);

/* Have the process group that the caller leads killed when it ends, in any way. 0 or -errno. */
int command_kill_group_at_exit(void);
