/*
 * What mpirun starts as each rank: a supervisor of the user's program. It keeps the program's exit
 * from mpirun until the slot's wrapper lets it go, since mpirun would kill the ranks still saving.
 *
 * Both are the same executable on the same host, and speak in structures over a socket:
 *
 *	rank:    a rank_report that it has started
 *	wrapper: rank_orders, and RANK_EVICTION_SIGNAL at an eviction
 *	rank:    a rank_report that it has ended
 *	wrapper: closes the socket
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

#include "evict/eviction.h"
#include "evict/mpi/note.h"
#include "evict/mpi/program.h"

/* Not SIGTERM: that is how mpirun ends a job that has failed. */
#define RANK_EVICTION_SIGNAL (SIGRTMAX - 1)

struct rank_orders {
	pid_t wrapper; /* whose command line is the rank's too */
	int slot;
	int restarts;
	mode_t umask;
	int64_t timeout_ms;
	struct notes notes;
	struct program program;
	char tmpdir[PATH_MAX]; /* or empty */
};

struct rank_report {
	int number;
	bool ended;
	int wait_status;
	enum save_result save; /* SAVE_NONE if the job has not been evicted */
};

int rank_main(void);

/*
 * Which note a rank's WAIT_STATUS belongs in. When one rank dies the others follow within
 * milliseconds, so the order in which they are noted cannot tell cause from effect.
 */
enum note_kind rank_ending_kind(int wait_status);

/* Note that rank NUMBER did WHAT, if it is the first of that KIND. */
void rank_note(const struct rank_orders *orders, int number, enum note_kind kind, const char *what);
