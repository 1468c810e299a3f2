#include "slurm/controller.h"

#include <dlfcn.h>
#include <errno.h>
#include <slurm/slurm.h>
#include <string.h>

#include "slurm/hostlist.h"
#include "state/lock.h"
#include "sys/child.h"
#include "sys/scope.h"
#include "sys/text.h"
#include "sys/units.h"

/*
 * The function NAME of libslurm, which is loaded at run time for two reasons: a healthy hook makes
 * no call and so saves the time, and an upgrade of Slurm that removes the library does not keep a
 * hook from starting.
 */
#define LIBSLURM(name) ((__typeof__(name) *)dlsym(RTLD_DEFAULT, #name))

enum {
	MAX_REASON_BYTES = 1 << 20,
	MAX_JOBS = 1 << 16,
};

enum rpc_kind {
	RPC_READ_STATE,
	RPC_UPDATE,
	RPC_LIST_JOBS,
	RPC_READ_JOB,
};

/* A request and its reply, shared with the child. Only the pages in use cost memory. */
struct rpc {
	enum rpc_kind kind;
	struct node node;
	enum controller_change change;
	const char *new_reason;
	uint32_t job_id;

	char error[200];
	uint32_t state;
	int64_t reason_time_s;
	bool prolog_at_alloc;
	struct node_cpus cpus;
	struct controller_request request;
	size_t job_count;
	struct controller_job jobs[MAX_JOBS];
	char reason[MAX_REASON_BYTES];
};

#define auto_rpc __attribute__((cleanup(rpc_freep)))

static void rpc_freep(struct rpc **rpc)
{
	shared_free(*rpc, sizeof(**rpc));
}

/* The functions down to call_in_child() run in the child, whose exit frees libslurm's memory. */

static int fail_with_slurm_error(struct rpc *rpc, int rc)
{
	int error = rc == SLURM_ERROR ? errno : rc;

	(void)text_format(rpc->error, sizeof(rpc->error), "Slurm says: %s",
			  LIBSLURM(slurm_strerror)(error));
	return -ECOMM;
}

static int read_state(struct rpc *rpc)
{
	node_info_msg_t *nodes = NULL;
	int rc = LIBSLURM(slurm_load_node_single)(&nodes, rpc->node.name, SHOW_ALL);
	if (rc != SLURM_SUCCESS)
		return fail_with_slurm_error(rpc, rc);

	for (uint32_t i = 0; i < nodes->record_count; i++) {
		const node_info_t *node = &nodes->node_array[i];
		if (!node->name || strcmp(node->name, rpc->node.name) != 0)
			continue;
		rpc->state = node->node_state;
		rpc->reason_time_s = node->reason_time;
		rpc->cpus.usable = node->cpus_efctv;
		rpc->cpus.per_core = node->cpus == node->sockets * node->cores ? 1 : node->threads;
		return text_copy(rpc->reason, sizeof(rpc->reason), node->reason ?: "");
	}
	(void)text_format(rpc->error, sizeof(rpc->error), "Slurm has no node %.100s: set node_name",
			  ESCAPED(rpc->node.name));
	return -ENXIO;
}

static int update_node(struct rpc *rpc)
{
	/* Not NODE_RESUME, which would also revive a node that is down and cancel a reboot. */
	static const uint32_t states[] = {
		[CONTROLLER_SET_REASON] = NO_VAL,
		[CONTROLLER_DRAIN] = NODE_STATE_DRAIN,
		[CONTROLLER_FAIL] = NODE_STATE_FAIL,
		[CONTROLLER_UNDRAIN] = NODE_STATE_UNDRAIN,
	};
	update_node_msg_t update;

	LIBSLURM(slurm_init_update_node_msg)(&update);
	update.node_names = rpc->node.name;
	update.node_state = states[rpc->change];
	update.reason = (char *)rpc->new_reason;

	int rc = LIBSLURM(slurm_update_node)(&update);
	return rc == SLURM_SUCCESS ? 0 : fail_with_slurm_error(rpc, rc);
}

