/*
 * The ranks of one slot. For each stub that connects, the slot's wrapper forks a supervisor of the
 * user's program. After a checkpoint that holds its exit until the wrapper releases it, because
 * mpirun would otherwise kill the ranks that are still saving. The two talk over a socket:
 *
 *	rank:    a report that it has started
 *	wrapper: a signal, if the job is evicted
 *	rank:    a report that it has ended
 *	wrapper: closes the socket, which releases the rank
 */
#pragma once

#include <poll.h>
#include <stdbool.h>

#include "evict/eviction.h"
#include "evict/mpirun/message.h"
#include "evict/mpirun/session.h"
#include "evict/mpirun/user_files.h"
#include "evict/options.h"

struct rank_inputs {
	const struct evict_options *options;
	const struct executable *executable;
	int slot;
	int restarts;
	int64_t timeout_ms;
	struct mailbox mailbox;
};

struct local_rank {
	int fd; /* -1 once it has been released */
	pid_t pid;
	int number; /* or NO_RANK */
	bool ended;
};

struct local_ranks {
	int listen_fd;
	struct local_rank *items;
	int size;
	int started;
	int ended;
	int failure; /* the first wait status that was neither 0 nor part of a checkpoint */
	enum checkpoint_result result;	  /* the worst so far */
	char evidence[EVICTION_TEXT_MAX]; /* what that rests on, with the application's name */
	bool progressed;
	bool evicted;
	struct rank_inputs inputs; /* the caller fills these in before mpirun starts */
};

/* Listen for SIZE ranks. Returns 0 or -errno. */
int local_ranks_open(struct local_ranks *ranks, const struct session_dir *session, int size);
void local_ranks_close(struct local_ranks *ranks);

/* Fill WATCHED, which has RANKS->size + 1 elements, for poll(). */
void local_ranks_watch(const struct local_ranks *ranks, struct pollfd *watched);

/* Handle what has come, without waiting. A rank that has saved is held; any other is released. */
void local_ranks_serve(struct local_ranks *ranks);

/* Signal the ranks that are running. Later calls do nothing. */
void local_ranks_evict(struct local_ranks *ranks);

/* The worst of their results, or CHECKPOINT_NONE until every rank has ended. */
enum checkpoint_result local_ranks_result(const struct local_ranks *ranks);

/* Release the ranks that are held. */
void local_ranks_release(struct local_ranks *ranks);

/*
 * Which message a rank's WAIT_STATUS belongs in. When one rank dies the others follow within
 * milliseconds, so the order of their messages cannot tell cause from effect.
 */
enum message_kind rank_ending_kind(int wait_status);
