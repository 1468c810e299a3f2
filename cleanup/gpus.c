#include "cleanup/gpus.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>

#include "cleanup/destroy.h"
#include "cleanup/worker.h"
#include "config/schema.h"
#include "gpu/driver.h"
#include "state/lock.h"
#include "sys/child.h"
#include "sys/scope.h"
#include "sys/units.h"

#define LOCK_DRIVER(job) TEXT("gpus.%" PRIu32, (job)->id)

enum {
	RELEASE_WAIT_MS = 10000, /* the driver frees a process's memory after that has ended */
	RELEASE_PAUSE_MS = 100,
	MIG_ALLOWANCE_BYTES = 1 << 30, /* each instance uses tens of MiB even when it is idle */
};

struct gpu_cleanup {
	struct sweep *sweep;
	const struct config_check *section;
	const struct gpu_settings *settings;
	struct gpus *gpus; /* in shared memory */
	struct gpu_claims *claims;
	uint64_t in_use; /* those of the job's GPUs on which other work runs */
};

static bool is_our_section(const struct config_check *check)
{
	return !check->head.elsewhere && strcmp(check->head.section->name, GPU_SECTION) == 0;
}

const struct config_check *gpus_find_section(const struct config *config)
{
	const struct config_check *found = NULL;

	for (size_t i = 0; i < config->check_count; i++) {
		const struct config_check *check = &config->checks[i];

		if (is_our_section(check) && (!found || found->on_failure == CONFIG_FAILURE_WARN ||
					      check->on_failure == CONFIG_FAILURE_DRAIN))
			found = check;
	}
	return found;
}

/* The enum gpu_setting bits that any of this node's sections wants restored. */
static unsigned settings_to_restore(const struct config *config)
{
	unsigned bits = 0;

	for (size_t i = 0; i < config->check_count; i++)
		if (is_our_section(&config->checks[i]))
			bits |= ((const struct gpu_settings *)config->checks[i].settings)->reset;
	return bits;
}

/* With RunInJob a hook, and what it starts, is in the job's cgroup and sees only the job's GPUs. */
void gpus_leave_job(const struct run *run)
{
	if (run && slurmconf_has_flag(&run->settings->slurmconf, "PrologFlags", "RunInJob"))
		worker_leave_cgroups();
}

static int fail(const struct gpu_cleanup *cleanup, const char *cause)
{
	(void)text_copy(cleanup->sweep->tally->cause, TEXT_MAX, cause);
	return -EIO;
}

/* The driver is called in a child. While one is stuck it keeps its lock, and no other is started.
 */
static int call_driver(struct gpu_cleanup *cleanup, int (*work)(struct gpu_cleanup *cleanup))
{
	const char *lock = LOCK_DRIVER(cleanup->claims->job);
	char text[TEXT_MAX];
	struct child child;

	if (lock_is_held(lock))
		return fail(cleanup, "the GPU driver does not answer: reboot the node");

	int rc = child_fork(&child);
	if (rc == 0) {
		(void)lock_take(lock, LOCK_EXCLUSIVE, deadline_in(0));
		gpus_leave_job(cleanup->claims->run);
		rc = work(cleanup);
		lock_remove(lock);
		child_exit(rc);
	}
	if (rc > 0)
		rc = child_wait(&child, deadline_in(cleanup->section->timeout_ms));
	(void)child_kill(&child);
	return rc < 0 && rc != -EBUSY ? fail(cleanup, gpus_explain(cleanup->gpus, rc, text)) : rc;
}

static int read_gpus(struct gpu_cleanup *cleanup)
{
	return gpus_read(cleanup->gpus, cleanup->settings->vendor, "", GPU_MEMORY);
}

/* Starting NVML can take seconds, so the jobs are looked at again after that, for each GPU. */
static int restore_defaults(struct gpu_cleanup *cleanup)
{
	int rc = read_gpus(cleanup);

	for (size_t i = 0; rc == 0 && i < cleanup->gpus->count; i++) {
		if (!(cleanup->claims->left & ~cleanup->in_use & GPU_BIT(i)) ||
		    cleanup->gpus->items[i].error[0])
			continue;
		rc = gpu_claims_refresh(cleanup->claims);
		if (cleanup->claims->left & GPU_BIT(i))
			rc = destroy_gpu_settings(
				cleanup->sweep->mode, cleanup->gpus, i,
				settings_to_restore(cleanup->claims->run->config));
	}
	/* The parent does not see what this child has learned. */
	return rc == 0 && cleanup->claims->doubtful ? -EBUSY : rc;
}

/* The holder that matters most, as enum gpu_holder orders them. */
struct holder {
	enum gpu_holder kind;
	char name[TEXT_MAX]; /* "pid 4411 (python) of uid 0" */
};

enum holder_search {
	LEFTOVERS,
	ALL_HOLDERS,
};

static int find_holder(struct gpu_claims *claims, enum holder_search search, uint64_t among,
		       struct holder *holder)
{
	auto_pids struct pids pids = { 0 };
	int rc = proc_list(&pids);

	*holder = (struct holder){ HOLDER_NONE, "" };
	for (size_t i = 0; rc == 0 && i < pids.count; i++) {
		auto_process struct process process = PROCESS_CLOSED(pids.items[i]);
		if (process_open(&process) < 0 ||
		    (search == LEFTOVERS && !gpu_holders_may_be_left_over(claims, &process)))
			continue;

		int kind = gpu_holders_judge(claims, &process, among);
		if (kind < 0 && kind != -ESRCH)
			rc = kind;
		if (kind <= (int)holder->kind)
			continue;
		holder->kind = (enum gpu_holder)kind;
		(void)text_printed(holder->name, "pid %d (%s) of uid %u", process.pid,
				   ESCAPED(process.status.name), process.status.uid);
	}
	return rc;
}

