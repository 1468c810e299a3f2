#include "evict/scheduler.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "evict/allowance.h"
#include "evict/classad.h"
#include "evict/digest.h"
#include "sys/proc.h"
#include "sys/scope.h"
#include "sys/text.h"
#include "sys/units.h"

enum {
	DIGEST_TEXT_BYTES = sizeof("-ffffffff"),
	GLOBAL_ID_MAX = 512,
};

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && value[0] ? value : NULL;
}

static int64_t number_in(const char *name, int64_t max)
{
	const char *text = variable(name);
	int64_t number;

	return text && number_parse(text, 0, max, &number) == 0 ? number : NOT_GIVEN;
}

void scheduler_name(char *name, size_t size, const char *text)
{
	bool changed = text_copy(name, size - DIGEST_TEXT_BYTES, text) < 0;

	for (char *at = name; *at; at++) {
		if (!isalnum((unsigned char)*at) && !strchr("._-", *at)) {
			*at = '_';
			changed = true;
		}
	}
	if (changed)
		(void)text_append(name, size, "-%08" PRIx32,
				  digest(DIGEST_START, text, strlen(text)));
}

static void name_job(struct scheduler *scheduler, const char *first, const char *second)
{
	char text[2 * GLOBAL_ID_MAX];

	(void)text_format(text, sizeof(text), "%s-%s", first, second);
	scheduler_name(scheduler->job, sizeof(scheduler->job), text);
}

static bool parent_is_stepd(void)
{
	struct proc_status parent;
	auto_close int fd = proc_open(getppid());

	/* With hidepid a process cannot see root's, and it would see a shell of its own user. */
	if (fd < 0 || proc_status_read(fd, &parent) < 0)
		return true;
	return text_after(parent.name, "slurmstepd") != NULL;
}

static void read_slurm(struct scheduler *scheduler)
{
	const char *step = variable("SLURM_STEP_ID");

	scheduler->kind = SCHEDULER_SLURM;
	name_job(scheduler, "slurm", variable("SLURM_JOB_ID"));
	scheduler_name(scheduler->step, sizeof(scheduler->step), step ? step : "batch");
	scheduler->restarts = (int)MAX(number_in("SLURM_RESTART_COUNT", INT_MAX), 0);
	scheduler->allowed_ms = allowance_of_slurm();
	scheduler->start_s = number_in("SLURM_JOB_START_TIME", UINT32_MAX);
	scheduler->end_s = number_in("SLURM_JOB_END_TIME", UINT32_MAX);
	scheduler->under_stepd = parent_is_stepd();
}

/* GlobalJobId is SCHEDD#CLUSTER.PROC#TIME. The nodes of a parallel job may differ in PROC. */
static void name_htcondor_job(struct scheduler *scheduler, const char *job_ad, bool parallel)
{
	char schedd[GLOBAL_ID_MAX];
	char id[GLOBAL_ID_MAX + 2 * UNITS_TEXT_MAX];
	const char *spool = variable("_CONDOR_REMOTE_SPOOL_DIR");
	int64_t cluster;
	int64_t proc = 0;

	if (classad_number(job_ad, "ClusterId", &cluster) < 0) {
		if (spool)
			name_job(scheduler, "condor", basename(spool));
		return;
	}
	if (!parallel)
		(void)classad_number(job_ad, "ProcId", &proc);
	(void)classad_string(job_ad, "GlobalJobId", schedd, sizeof(schedd));
	*strchrnul(schedd, '#') = '\0';
	(void)text_format(id, sizeof(id), "%" PRId64 ".%" PRId64 "%s%s", cluster, proc,
			  schedd[0] ? "-" : "", schedd);
	name_job(scheduler, "condor", id);
}

static bool is_working_folder(const char *path)
{
	auto_free char *here = getcwd(NULL, 0);

	return path && here && strcmp(path, here) == 0;
}

static void read_htcondor(struct scheduler *scheduler)
{
	auto_free char *job_ad = classad_load("_CONDOR_JOB_AD");
	bool parallel = variable("_CONDOR_NPROCS") != NULL;
	int64_t starts;

	scheduler->kind = SCHEDULER_HTCONDOR;
	name_htcondor_job(scheduler, job_ad, parallel);
	/* Of a parallel job's ads, only those with the shadow's count are kept up to date. */
	if (classad_number(job_ad, "NumShadowStarts", &starts) == 0 && starts > 0)
		scheduler->restarts = (int)MIN(starts - 1, INT_MAX);
	else if (!parallel && classad_number(job_ad, "NumJobStarts", &starts) == 0)
		scheduler->restarts = (int)MIN(starts, INT_MAX);
	scheduler->allowed_ms = parallel ? allowance_of_parallel_job() : allowance_of_job(job_ad);
	scheduler->in_a_sandbox = is_working_folder(variable("_CONDOR_SCRATCH_DIR"));
}

static bool take_place(struct scheduler *scheduler, const char *rank, const char *size)
{
	if (number_in(rank, INT_MAX) == NOT_GIVEN || number_in(size, INT_MAX) == NOT_GIVEN)
		return false;
	scheduler->rank = (int)number_in(rank, INT_MAX);
	scheduler->size = (int)number_in(size, INT_MAX);
	return true;
}

/* The innermost launcher counts: mpirun's ranks inherit the variables of its daemons' step. */
static void read_place(struct scheduler *scheduler)
{
	if (take_place(scheduler, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE")) {
		const char *launch = variable("PMIX_NAMESPACE");
		scheduler_name(scheduler->step, sizeof(scheduler->step), launch ? launch : "mpi");
		return;
	}
	if (take_place(scheduler, "PMI_RANK", "PMI_SIZE"))
		return;
	/* A batch script has SLURM_PROCID and SLURM_NTASKS too, and is alone. */
	if (variable("SLURM_STEP_ID") &&
	    (take_place(scheduler, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS") ||
	     take_place(scheduler, "SLURM_PROCID", "SLURM_NTASKS")))
		return;
	(void)take_place(scheduler, "_CONDOR_PROCNO", "_CONDOR_NPROCS");
}

void scheduler_read(struct scheduler *scheduler)
{
	*scheduler = (struct scheduler){ .rank = NOT_GIVEN,
					 .size = NOT_GIVEN,
					 .restarts = NOT_GIVEN,
					 .allowed_ms = NOT_GIVEN,
					 .start_s = NOT_GIVEN,
					 .end_s = NOT_GIVEN };

	/* HTCondor first: its pilots run inside other schedulers' jobs. */
	if (variable("_CONDOR_JOB_AD") || variable("_CONDOR_NPROCS")) {
		read_htcondor(scheduler);
	} else if (variable("SLURM_JOB_ID")) {
		read_slurm(scheduler);
	} else if (variable("PBS_JOBID")) {
		scheduler->kind = SCHEDULER_PBS;
		name_job(scheduler, "pbs", variable("PBS_JOBID"));
		scheduler->allowed_ms = PBS_KILL_DELAY_MS;
	}
	read_place(scheduler);
}