static int add_job_if_here(struct rpc *rpc, const slurm_job_info_t *job)
{
	uint32_t base = job->job_state & JOB_STATE_BASE;
	bool live = base == JOB_RUNNING || base == JOB_SUSPENDED;
	if (!job->nodes || !(live || (job->job_state & JOB_COMPLETING)))
		return 0;

	int here = hostlist_holds(job->nodes, rpc->node.name);
	if (here <= 0)
		return here;
	if (rpc->job_count == MAX_JOBS)
		return -E2BIG;
	rpc->jobs[rpc->job_count++] =
		(struct controller_job){ .id = job->job_id, .uid = job->user_id, .live = live };
	return 0;
}

static int list_jobs(struct rpc *rpc)
{
	/* Make sure that Slurm knows the node, since under a wrong name it would seem empty. */
	int rc = read_state(rpc);
	if (rc < 0)
		return rc;

	slurm_conf_t *conf = NULL;
	job_info_msg_t *jobs = NULL;
	rc = LIBSLURM(slurm_load_ctl_conf)(0, &conf);
	if (rc == SLURM_SUCCESS)
		rc = LIBSLURM(slurm_load_jobs)(0, &jobs, SHOW_ALL | SHOW_LOCAL);
	if (rc != SLURM_SUCCESS)
		return fail_with_slurm_error(rpc, rc);

	rpc->prolog_at_alloc = conf->prolog_flags & PROLOG_FLAG_ALLOC;
	for (uint32_t i = 0; i < jobs->record_count && rc == 0; i++)
		rc = add_job_if_here(rpc, &jobs->job_array[i]);
	return rc;
}

/* The answer also has the other tasks of an array and the other parts of a heterogeneous job. */
static int read_job(struct rpc *rpc)
{
	job_info_msg_t *jobs = NULL;
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(26, 5, 0)
	slurm_step_id_t id = SLURM_STEP_ID_INITIALIZER;
	id.job_id = rpc->job_id;
#else
	uint32_t id = rpc->job_id;
#endif
	int rc = LIBSLURM(slurm_load_job)(&jobs, id, SHOW_ALL | SHOW_LOCAL);
	if (rc != SLURM_SUCCESS)
		return fail_with_slurm_error(rpc, rc);

	for (uint32_t i = 0; i < jobs->record_count; i++) {
		const slurm_job_info_t *job = &jobs->job_array[i];

		if (job->job_id != rpc->job_id)
			continue;
		if (job->pn_min_tmp_disk < NO_VAL)
			rpc->request.tmp_bytes = (int64_t)job->pn_min_tmp_disk << 20;
		rpc->request.threads_per_core = job->threads_per_core ?: NO_VAL16;
	}
	return 0;
}

static int call_in_child(void *data)
{
	struct rpc *rpc = data;
	const char *conf = rpc->node.conf;

	/* RTLD_GLOBAL, because Slurm's own plugins need the library's symbols. */
	if (!dlopen(LIBSLURM_SONAME, RTLD_LAZY | RTLD_GLOBAL)) {
		(void)text_format(rpc->error, sizeof(rpc->error),
				  "rebuild tidynode for this Slurm: %s", dlerror());
		return -ELIBACC;
	}
	/* libslurm would wait a minute for the file. */
	if (*conf && access(conf, R_OK) < 0) {
		int error = errno;
		(void)text_format(rpc->error, sizeof(rpc->error), "cannot read %.140s: %s",
				  ESCAPED(conf), strerror(error));
		return -error;
	}
	/* Included files are looked for beside SLURM_CONF, whatever slurm_init() is given. */
	if (*conf && setenv("SLURM_CONF", conf, 1) < 0)
		return -errno;
	LIBSLURM(slurm_init)(NULL);
	if (rpc->kind == RPC_READ_JOB)
		return read_job(rpc);
	if (rpc->kind == RPC_READ_STATE)
		return read_state(rpc);
	return rpc->kind == RPC_UPDATE ? update_node(rpc) : list_jobs(rpc);
}

