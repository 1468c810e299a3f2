/* The ranks of this slot: the wrapper's end of what rank.h describes. */
#pragma once

#include <poll.h>
#include <stdbool.h>

#include "evict/mpi/rank.h"
#include "evict/mpi/scratch.h"

struct crew_entry {
	int fd; /* -1 once it has been let go */
	pid_t pid;
	int number; /* or NO_RANK */
	bool ended;
};

struct crew {
	int listen_fd;
	struct crew_entry *entries;
	int size;
	int started;
	int ended;
	int failure;	       /* the first wait status that was neither 0 nor part of a save */
	enum save_result save; /* the worst */
	bool evicted;
	struct rank_orders orders; /* for the caller to fill in before mpirun starts */
};

/* Expect SIZE ranks. Returns 0 or -errno. */
int crew_open(struct crew *crew, const struct scratch *scratch, int size);
void crew_close(struct crew *crew);

/* Fill WATCHED, of crew->size + 1 elements, for poll(). */
void crew_watch(const struct crew *crew, struct pollfd *watched);

/* Deal with what has come, without waiting. A rank that has saved is held; any other is let go. */
void crew_serve(struct crew *crew);

/* Signal the ranks that are running. Later calls do nothing. */
void crew_evict(struct crew *crew);

/* The worst of the saves; SAVE_NONE until every rank has ended. */
enum save_result crew_save(const struct crew *crew);

/* Let go of the ranks that are held. */
void crew_release(struct crew *crew);
