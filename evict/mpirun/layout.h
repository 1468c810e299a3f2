/*
 * Which slots share an MPI daemon, and so talk through shared memory, and which ranks each has.
 *
 * The first slot to report on a host says where its session folder is. Every slot there tries that
 * folder, and posts its place. Slot 0 collects the places, makes the plan, and posts each slot's
 * part of it. Failures are -errno.
 */
#pragma once

#include "evict/mpirun/installation.h"
#include "evict/mpirun/message.h"
#include "evict/mpirun/session.h"

/* What keeps a slot from sharing the daemon of its host. */
enum obstacle {
	OBSTACLE_NONE,
	OBSTACLE_OPTION,     /* --daemon-per-slot */
	OBSTACLE_ORDER,	     /* another host has the slot before it, which matters to MPICH alone */
	OBSTACLE_DEV_SHM,    /* it has its own, which matters to MPICH alone */
	OBSTACLE_FOLDER,     /* it cannot reach the other slots' session folders */
	OBSTACLE_NAMESPACES, /* for pids, IPC, the network or users */
};

struct place {
	int ranks;
	int first_on_host; /* the slot that it has compared itself with */
	enum obstacle obstacle;
	struct session_dir session;

	/* The plan. */
	int daemon;	  /* the slot that runs it, which is the lowest of those that share it */
	int daemon_ranks; /* how many ranks the daemon that runs in this slot has */
	int first_rank;
};

struct layout {
	struct place *places; /* one for each slot; never freed, as its process becomes mpirun */
	int count;

	/* The plan. */
	int hosts;
	int ranks;
	enum obstacle obstacle; /* the last in the enum's order that gives a host two daemons */
	int obstructed_slot;
	bool interleaved; /* some daemon's slots are not in a row */
};

/* These three wait with no deadline, so only a child that is killed with the job may call them. */

/*
 * Post the place of SLOT, and wait for the plan. Returns the slot that runs its daemon. If that is
 * SLOT, the routes of the daemon's stubs have been made.
 */
int layout_join(const struct mailbox *mailbox, const struct session_dir *session, int slot,
		int ranks);
int layout_collect(struct layout *layout, const struct mailbox *mailbox, int slots);
int layout_publish(const struct layout *layout, const struct mailbox *mailbox);

/* Fill in the plan. Pure. */
void layout_plan(struct layout *layout, enum mpi_kind kind, bool daemon_per_slot);

/* If a site's settings make the job slower, say so, and what to change. */
void layout_warn(const struct layout *layout, const struct installation *mpi);

struct rank_range {
	int first;
	int count;
};

/* These two read the posted plan, and give up on a stalled file server after a few seconds. */
int layout_find_ranks(const struct mailbox *mailbox, int slot, struct rank_range *range);
int layout_find_slot(const struct mailbox *mailbox, int slots, int rank);
