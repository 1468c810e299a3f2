#include "cleanup/gpu_holders.h"

#include <errno.h>
#include <string.h>

#include "state/ledger.h"
#include "sys/scope.h"
#include "sys/units.h"

#define JOB_VARIABLE "SLURM_JOB_ID="

enum {
	MAX_ENVIRONMENT_BYTES = 16 << 20,
	MAX_ANCESTORS = 64,
};

/* Slurm's numbers for the GPUs of a live job. Without its record, it may have any. */
static uint64_t numbers_of(const struct job_status *status)
{
	struct job job;

	if (status->of_other_slurmd || !status->recorded || ledger_find_live(status->id, &job) < 0)
		return JOB_GPUS_UNKNOWN;
	return job.gpus;
}

int gpu_claims_refresh(struct gpu_claims *claims)
{
	struct job_list *jobs = &claims->jobs;
	uint64_t known = 0;
	bool any_unknown = false;

	claims->left = 0;
	int rc = presence_list_jobs(claims->run, SEARCH_THOROUGH, jobs);
	if (rc == 0 && jobs->unsearched[0])
		rc = presence_list_jobs(claims->run, SEARCH_CONTROLLER, jobs);
	if (rc < 0)
		return -EBUSY;

	for (size_t i = 0; i < jobs->count; i++) {
		const struct job_status *job = &jobs->items[i];
		uint64_t numbers = rules_job_is_live(job) ? numbers_of(job) : 0;

		if (numbers == JOB_GPUS_UNKNOWN)
			any_unknown = true;
		else
			known |= numbers;
	}
	uint64_t own = gpu_numbering_resolve(&claims->numbering, claims->job->gpus);
	uint64_t surely_taken = gpu_numbering_resolve(&claims->numbering, known);

	claims->taken = any_unknown ? claims->numbering.managed : surely_taken;
	claims->left = own & ~claims->taken;
	claims->doubtful |= own & claims->taken & ~surely_taken;
	return 0;
}

/* Whether PROCESS holds a GPU of SET, or else the file SHARED if that is not NULL. */
static bool holds(const struct process *process, const struct gpus *gpus, uint64_t set,
		  const char *shared)
{
	const char *files[GPUS_MAX + 1] = { shared };
	size_t count = shared != NULL;

	for (size_t i = 0; i < gpus->count; i++)
		if ((set & GPU_BIT(i)) && gpus->items[i].file[0])
			files[count++] = gpus->items[i].file;
	return set && process_find_device(process, &(struct strings){ (char **)files, count });
}

static bool holds_one_left(const struct gpu_claims *claims, const struct process *process,
			   uint64_t among)
{
	/* That file does not tell which GPU is meant, so it counts only if all are free. */
	bool any_counts =
		claims->gpus->vendor == GPU_AMD && !claims->taken &&
		(size_t)__builtin_popcountll(claims->numbering.managed) == claims->gpus->count;

	return holds(process, claims->gpus, among & claims->left,
		     any_counts ? AMD_COMPUTE_FILE : NULL);
}

/* Nothing is left over from a job that began before the last boot. */
static bool began_after_job(const struct job *job, const struct process *process)
{
	int64_t job_began_ms = proc_uptime_ms() - (job_next_generation() - job->generation) / 1000;
	struct proc_stat stat;

	return job_began_ms >= 0 && proc_stat_read(process->fd, &stat) == 0 &&
	       !stat.kernel_thread && stat.started_ms >= job_began_ms;
}

static bool is_in_container(const struct process *process)
{
	struct proc_status ancestor = process->status;

	for (int depth = 0; depth < MAX_ANCESTORS && ancestor.parent > 1; depth++) {
		auto_close int proc_fd = proc_open_status(ancestor.parent, &ancestor);
		if (proc_fd < 0 || rules_is_container_shim(&ancestor))
			return proc_fd >= 0;
	}
	return false;
}

/* The job that its environment names, as that of an action's daemon does. Returns 0 or -errno. */
static int find_job_in_environment(const struct process *process, uint32_t *id)
{
	auto_free char *text = NULL;
	ssize_t length = 0;
	int64_t number = 0;

	/* Reading it would wait for the memory of a stuck process. */
	if (process->status.state != 'D')
		length = file_load(process_live_fd(process), "environ", MAX_ENVIRONMENT_BYTES,
				   &text);
	for (ssize_t at = 0; at < length; at += (ssize_t)strlen(text + at) + 1)
		if (text_after(text + at, JOB_VARIABLE))
			(void)number_parse(text + at + strlen(JOB_VARIABLE), 1, JOB_ID_LIMIT,
					   &number);
	*id = (uint32_t)number;
	return length < 0 ? (int)length : 0;
}

static bool may_be_exempt(const struct run *run, uid_t uid)
{
	struct account account;

	exempt_look_up(run, &(struct job){ .uid = uid }, &account);
	return account.exemption != NOT_EXEMPT || exempt_is_subordinate(uid);
}

bool gpu_holders_may_be_left_over(const struct gpu_claims *claims, const struct process *process)
{
	struct cgroup_name name;
	char why[TEXT_MAX];

	if (rules_uid_is_exempt(claims->run->config, process->status.uid, why))
		return process->status.peak_kib > 0 && began_after_job(claims->job, process) &&
		       is_in_container(process);
	return cgroup_path_of_process(process_live_fd(process), &name) < CGROUP_UNKNOWN;
}

int gpu_holders_judge(struct gpu_claims *claims, const struct process *process, uint64_t among)
{
	const struct config *config = claims->run->config;
	struct holder_facts facts = { .status = &process->status };
	int proc_fd = process_live_fd(process);

	if (!holds_one_left(claims, process, among))
		return HOLDER_NONE;

	/* A Prolog writes its record before anything is started for its job. */
	int rc = gpu_claims_refresh(claims);
	if (rc < 0)
		return rc;
	if (!holds_one_left(claims, process, among))
		return HOLDER_NONE;

	int location = cgroup_path_of_process(proc_fd, &facts.cgroup);
	if (location < 0)
		return location;
	int protection = exempt_find_protection(config, proc_fd, &process->status, &claims->condor);
	if (protection < 0)
		return protection;
	rc = find_job_in_environment(process, &facts.started_for);
	if (rc < 0)
		return rc;

	facts.location = (enum cgroup_location)location;
	facts.protection = (enum protection)protection;
	facts.is_exempt = may_be_exempt(claims->run, process->status.uid);
	facts.in_container = is_in_container(process);
	facts.began_after_job = began_after_job(claims->job, process);
	facts.holds_taken_gpu = holds(process, claims->gpus, claims->taken, NULL);
	return (int)rules_judge_gpu_holder(config, &claims->jobs, &facts);
}
