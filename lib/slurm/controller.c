#include "slurm/controller.h"

#include <errno.h>
#include <string.h>

#include "ledger/lock.h"
#include "slurm/hostlist.h"
#include "slurm/library.h"
#include "sys/child.h"
#include "sys/scope.h"
#include "sys/text.h"
#include "sys/units.h"

enum {
	MAX_REASON_BYTES = 1 << 20,
	MAX_JOBS = 1 << 16,
};

/* What a child is asked and what it answers. Only the pages in use cost memory. */
struct exchange {
	int (*ask)(struct exchange *exchange);
	struct node node;
	enum controller_change change;
	const char *new_reason;

	char error[200];
	uint32_t state;
	int64_t reason_time_s;
	bool prolog_at_alloc;
	size_t job_count;
	struct controller_job jobs[MAX_JOBS];
	char reason[MAX_REASON_BYTES];
};

#define auto_exchange __attribute__((cleanup(exchange_freep)))

static void exchange_freep(struct exchange **exchange)
{
	shared_free(*exchange, sizeof(**exchange));
}

/* The functions down to ask_in_child() run in the child, whose exit frees what libslurm gave it. */

static int refused(struct exchange *exchange, int rc)
{
	int error = rc == SLURM_ERROR ? errno : rc;

	(void)text_format(exchange->error, sizeof(exchange->error), "Slurm says: %s",
			  LIBSLURM(slurm_strerror)(error));
	return -ECOMM;
}

static int ask_state(struct exchange *exchange)
{
	node_info_msg_t *nodes = NULL;
	int rc = LIBSLURM(slurm_load_node_single)(&nodes, exchange->node.name, SHOW_ALL);
	if (rc != SLURM_SUCCESS)
		return refused(exchange, rc);

	for (uint32_t i = 0; i < nodes->record_count; i++) {
		const node_info_t *node = &nodes->node_array[i];
		if (!node->name || strcmp(node->name, exchange->node.name) != 0)
			continue;
		exchange->state = node->node_state;
		exchange->reason_time_s = node->reason_time;
		return text_copy(exchange->reason, sizeof(exchange->reason), node->reason ?: "");
	}
	(void)text_format(exchange->error, sizeof(exchange->error),
			  "Slurm has no node %.100s: set node_name", ESCAPED(exchange->node.name));
	return -ENXIO;
}

static int ask_update(struct exchange *exchange)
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
	update.node_names = exchange->node.name;
	update.node_state = states[exchange->change];
	update.reason = (char *)exchange->new_reason;

	int rc = LIBSLURM(slurm_update_node)(&update);
	return rc == SLURM_SUCCESS ? 0 : refused(exchange, rc);
}

static int note_job(struct exchange *exchange, const slurm_job_info_t *job)
{
	uint32_t base = job->job_state & JOB_STATE_BASE;
	bool live = base == JOB_RUNNING || base == JOB_SUSPENDED;
	if (!job->nodes || !(live || (job->job_state & JOB_COMPLETING)))
		return 0;

	int here = hostlist_holds(job->nodes, exchange->node.name);
	if (here <= 0)
		return here;
	if (exchange->job_count == MAX_JOBS)
		return -E2BIG;
	exchange->jobs[exchange->job_count++] =
		(struct controller_job){ .id = job->job_id, .uid = job->user_id, .live = live };
	return 0;
}

static int ask_jobs(struct exchange *exchange)
{
	/* Under a wrong name, every node would look empty. */
	int rc = ask_state(exchange);
	if (rc < 0)
		return rc;

	slurm_conf_t *conf = NULL;
	job_info_msg_t *jobs = NULL;
	rc = LIBSLURM(slurm_load_ctl_conf)(0, &conf);
	if (rc == SLURM_SUCCESS)
		rc = LIBSLURM(slurm_load_jobs)(0, &jobs, SHOW_ALL | SHOW_LOCAL);
	if (rc != SLURM_SUCCESS)
		return refused(exchange, rc);

	exchange->prolog_at_alloc = conf->prolog_flags & PROLOG_FLAG_ALLOC;
	for (uint32_t i = 0; i < jobs->record_count && rc == 0; i++)
		rc = note_job(exchange, &jobs->job_array[i]);
	return rc;
}

