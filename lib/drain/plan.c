#include "drain/plan.h"

#include <string.h>

#define RECOVERED REASON_MARK "recovered, but "

enum {
	CLOCK_SKEW_S = 300 /* the most that munge allows between two hosts */
};

static bool same(const char *one, const char *other)
{
	return strcmp(one, other) == 0;
}

/* Whether Slurm drained the node for a hook of ours that could not say why. */
static bool drained_for_our_hook(const struct plan_facts *facts)
{
	const struct controller_state *state = facts->state;

	if (!facts->undelivered->ours[0] || !state->drained)
		return false;
	/* Where a resume leaves the old reason on the node, Slurm does not replace it. */
	if (same(state->reason, facts->memory->ours))
		return state->reason_time_s == facts->memory->reason_time_s && !facts->memory->open;
	return (same(state->reason, "Epilog error") || same(state->reason, "Prolog error")) &&
	       state->reason_time_s + CLOCK_SKEW_S >= facts->undelivered->since_s;
}

static bool is_as_we_left_it(const struct plan_facts *facts)
{
	return facts->memory->own && same(facts->state->reason, facts->memory->ours) &&
	       facts->state->reason_time_s == facts->memory->reason_time_s;
}

static void plan_write(struct plan *plan, enum controller_change change, const char *ours)
{
	plan->step = PLAN_WRITE;
	plan->change = change;
	(void)text_copy(plan->ours, sizeof(plan->ours), ours);
}

static void plan_drain(struct plan *plan, const struct plan_facts *facts, const char *ours)
{
	const struct controller_state *state = facts->state;
	/* A DRAIN would clear a FAIL that somebody set. */
	bool fail = state->failed || facts->config->drain.state == CONFIG_STATE_FAIL;

	plan_write(plan, fail ? CONTROLLER_FAIL : CONTROLLER_DRAIN, ours);
	if ((fail ? state->failed : state->drained) && reason_ends_with(state->reason, ours))
		plan->step = PLAN_LEAVE;
}

/* Why the configuration keeps a drain of ours in place, or NULL. */
static const char *policy_against_resume(const struct plan *plan, const struct plan_facts *facts)
{
	const struct config *config = facts->config;

	if (facts->state->failed || config->drain.state == CONFIG_STATE_FAIL)
		return "state fail is never lifted";
	if (!config->drain.resume)
		return "resume is off";
	if (plan->worn_out)
		return "max_resumes for a day is used up";
	return NULL;
}

static void plan_own_recovery(struct plan *plan, const struct plan_facts *facts)
{
	const char *last = facts->memory->ours;
	char ours[REASON_MAX];

	plan->worn_out |= drain_memory_resumes(facts->memory, facts->now_s) >=
			  facts->config->drain.max_resumes;
	plan->why_not = policy_against_resume(plan, facts);
	if (!plan->why_not) {
		plan->step = PLAN_RESUME;
	} else if (!text_after(last, RECOVERED)) {
		(void)text_format(ours, sizeof(ours), RECOVERED "%s; was: %s", plan->why_not,
				  text_after(last, REASON_MARK) ?: last);
		plan_write(plan, CONTROLLER_SET_REASON, ours);
	}
}

static void plan_recovery(struct plan *plan, const struct plan_facts *facts)
{
	const struct controller_state *state = facts->state;
	const char *last = facts->memory->ours;

	if (!state->drained && !state->failed)
		return;
	if (!plan->own) {
		plan->why_not = "someone else has drained it too, or changed the reason";
		if (reason_ends_with(state->reason, last) && !same(state->reason, last))
			plan_write(plan, CONTROLLER_SET_REASON, "");
	} else if (state->down || state->rebooting) {
		plan->step = PLAN_WAIT;
		plan->why_not = state->rebooting ? "it is due to reboot" : "it is down";
	} else {
		plan_own_recovery(plan, facts);
	}
}

struct plan plan_next(const struct plan_facts *facts)
{
	const struct controller_state *state = facts->state;
	bool in_service = !state->drained && !state->failed && !state->down;
	bool unexplained = drained_for_our_hook(facts);
	bool afresh = in_service || unexplained;
	struct plan plan = {
		.own = afresh || is_as_we_left_it(facts),
		.worn_out = !afresh && facts->memory->worn_out,
		.reason = afresh ? "" : state->reason,
	};

	if (facts->wanted[0])
		plan_drain(&plan, facts, facts->wanted);
	else if (unexplained && !same(state->reason, facts->memory->ours))
		plan_drain(&plan, facts, facts->undelivered->ours);
	else
		plan_recovery(&plan, facts);
	return plan;
}
