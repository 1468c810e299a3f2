/*
 * Calls to Slurm's controller. libslurm can block for a minute or exit, so each runs in a child. A
 * lock allows one call at a time on a node. Each returns 0, or -errno with the cause in ERROR.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "slurm/cpus.h"
#include "slurm/node.h"
#include "sys/deadline.h"

struct controller {
	const struct node *node;
	int64_t timeout_ms;	  /* for one call, and again for the lock before it */
	struct deadline deadline; /* for all calls together */
	char error[256];	  /* "the controller did not answer within 5s" */
};

struct controller_state {
	bool drained; /* or draining */
	bool failed;  /* or failing */
	bool down;
	bool rebooting;	    /* requested or issued */
	bool powering_down; /* asked for, under way or done */
	bool invalid;	    /* Slurm has refused its registration, as for too little memory */
	char *reason;	    /* never NULL; some releases keep it after a resume */
	int64_t reason_time_s;
	struct node_cpus cpus;
};

#define auto_controller_state __attribute__((cleanup(controller_state_free)))

int controller_read_state(struct controller *controller, struct controller_state *state);
void controller_state_free(struct controller_state *state);

enum controller_change {
	CONTROLLER_SET_REASON,
	CONTROLLER_DRAIN, /* clears FAIL */
	CONTROLLER_FAIL,  /* clears DRAIN */
	CONTROLLER_UNDRAIN,
};

/* REASON may be NULL. A change that timed out may still be made later. */
int controller_update(struct controller *controller, enum controller_change change,
		      const char *reason);

/* What a job has asked for. */
struct controller_request {
	int64_t tmp_bytes;	   /* or 0 */
	unsigned threads_per_core; /* more than any node has, if it has not said */
};

int controller_read_request(struct controller *controller, uint32_t job_id,
			    struct controller_request *request);

struct controller_job {
	uint32_t id;
	uid_t uid;
	bool live; /* running or suspended; otherwise it is only completing */
};

struct controller_jobs {
	struct controller_job *items;
	size_t count;
	bool prolog_at_alloc; /* the controller's PrologFlags has Alloc */
};

#define auto_controller_jobs __attribute__((cleanup(controller_jobs_free)))

/* The jobs on this node, of hidden partitions too. A node that Slurm does not know is an error. */
int controller_list_jobs(struct controller *controller, struct controller_jobs *jobs);
void controller_jobs_free(struct controller_jobs *jobs);