static int ask_in_child(void *data)
{
	struct exchange *exchange = data;
	const char *conf = exchange->node.conf;

	const char *missing = library_load();
	if (missing) {
		(void)text_format(exchange->error, sizeof(exchange->error),
				  "rebuild tidynode for this Slurm: %s", missing);
		return -ELIBACC;
	}
	/* libslurm would wait a minute for the file. */
	if (*conf && access(conf, R_OK) < 0) {
		int error = errno;
		(void)text_format(exchange->error, sizeof(exchange->error),
				  "cannot read %.140s: %s", ESCAPED(conf), strerror(error));
		return -error;
	}
	/* Included files are looked for beside SLURM_CONF, whatever slurm_init() is given. */
	if (*conf && setenv("SLURM_CONF", conf, 1) < 0)
		return -errno;
	LIBSLURM(slurm_init)(NULL);
	return exchange->ask(exchange);
}

static int explain(struct controller *controller, int rc, const char *detail)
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
				"libslurm gave up: check slurm.conf with scontrol ping");
	else
		(void)text_format(text, size, "cannot ask the controller: %s", strerror(-rc));
	return rc;
}

static struct deadline step_deadline(const struct controller *controller)
{
	return deadline_earlier(deadline_in(controller->timeout_ms), controller->deadline);
}

/* EXCHANGE may be NULL, for want of memory. */
static int call(struct controller *controller, struct exchange *exchange,
		int (*ask)(struct exchange *exchange))
{
	if (!exchange)
		return explain(controller, -ENOMEM, "");

	/* A lock that cannot be made, in a full /run, must not keep the node from being drained. */
	auto_close int turn = lock_take("controller", LOCK_EXCLUSIVE, step_deadline(controller));
	if (turn == -ETIMEDOUT)
		return explain(controller, turn, "");

	exchange->ask = ask;
	exchange->node = *controller->node;
	int rc = child_call(ask_in_child, exchange, step_deadline(controller));
	return rc < 0 ? explain(controller, rc, exchange->error) : 0;
}

int controller_read_state(struct controller *controller, struct controller_state *state)
{
	auto_exchange struct exchange *exchange = shared_alloc(sizeof(*exchange));
	int rc = call(controller, exchange, ask_state);
	if (rc < 0)
		return rc;

	*state = (struct controller_state){
		.drained = exchange->state & NODE_STATE_DRAIN,
		.failed = exchange->state & NODE_STATE_FAIL,
		.down = (exchange->state & NODE_STATE_BASE) == NODE_STATE_DOWN,
		.rebooting =
			exchange->state & (NODE_STATE_REBOOT_REQUESTED | NODE_STATE_REBOOT_ISSUED),
		.reason = strdup(exchange->reason),
		.reason_time_s = exchange->reason_time_s,
	};
	return state->reason ? 0 : explain(controller, -ENOMEM, "");
}

void controller_state_free(struct controller_state *state)
{
	free(state->reason);
	state->reason = NULL;
}

int controller_update(struct controller *controller, enum controller_change change,
		      const char *reason)
{
	auto_exchange struct exchange *exchange = shared_alloc(sizeof(*exchange));

	if (exchange) {
		exchange->change = change;
		exchange->new_reason = reason;
	}
	return call(controller, exchange, ask_update);
}

int controller_list_jobs(struct controller *controller, struct controller_jobs *jobs)
{
	auto_exchange struct exchange *exchange = shared_alloc(sizeof(*exchange));
	int rc = call(controller, exchange, ask_jobs);
	if (rc < 0)
		return rc;

	struct controller_job *items = calloc(exchange->job_count + 1, sizeof(*items));
	if (!items)
		return explain(controller, -ENOMEM, "");
	memcpy(items, exchange->jobs, exchange->job_count * sizeof(*items));
	*jobs = (struct controller_jobs){ items, exchange->job_count, exchange->prolog_at_alloc };
	return 0;
}

void controller_jobs_free(struct controller_jobs *jobs)
{
	free(jobs->items);
	*jobs = (struct controller_jobs){ 0 };
}
