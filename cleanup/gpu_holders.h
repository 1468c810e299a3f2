/* Who has the GPUs of a job that is over: other jobs, and processes. cleanup/rules.c judges them.
 */
#pragma once

#include "cleanup/exempt.h"
#include "cleanup/presence.h"
#include "gpu/numbering.h"
#include "sys/process.h"

/* Set the first four members and zero the rest. */
struct gpu_claims {
	const struct run *run;
	const struct job *job; /* the one that is over */
	const struct gpus *gpus;
	struct gpu_numbering numbering;

	struct job_list jobs;
	uint64_t taken;	   /* the GPUs that live jobs have, or may have */
	uint64_t left;	   /* the job's GPUs that are not among those */
	uint64_t doubtful; /* its GPUs that a live job only may have had, at any look */
	enum condor_jobs condor;
};

static inline void gpu_claims_free(struct gpu_claims *claims)
{
	job_list_free(&claims->jobs);
}
#define auto_gpu_claims __attribute__((cleanup(gpu_claims_free)))

/* Look at the node's jobs as they are now. Returns 0, or -EBUSY if they cannot be listed. */
int gpu_claims_refresh(struct gpu_claims *claims);

/* A quick test that rules out most processes: those in jobs, and the system's own. */
bool gpu_holders_may_be_left_over(const struct gpu_claims *claims, const struct process *process);

/*
 * What PROCESS is to those GPUs in the set AMONG that are left. Returns an enum gpu_holder or
 * -errno. If it holds one, CLAIMS is refreshed first, so that the job that started it is known.
 */
int gpu_holders_judge(struct gpu_claims *claims, const struct process *process, uint64_t among);