static int set_error(struct controller *controller, int rc, const char *detail)
{
	char *text = controller->error;
	size_t size = sizeof(controller->error);

	if (*detail)
		(void)text_copy(text, size, detail);
	else if (rc == -ETIMEDOUT && !deadline_passed(controller->deadline))
		(void)text_format(text, size, "the controller did not answer within %s",
				  DURATION_TEXT(controller->timeout_ms));
	else if (rc == -ETIMEDOUT)
		(void)text_copy(text, size, "the controller did not answer before the deadline");
	else if (rc == -ECHILD)
		(void)text_copy(text, size,
				"libslurm exited or crashed: check slurm.conf with scontrol ping");
	else
		(void)text_format(text, size, "cannot ask the controller: %s", strerror(-rc));
	return rc;
}

static struct deadline step_deadline(const struct controller *controller)
{
	return deadline_earlier(deadline_in(controller->timeout_ms), controller->deadline);
}

/* RPC is NULL if it could not be allocated. */
static int call(struct controller *controller, struct rpc *rpc, enum rpc_kind kind)
{
	if (!rpc)
		return set_error(controller, -ENOMEM, "");

	/* A lock that cannot be made, in a full /run, must not keep the node from being drained. */
	auto_close int lock = lock_take("controller", LOCK_EXCLUSIVE, step_deadline(controller));
	if (lock == -ETIMEDOUT)
		return set_error(controller, lock, "");

	rpc->kind = kind;
	rpc->node = *controller->node;
	int rc = child_call(call_in_child, rpc, step_deadline(controller));
	return rc < 0 ? set_error(controller, rc, rpc->error) : 0;
}

int controller_read_state(struct controller *controller, struct controller_state *state)
{
	auto_rpc struct rpc *rpc = shared_alloc(sizeof(*rpc));
	int rc = call(controller, rpc, RPC_READ_STATE);
	if (rc < 0)
		return rc;

	*state = (struct controller_state){
		.drained = rpc->state & NODE_STATE_DRAIN,
		.failed = rpc->state & NODE_STATE_FAIL,
		.down = (rpc->state & NODE_STATE_BASE) == NODE_STATE_DOWN ||
			(rpc->state & NODE_STATE_BASE) == NODE_STATE_FUTURE,
		.rebooting = rpc->state & (NODE_STATE_REBOOT_REQUESTED | NODE_STATE_REBOOT_ISSUED),
		.powering_down = rpc->state & (NODE_STATE_POWER_DOWN | NODE_STATE_POWERING_DOWN |
					       NODE_STATE_POWERED_DOWN),
		.invalid = rpc->state & NODE_STATE_INVALID_REG,
		.reason = strdup(rpc->reason),
		.reason_time_s = rpc->reason_time_s,
		.cpus = rpc->cpus,
	};
	return state->reason ? 0 : set_error(controller, -ENOMEM, "");
}

void controller_state_free(struct controller_state *state)
{
	free(state->reason);
	state->reason = NULL;
}

int controller_update(struct controller *controller, enum controller_change change,
		      const char *reason)
{
	auto_rpc struct rpc *rpc = shared_alloc(sizeof(*rpc));

	if (rpc) {
		rpc->change = change;
		rpc->new_reason = reason;
	}
	return call(controller, rpc, RPC_UPDATE);
}

int controller_read_request(struct controller *controller, uint32_t job_id,
			    struct controller_request *request)
{
	auto_rpc struct rpc *rpc = shared_alloc(sizeof(*rpc));

	if (rpc)
		rpc->job_id = job_id;
	int rc = call(controller, rpc, RPC_READ_JOB);
	if (rc == 0)
		*request = rpc->request;
	return rc;
}

int controller_list_jobs(struct controller *controller, struct controller_jobs *jobs)
{
	auto_rpc struct rpc *rpc = shared_alloc(sizeof(*rpc));
	int rc = call(controller, rpc, RPC_LIST_JOBS);
	if (rc < 0)
		return rc;

	struct controller_job *items = calloc(rpc->job_count + 1, sizeof(*items));
	if (!items)
		return set_error(controller, -ENOMEM, "");
	memcpy(items, rpc->jobs, rpc->job_count * sizeof(*items));
	*jobs = (struct controller_jobs){ items, rpc->job_count, rpc->prolog_at_alloc };
	return 0;
}

void controller_jobs_free(struct controller_jobs *jobs)
{
	free(jobs->items);
	*jobs = (struct controller_jobs){ 0 };
}
