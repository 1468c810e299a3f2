/*
 * Work that may hang or crash, done in a child that can be killed or left behind. A child leads its
 * own process group, dies with its parent, and has /dev/null for its standard streams: one that is
 * stuck on a dead mount must not hold the pipe on which slurmd waits.
 */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "sys/deadline.h"
#include "sys/proc.h"
#include "sys/text.h"

/* Returns 0 or -errno. More than that comes back through shared_alloc(). */
typedef int child_function(void *data);

struct child {
	pid_t pid;   /* 0 once it has been reaped or left behind */
	int exit_fd; /* readable once it has exited; -1 before Linux 5.3 */
};

/*
 * Returns the child's pid in the parent, 0 in the child, or -errno. The child must end with
 * child_exit(), whose RC is 0 or -errno.
 */
pid_t child_fork(struct child *child);
_Noreturn void child_exit(int rc);

/* child_fork(), with RUN as all that the child does. Returns 0 or -errno. */
int child_start(struct child *child, child_function *run, void *data);

/*
 * Wait for CHILD and reap it, with whatever it left in its group killed. Returns what its function
 * returned, or -ECHILD if it crashed or called exit(). If CHILD->pid is still set afterwards,
 * DEADLINE passed first and the result is -ETIMEDOUT.
 */
int child_wait(struct child *child, struct deadline deadline);

/* Kill CHILD's group, if it still runs. Returns 0, or -EBUSY if it is stuck and was left behind. */
int child_kill(struct child *child);

/* Start, wait, and kill at DEADLINE. */
int child_call(child_function *run, void *data, struct deadline deadline);

/*
 * Run the program ARGV[0], a full path, without a shell. The start of what it prints on both
 * streams lands in OUTPUT. Returns its wait status, -ETIMEDOUT after killing it, or -errno. One
 * that cannot be started prints why and exits with 126 or 127.
 */
int child_run_program(char *const argv[], char *const envp[], struct deadline deadline,
		      char *output, size_t output_size);

/* What a program had left running in its process group when it exited. All of that is killed. */
struct child_leftovers {
	unsigned int count;
	char name[PROC_NAME_MAX]; /* of the first */
};

/* Where the start of a program's output lands, with a NUL after it. */
struct child_output {
	char *text;
	size_t size;
	size_t length;	     /* of all that was printed, which may be more than fits */
	bool without_stderr; /* that goes to /dev/null */
	struct child_leftovers *leftovers; /* starts zeroed; NULL if they need not be counted */
};

/* child_run_program(), with more said about its output. */
int child_run_capturing(char *const argv[], char *const envp[], struct deadline deadline,
			struct child_output *output);

/*
 * Append to TEXT how a program with STATUS and OUTPUT from that has failed, as in "exited with 1:"
 * and its first line. OUTPUT is cut to that line.
 */
void child_describe_failure(char text[static TEXT_MAX], int status, int64_t timeout_ms,
			    char *output);

/*
 * Start a process that outlives the caller: in its own session, in /, with no inherited descriptor.
 * It calls LEAVE, which the caller waits for until DEADLINE. Returns 0 in that process, which must
 * end with _exit(), and its pid or -errno in the caller.
 */
pid_t child_detach(void (*leave)(void), struct deadline deadline);

/* Zeroed memory that children started later share with their parent. NULL on failure. */
void *shared_alloc(size_t size);
void shared_free(void *memory, size_t size);
