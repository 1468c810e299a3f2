#include "drain/drain.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "state/lock.h"
#include "state/state.h"
#include "sys/scope.h"
#include "sys/units.h"

#define SUBFOLDER "drain"

enum {
	/* At most: replace "Epilog error", say why the drain stays, and read that back. */
	MAX_UPDATES = 3
};

struct publisher {
	const struct config *config;
	struct controller controller;
	struct drain_record stored;
	struct drain_undelivered undelivered;
	char wanted[REASON_MAX];
	bool hold;
	bool checks_pass;
	struct drain_outcome *outcome;
};

static int64_t number_of(const struct record *record, const char *key)
{
	int64_t number = 0;

	return record_get_number(record, key, 0, INT64_MAX / 2, &number) < 0 ? 0 : number;
}

/* With no record, or one that cannot be read, no drain is known to be ours and none is lifted. */
static void load_record(struct drain_record *stored)
{
	struct record record;

	*stored = (struct drain_record){ 0 };
	if (state_load_lasting(SUBFOLDER, "reason", &record) < 0)
		return;

	stored->open = number_of(&record, "open");
	stored->own = number_of(&record, "own");
	stored->resumes_used_up = number_of(&record, "worn_out");
	stored->held = number_of(&record, "held");
	stored->forgotten = number_of(&record, "forgotten");
	stored->reason_time_s = number_of(&record, "reason_time_s");
	(void)text_copy(stored->ours, sizeof(stored->ours), record_get(&record, "ours") ?: "");
	(void)text_copy(stored->sent, sizeof(stored->sent), record_get(&record, "sent") ?: "");
	for (const char *text = record_get(&record, "resume_s"); text;
	     text = record_next(&record, "resume_s", text)) {
		int64_t at_s = 0;
		if (number_parse(text, 0, INT64_MAX / 2, &at_s) == 0)
			plan_add_resume(stored, at_s);
	}
}

static int save_record(const struct drain_record *stored)
{
	struct record record;

	record_start(&record, SUBFOLDER, STATE_LASTING_VERSION);
	record_put_number(&record, "open", stored->open);
	record_put_number(&record, "own", stored->own);
	record_put_number(&record, "worn_out", stored->resumes_used_up);
	record_put_number(&record, "held", stored->held);
	record_put_number(&record, "forgotten", stored->forgotten);
	record_put(&record, "ours", stored->ours);
	record_put_number(&record, "reason_time_s", stored->reason_time_s);
	record_put(&record, "sent", stored->sent);
	for (size_t i = 0; i < stored->resume_count; i++)
		record_put_number(&record, "resume_s", stored->resumes_s[i]);
	return state_store_lasting(SUBFOLDER, "reason", &record);
}

static void load_undelivered(struct drain_undelivered *undelivered)
{
	struct record record;

	*undelivered = (struct drain_undelivered){ 0 };
	if (state_load_lasting(SUBFOLDER, "undelivered", &record) < 0)
		return;
	(void)text_copy(undelivered->ours, sizeof(undelivered->ours),
			record_get(&record, "ours") ?: "");
	undelivered->since_s = number_of(&record, "since_s");
}

static int save_undelivered(const struct drain_undelivered *undelivered)
{
	struct record record;

	record_start(&record, SUBFOLDER, STATE_LASTING_VERSION);
	record_put(&record, "ours", undelivered->ours);
	record_put_number(&record, "since_s", undelivered->since_s);
	return state_store_lasting(SUBFOLDER, "undelivered", &record);
}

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
	char held[FAULT_TEXT_MAX];
	int rc = faults_load(&faults);

	publisher->hold = *fault_load_hold(held);
	reason_from_faults(publisher->wanted, &faults);
	if (publisher->hold && faults.count == 0)
		(void)text_format(publisher->wanted, REASON_MAX, REASON_MARK "%s", held);
	return rc < 0 && faults.count == 0 ? give_up(publisher, rc, "list the faults") : 0;
}

static int update(struct publisher *publisher, enum controller_change change, const char *reason)
{
	int rc = controller_update(&publisher->controller, change, reason);

	if (rc == 0)
		publisher->outcome->changed = true;
	return rc;
}

/* A record that cannot be saved only means that the drain is not lifted, so the node is drained. */
static int carry_out(struct publisher *publisher, const struct plan *plan,
		     const struct controller_state *state)
{
	struct drain_record *stored = &publisher->stored;
	auto_free char *reason = reason_replace(plan->reason, stored->ours, plan->ours);
	if (!reason)
		return give_up(publisher, -ENOMEM, "build the reason");

	int rc = plan->step == PLAN_RESUME ? update(publisher, CONTROLLER_UNDRAIN, NULL) : 0;
	if (rc < 0)
		return rc;

	bool had_nothing = !stored->open && !stored->ours[0];
	plan_note(stored, plan, state, time(NULL));
	if (!had_nothing || stored->open || plan->step == PLAN_RESUME)
		(void)save_record(stored);
	if (plan->step == PLAN_WRITE)
		return update(publisher, plan->change, reason);

	if (plan->step == PLAN_LEAVE && publisher->hold)
		(void)fault_drop_hold();
	if (!stored->open && !stored->ours[0])
		(void)flag_set(FLAG_DRAIN_SEEN);
	return 0;
}

