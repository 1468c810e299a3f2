/* Finding out who is on the node. cleanup/rules.c judges what is found. */
#pragma once

#include "cleanup/rules.h"
#include "cleanup/run.h"

enum job_search {
	SEARCH_LOCAL,	   /* the records, and signs of life of the jobs with no live record */
	SEARCH_THOROUGH,   /* and of those that have one */
	SEARCH_CONTROLLER, /* SEARCH_LOCAL, and what the controller says of each job */
};

/* Fill JOBS, which is zeroed or was filled before. Returns 0, or -errno and sets its ERROR. */
int presence_list_jobs(const struct run *run, enum job_search search, struct job_list *jobs);

void job_list_free(struct job_list *jobs);
#define auto_job_list __attribute__((cleanup(job_list_free)))

/* Whether the ledger's file names alone show SUBJECT as PRESENT_RECORDED, and if so WHY. */
bool presence_is_recorded(const struct run *run, struct subject subject, char why[static TEXT_MAX]);

/* Whether the ledger is known to hold every job of this node, given what JOBS shows. */
bool presence_ledger_is_complete(const struct run *run, const struct job_list *jobs);

/*
 * Whether SUBJECT has a job here. The controller is asked only if the ledger may be incomplete. If
 * the answer is ABSENT, JOBS is left holding the evidence.
 */
enum presence presence_find(const struct run *run, struct subject subject, struct job_list *jobs,
			    char why[static TEXT_MAX]);

/* The lock that a Prolog waits for, and the proof, found under it, that a user is absent. */
struct absence {
	const struct run *run;
	const struct job *owner; /* NULL for everybody */
	bool ends_with_any_process;
	int lock;
	struct job_list jobs;
	char why[TEXT_MAX]; /* unless they are absent */
};

void absence_release(struct absence *absence);
#define auto_absence __attribute__((cleanup(absence_release)))
#define ABSENCE_NONE ((struct absence){ .lock = -1 })

/*
 * Take the lock of OWNER's user, or the node's if that is NULL, and find out whether they have a
 * job or other work here. A hook that finds a recorded job does without the lock.
 */
enum presence presence_lock_if_absent(struct absence *absence, const struct run *run,
				      const struct job *owner);

/* Look again for their work outside Slurm: HTCondor's jobs, protected cgroups and logins. */
enum presence presence_outside_slurm(struct absence *absence);

/* Whether they have come back, or that cannot be told. The controller is not asked. */
bool absence_has_ended(struct absence *absence);

/* The job id in the name of a step daemon's socket, NODE_JOB.STEP, or 0. Pure. */
uint32_t stepd_job_id(const char *socket_name);
