/* The supervised command: its start, and what makes the supervisor invisible to it. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/signalfd.h>
#include <sys/types.h>

/* How the supervisor found its signals, which is how its children get them. */
struct inheritance {
	sigset_t mask;
	struct sigaction on_child;
};

struct command {
	pid_t pid;
	bool ended;
	bool stopped;
	bool own_group;
	int stop_signal; /* passed on, and not yet followed */
	int tether[2];
};

enum shield {
	SHIELD_NONE,
	SHIELD_TERM,
};

/* Block every signal. Returns a descriptor to read them from, or -errno. */
int inheritance_take(struct inheritance *inheritance);

/* In a child, before exec. */
void inheritance_restore(const struct inheritance *inheritance, enum shield shield);

/*
 * Run PROGRAM, which is looked up in PATH. Until command_release() it is killed if the caller dies.
 * Returns 0, or -errno from fork() or exec(); COMMAND->pid is set in the latter case.
 */
int command_start(struct command *command, const char *program, char *const argv[],
		  const struct inheritance *inheritance, enum shield shield);

/* Pass on a signal that the supervisor got, unless the command has got it too. */
void command_forward(struct command *command, const struct signalfd_siginfo *info);

/* Note a change of its state. When it stops at a signal that was passed on, so does the caller. */
void command_changed(struct command *command, int wait_status);

void command_release(struct command *command);

/* End the caller in the way that WAIT_STATUS says. */
__attribute__((noreturn)) void command_exit_like(int wait_status);
