/*
 * Which of the command's processes are asked for a checkpoint: the heuristic of --target auto. It
 * looks for the processes that do the work, and passes over launchers and bystanders.
 */
#pragma once

#include "evict/proctree.h"

enum target_role {
	ROLE_NONE,
	ROLE_SAVER,    /* is asked, and waited for */
	ROLE_RELAYED,  /* gets the signal from a script that traps it */
	ROLE_SCRIPT,   /* a shell above a saver, which must not go on to its next line */
	ROLE_LAUNCHER, /* anything else above a saver; it may pass the exit status on */
};

enum target_kind {
	KIND_PROGRAM,
	KIND_LAUNCHER,	 /* known by its name to do no work of its own */
	KIND_MPIRUN,	 /* a launcher that can pass the signal on to ranks on other hosts */
	KIND_SRUN,	 /* stands for its tasks, which are not our descendants */
	KIND_SUPERVISOR, /* another tidynode-evict, which asks its own descendants */
};

struct target_candidate {
	pid_t pid;
	int parent; /* an index, lower than its own; -1 for a child of the supervisor */
	char program[PROC_NAME_MAX]; /* the executable's name, or that of an interpreter's script */
	enum target_kind kind;
	bool shell;
	bool handles;	 /* it catches, blocks or waits for the signal */
	bool by_runtime; /* as every Go or Node.js program does */
	bool by_custom;	 /* as every server does, to shut down */
	bool background;
	bool copy;	     /* a fork of its parent, or a worker of Python's multiprocessing */
	bool mpi_rank;	     /* it has an MPI rank's environment */
	bool all_ranks_here; /* which says that no rank is on another host */
	bool torch_rank;     /* it has the environment of a rank of PyTorch's DDP */
	bool supervised;     /* a supervisor, or an srun whose tasks each have one */
	ino_t input_pipe;    /* its standard input, if that is a pipe; or 0 */
	int64_t cpu_ms;	     /* its own, without its children's */

	/* The caller may set this. If any process is known, no other program is asked. */
	bool known;

	/* target_choose() sets these. */
	struct target_below {
		bool handler;
		bool handler_in_foreground;
		bool worker; /* a handler that is more than a helper of this process */
		bool peer;   /* another rank of this same program */
		bool mpi_rank;
		bool every_rank; /* each rank of the MPI job is here, or has a supervisor */
		int64_t cpu_ms;
	} below;
	bool below_proxy; /* srun or another supervisor is above it */
	bool below_saver;
	bool runs_mpi_daemons; /* an srun that mpirun has started */
	bool inherits;	       /* it is a copy of a process that handles the signal */
	bool passed_over;      /* it would not be asked, whatever is above or below it */
	enum target_role role;
};

/* Find out what a process is, and how it would take SIGNAL_NUMBER. */
struct target_candidate target_examine(const struct proctree_node *node, int signal_number);

/* Give each candidate its role. Returns the number of savers. Pure. */
size_t target_choose(struct target_candidate *candidates, size_t count);

/* Whether srun and mpirun pass SIGNAL_NUMBER on. Most other signals make them kill their ranks. */
bool target_launchers_forward(int signal_number);