static bool has_memory_left(const struct gpu_cleanup *cleanup, const struct gpu *gpu)
{
	return gpu->memory_used >
	       config_amount_of(cleanup->settings->max_memory_left, gpu->memory_total) +
		       (gpu->partitioned ? MIG_ALLOWANCE_BYTES : 0);
}

/* Set FAULT if the GPU at INDEX is not free for the next job. Returns 0 or -errno. */
static int judge_gpu(struct gpu_cleanup *cleanup, size_t index, char fault[static TEXT_MAX])
{
	const struct gpu *gpu = &cleanup->gpus->items[index];
	const char *name = GPU_NAME(cleanup->gpus, index);
	bool memory_left = has_memory_left(cleanup, gpu);
	struct holder holder;

	int rc = find_holder(cleanup->claims, memory_left ? ALL_HOLDERS : LEFTOVERS, GPU_BIT(index),
			     &holder);
	if (rc == 0)
		rc = gpu_claims_refresh(cleanup->claims);
	if (rc < 0 || !(cleanup->claims->left & GPU_BIT(index)))
		return rc;

	/* A stray that is still here after the killing was spared by a dry run. */
	if ((holder.kind == HOLDER_OTHER_WORK && memory_left) ||
	    (holder.kind == HOLDER_STRAY && cleanup->claims->run->config->processes.enabled))
		cleanup->in_use |= GPU_BIT(index);
	else if (holder.kind == HOLDER_CONTAINER)
		(void)text_printed(fault, "%s is held by %s in a container: stop that", name,
				   holder.name);
	else if (memory_left && holder.kind == HOLDER_NONE)
		(void)text_printed(fault, "%s has %s in use by no process: reset it", name,
				   SIZE_TEXT(gpu->memory_used));
	else if (memory_left)
		(void)text_printed(fault,
				   "%s has %s in use, and %s holds it: end that, or reset it", name,
				   SIZE_TEXT(gpu->memory_used), holder.name);
	return 0;
}

/* Without ANY_LEFTOVER, only a GPU whose memory is in use needs a look at the processes. */
static int await_free_gpus(struct gpu_cleanup *cleanup, bool any_leftover, struct deadline deadline)
{
	for (;;) {
		char fault[TEXT_MAX] = "";
		int rc = 0;

		cleanup->in_use = 0;
		for (size_t i = 0; rc == 0 && !fault[0] && i < cleanup->gpus->count; i++)
			if ((cleanup->claims->left & GPU_BIT(i)) &&
			    (any_leftover || has_memory_left(cleanup, &cleanup->gpus->items[i])))
				rc = judge_gpu(cleanup, i, fault);
		if (rc < 0 || !fault[0])
			return rc;
		if (deadline_passed(deadline))
			return fail(cleanup, fault);

		(void)poll(NULL, 0, MIN(RELEASE_PAUSE_MS, deadline_left_ms(deadline)));
		rc = call_driver(cleanup, read_gpus);
		if (rc < 0)
			return rc;
	}
}

static int number_gpus(struct gpu_claims *claims)
{
	const struct run *run = claims->run;
	auto_gres_gpus struct gres_gpus gres = { 0 };

	gres.count = gres_count_gpus(&run->settings->slurmconf, run->node->name);
	gres.order_unknown =
		gres_load_gpus(run->node->conf, run->node->name, &gres) < 0 || gres.order_unknown;
	gpu_numbering_make(&claims->numbering, claims->gpus, &gres);
	return gpu_claims_refresh(claims);
}

static int clean_up(struct gpu_cleanup *cleanup, struct kill_waits waits)
{
	struct gpu_claims *claims = cleanup->claims;
	struct holder leftover;

	int rc = call_driver(cleanup, read_gpus) ?: number_gpus(claims);
	if (rc < 0 || !claims->left)
		return rc;

	rc = find_holder(claims, LEFTOVERS, claims->left, &leftover);
	if (rc == 0 && leftover.kind == HOLDER_STRAY && claims->run->config->processes.enabled)
		rc = processes_kill_gpu_holders(cleanup->sweep, claims, waits)
			     ?: call_driver(cleanup, read_gpus);
	if (rc == 0)
		rc = await_free_gpus(cleanup, leftover.kind != HOLDER_NONE,
				     deadline_in(MIN(waits.kill_wait_ms, RELEASE_WAIT_MS)));
	if (rc == 0 && settings_to_restore(claims->run->config))
		rc = call_driver(cleanup, restore_defaults);
	return rc;
}

int gpus_clean_up(const struct run *run, struct sweep *sweep, const struct job *job,
		  struct kill_waits waits)
{
	const struct config_check *section = gpus_find_section(run->config);
	struct gpus *gpus = shared_alloc(sizeof(*gpus));
	auto_gpu_claims struct gpu_claims claims = { run, job, .gpus = gpus };
	struct gpu_cleanup cleanup = { sweep, section, section->settings, gpus, .claims = &claims };

	int rc = gpus ? clean_up(&cleanup, waits) : -ENOMEM;
	/* If that job turns out not to have them, its own cleanup will not see to them. */
	if (rc == -EBUSY || (rc == 0 && claims.doubtful)) {
		(void)text_copy(sweep->tally->cause, TEXT_MAX,
				"a job whose GPUs are not known may have one of its GPUs");
		rc = -EBUSY;
	}
	if (claims.jobs.error[0])
		(void)text_printed(sweep->tally->cause, "cannot tell which jobs have GPUs: %s",
				   claims.jobs.error);
	shared_free(gpus, sizeof(*gpus));
	return rc;
}