static void describe(const struct publisher *publisher, const struct plan *plan,
		     const struct controller_state *state)
{
	struct drain_outcome *outcome = publisher->outcome;

	if (plan->step == PLAN_RESUME)
		outcome->action = DRAIN_RESUMED;
	else if (plan->why_not)
		outcome->action = DRAIN_KEPT;
	else
		outcome->action = plan->ours[0] ? DRAIN_DRAINED : DRAIN_NONE;

	const char *last =
		publisher->stored.ours[0] ? publisher->stored.ours : ESCAPED(state->reason);
	if (outcome->action != DRAIN_NONE)
		(void)text_copy(outcome->reason, REASON_MAX, plan->ours[0] ? plan->ours : last);
	(void)text_copy(outcome->detail, sizeof(outcome->detail), plan->why_not ?: "");
}

/* PLAN points into STATE. */
static int decide(struct publisher *publisher, struct controller_state *state, struct plan *plan)
{
	int rc = controller_read_state(&publisher->controller, state);
	if (rc < 0)
		return rc;

	plan_read_back(&publisher->stored, state);
	*plan = plan_next(&(struct plan_facts){ .config = publisher->config,
						.state = state,
						.stored = &publisher->stored,
						.undelivered = &publisher->undelivered,
						.wanted = publisher->wanted,
						.now_s = time(NULL),
						.hold = publisher->hold,
						.checks_pass = publisher->checks_pass });
	describe(publisher, plan, state);
	return 0;
}

/* Read, decide and act once. Returns 1 if there is something to read back, 0, or -errno. */
static int update_once(struct publisher *publisher)
{
	auto_controller_state struct controller_state state = { 0 };
	struct plan plan = { 0 };
	int rc = load_faults(publisher) ?: decide(publisher, &state, &plan);
	if (rc == 0)
		rc = carry_out(publisher, &plan, &state);
	if (rc < 0)
		return rc;

	publisher->undelivered = (struct drain_undelivered){ 0 };
	(void)state_remove_lasting(SUBFOLDER, "undelivered");
	return plan.step == PLAN_WRITE;
}

static int update_under_lock(struct publisher *publisher)
{
	const struct controller *controller = &publisher->controller;
	auto_close int lock = lock_take(
		"drain", LOCK_EXCLUSIVE,
		deadline_earlier(deadline_in(controller->timeout_ms), controller->deadline));
	if (lock == -ETIMEDOUT)
		return give_up(publisher, lock, "get a turn at the controller");

	int rc = 1;
	load_record(&publisher->stored);
	for (int count = 0; count < MAX_UPDATES && rc > 0; count++)
		rc = update_once(publisher);
	return rc < 0 ? rc : 0;
}

/* Noted before the first call, since Slurm may kill the hook while it waits. */
static void expect_slurms_drain(const struct publisher *publisher)
{
	struct drain_undelivered note = { .since_s = publisher->undelivered.since_s ?: time(NULL) };

	memcpy(note.ours, publisher->wanted, REASON_MAX);
	(void)save_undelivered(&note);
}

static bool needs_controller(const struct publisher *publisher)
{
	return publisher->wanted[0] || publisher->stored.open || publisher->undelivered.ours[0];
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
	load_record(&publisher->stored);
	load_undelivered(&publisher->undelivered);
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
	publisher.checks_pass = caller == DRAIN_FOR_SOUND_NODE;
	int rc = load_faults(&publisher);
	if (caller == DRAIN_FOR_HOOK && !publisher.wanted[0])
		return end(&publisher, rc);
	if (caller == DRAIN_FOR_HOOK)
		expect_slurms_drain(&publisher);
	if (rc == 0 && needs_controller(&publisher))
		rc = update_under_lock(&publisher);
	else if (rc == 0 && drain_may_be_forgotten())
		(void)update_under_lock(
			&publisher); /* no answer is no fault; the next check asks again */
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
	int rc = needs_controller(&publisher) ? decide(&publisher, &state, &plan) : 0;
	outcome->changed = plan.step == PLAN_WRITE || plan.step == PLAN_RESUME;
	return end(&publisher, rc);
}

bool drain_may_be_forgotten(void)
{
	struct drain_record stored;

	load_record(&stored);
	return !stored.ours[0] && !flag_is_set(FLAG_DRAIN_SEEN);
}

bool drain_is_forgotten(void)
{
	struct drain_record stored;

	load_record(&stored);
	return stored.forgotten;
}

bool drain_is_wanted(char reason[static REASON_MAX])
{
	struct publisher publisher = { 0 };

	(void)load_faults(&publisher);
	memcpy(reason, publisher.wanted, REASON_MAX);
	return reason[0];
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
