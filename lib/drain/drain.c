#include "drain/drain.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "drain/plan.h"
#include "ledger/lock.h"
#include "sys/scope.h"

enum {
	/* At most: replace "Epilog error", say why the drain stays, and read that back. */
	MAX_TURNS = 3
};

struct publisher {
	const struct config *config;
	struct controller controller;
	struct drain_memory memory;
	struct drain_undelivered undelivered;
	char wanted[REASON_MAX];
	struct drain_outcome *outcome;
};

static int give_up(struct publisher *publisher, int rc, const char *what)
{
	(void)text_format(publisher->controller.error, sizeof(publisher->controller.error),
			  "cannot %s: %s", what, strerror(-rc));
	return rc;
}

/* Faults that cannot all be listed are enough to drain, but never to resume. */
static int load_faults(struct publisher *publisher)
{
	auto_faults struct faults faults = { 0 };
	int rc = faults_load(&faults);

	reason_from_faults(publisher->wanted, &faults);
	return rc < 0 && faults.count == 0 ? give_up(publisher, rc, "list the faults") : 0;
}

/* Without its record a drain is never lifted, which is no reason to leave the node in service. */
static void remember(const struct publisher *publisher)
{
	(void)drain_memory_save(&publisher->memory);
}

/* A write is confirmed by the next read, which after a timeout is that of a later run. */
static void read_back(struct publisher *publisher, const struct controller_state *state)
{
	struct drain_memory *memory = &publisher->memory;

	if (!reason_ends_with(state->reason, memory->sent))
		return;
	memcpy(memory->ours, memory->sent, REASON_MAX);
	memory->sent[0] = '\0';
	memory->reason_time_s = state->reason_time_s;
}

static int update(struct publisher *publisher, enum controller_change change, const char *reason)
{
	int rc = controller_update(&publisher->controller, change, reason);

	if (rc == 0)
		publisher->outcome->changed = true;
	return rc;
}

static int write_reason(struct publisher *publisher, const struct plan *plan)
{
	struct drain_memory *memory = &publisher->memory;
	auto_free char *reason = reason_replace(plan->reason, memory->ours, plan->ours);
	if (!reason)
		return give_up(publisher, -ENOMEM, "build the reason");

	memory->open = true;
	memory->own = plan->own;
	memcpy(memory->sent, plan->ours, REASON_MAX);
	remember(publisher);
	return update(publisher, plan->change, reason);
}

static int resume(struct publisher *publisher)
{
	int rc = update(publisher, CONTROLLER_UNDRAIN, NULL);
	if (rc < 0)
		return rc;

	drain_memory_add_resume(&publisher->memory, time(NULL));
	publisher->memory.open = false;
	publisher->memory.own = false;
	remember(publisher);
	return 0;
}

static void leave(struct publisher *publisher, const struct plan *plan,
		  const struct controller_state *state)
{
	struct drain_memory *memory = &publisher->memory;

	memory->open = plan->ours[0] || plan->step == PLAN_WAIT;
	memory->own = plan->own && (state->drained || state->failed);
	memory->sent[0] = '\0';
	if (plan->ours[0])
		memcpy(memory->ours, plan->ours, REASON_MAX);
	remember(publisher);
}

static void describe(const struct publisher *publisher, const struct plan *plan)
{
	struct drain_outcome *outcome = publisher->outcome;

	if (plan->step == PLAN_RESUME)
		outcome->action = DRAIN_RESUMED;
	else if (plan->why_not)
		outcome->action = DRAIN_KEPT;
	else
		outcome->action = plan->ours[0] ? DRAIN_DRAINED : DRAIN_NONE;
	if (outcome->action != DRAIN_NONE)
		memcpy(outcome->reason, plan->ours[0] ? plan->ours : publisher->memory.ours,
		       REASON_MAX);
	(void)text_copy(outcome->detail, sizeof(outcome->detail), plan->why_not ?: "");
}

/* PLAN points into STATE. */
static int decide(struct publisher *publisher, struct controller_state *state, struct plan *plan)
{
	int rc = controller_read_state(&publisher->controller, state);
	if (rc < 0)
		return rc;

	read_back(publisher, state);
	*plan = plan_next(&(struct plan_facts){ .config = publisher->config,
						.state = state,
						.memory = &publisher->memory,
						.undelivered = &publisher->undelivered,
						.wanted = publisher->wanted,
						.now_s = time(NULL) });
	publisher->memory.worn_out = plan->worn_out;
	describe(publisher, plan);
	return 0;
}

/* Read, decide and act once. Returns 1 if there is something to read back, 0, or -errno. */
static int take_turn(struct publisher *publisher)
{
	auto_controller_state struct controller_state state = { 0 };
	struct plan plan = { 0 };
	int rc = load_faults(publisher) ?: decide(publisher, &state, &plan);
	if (rc < 0)
		return rc;

	if (plan.step == PLAN_WRITE)
		rc = write_reason(publisher, &plan);
	else if (plan.step == PLAN_RESUME)
		rc = resume(publisher);
	else
		leave(publisher, &plan, &state);
	if (rc < 0)
		return rc;

	publisher->undelivered = (struct drain_undelivered){ 0 };
	(void)drain_undelivered_clear();
	return plan.step == PLAN_WRITE;
}

static int take_turns(struct publisher *publisher)
{
	const struct controller *controller = &publisher->controller;
	auto_close int lock = lock_take(
		"drain", LOCK_EXCLUSIVE,
		deadline_earlier(deadline_in(controller->timeout_ms), controller->deadline));
	if (lock == -ETIMEDOUT)
		return give_up(publisher, lock, "get a turn at the controller");

	int rc = 1;
	drain_memory_load(&publisher->memory);
	for (int turn = 0; turn < MAX_TURNS && rc > 0; turn++)
		rc = take_turn(publisher);
	return rc < 0 ? rc : 0;
}

/* Noted before the first call, since Slurm may kill the hook while it waits. */
static void expect_slurms_drain(const struct publisher *publisher)
{
	struct drain_undelivered note = { .since_s = publisher->undelivered.since_s ?: time(NULL) };

	memcpy(note.ours, publisher->wanted, REASON_MAX);
	(void)drain_undelivered_save(&note);
}

static bool has_business(const struct publisher *publisher)
{
	return publisher->wanted[0] || publisher->memory.open || publisher->undelivered.ours[0];
}

static void begin(struct publisher *publisher, const struct config *config, const struct node *node,
		  struct deadline deadline, struct drain_outcome *outcome)
{
	*outcome = (struct drain_outcome){ 0 };
	*publisher = (struct publisher){
		.config = config,
		.controller = { node, config->drain.timeout_ms, deadline, "" },
		.outcome = outcome,
	};
	drain_memory_load(&publisher->memory);
	drain_undelivered_load(&publisher->undelivered);
}

static int end(const struct publisher *publisher, int rc)
{
	struct drain_outcome *outcome = publisher->outcome;

	if (rc < 0) {
		outcome->action = DRAIN_UNDELIVERED;
		memcpy(outcome->reason, publisher->wanted, REASON_MAX);
		(void)text_copy(outcome->detail, sizeof(outcome->detail),
				publisher->controller.error);
	}
	return rc;
}

int drain_publish(const struct config *config, const struct node *node, enum drain_caller caller,
		  struct deadline deadline, struct drain_outcome *outcome)
{
	struct publisher publisher;

	begin(&publisher, config, node, deadline, outcome);
	int rc = load_faults(&publisher);
	if (caller == DRAIN_FOR_HOOK && !publisher.wanted[0])
		return end(&publisher, rc);
	if (caller == DRAIN_FOR_HOOK)
		expect_slurms_drain(&publisher);
	if (rc == 0 && has_business(&publisher))
		rc = take_turns(&publisher);
	return end(&publisher, rc);
}

int drain_preview(const struct config *config, const struct node *node, const struct faults *faults,
		  struct deadline deadline, struct drain_outcome *outcome)
{
	auto_controller_state struct controller_state state = { 0 };
	struct publisher publisher;
	struct plan plan = { 0 };

	begin(&publisher, config, node, deadline, outcome);
	reason_from_faults(publisher.wanted, faults);
	int rc = has_business(&publisher) ? decide(&publisher, &state, &plan) : 0;
	outcome->changed = plan.step == PLAN_WRITE || plan.step == PLAN_RESUME;
	return end(&publisher, rc);
}

struct deadline drain_leave_time(const struct config *config, struct deadline end)
{
	end.at_ms -= MIN(config->drain.timeout_ms, config->deadline_ms / 5);
	return end;
}

const char *drain_action_name(enum drain_action action)
{
	static const char *const names[] = {
		[DRAIN_NONE] = "none",
		[DRAIN_DRAINED] = "drained",
		[DRAIN_RESUMED] = "resumed",
		[DRAIN_KEPT] = "kept",
		[DRAIN_UNDELIVERED] = "undelivered",
	};

	return names[action];
}
