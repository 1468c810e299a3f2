#include "drain/plan.h"

#include <stdio.h>
#include <string.h>

#include "config/schema.h"
#include "sys/scope.h"

#define SEPARATOR "; "
#define HELD SEPARATOR "resume by hand"
#define RECOVERED REASON_MARK "recovered, but "

enum {
	CLOCK_SKEW_S = 300, /* the most that munge allows between two hosts */
	DAY_S = 24 * 60 * 60,
};

void reason_from_faults(char ours[static REASON_MAX], const struct faults *faults)
{
	const size_t room = REASON_MAX - sizeof(SEPARATOR "and 18446744073709551615 more");

	ours[0] = '\0';
	for (size_t i = 0; i < faults->count; i++) {
		const char *lead = i == 0 ? REASON_MARK : SEPARATOR;
		const char *text = faults->items[i].text;

		if (strlen(ours) + strlen(lead) + strlen(text) > room) {
			(void)text_append(ours, REASON_MAX, "%sand %zu more", lead,
					  faults->count - i);
			return;
		}
		(void)text_append(ours, REASON_MAX, "%s%s", lead, text);
	}
}

bool reason_ends_with(const char *reason, const char *ours)
{
	size_t length = strlen(reason);
	size_t wanted = strlen(ours);

	return wanted > 0 && length >= wanted && strcmp(reason + length - wanted, ours) == 0;
}

/* Cut TEXT off at AT, with the separator before it. */
static void cut(const char *text, char *at)
{
	size_t length = strlen(SEPARATOR);

	if ((size_t)(at - text) >= length && strncmp(at - length, SEPARATOR, length) == 0)
		at -= length;
	*at = '\0';
}

/* The caller frees the result. */
static char *join(const char *first, const char *second)
{
	char *joined = NULL;

	if (asprintf(&joined, "%s%s%s", first, *first && *second ? SEPARATOR : "", second) < 0)
		return NULL;
	return joined;
}

/* What others wrote before and after OURS. The caller frees it. */
static char *without(const char *reason, const char *ours)
{
	auto_free char *before = strdup(reason);
	if (!before || !*ours)
		return take_pointer(before);

	char *at = reason_ends_with(before, ours) ? before + strlen(before) - strlen(ours)
						  : strstr(before, ours);
	if (!at)
		return take_pointer(before);

	const char *after = at + strlen(ours);
	cut(before, at);
	return join(before, after + strspn(after, " ;:,"));
}

char *reason_replace(const char *reason, const char *old, const char *fresh)
{
	auto_free char *theirs = without(reason, strstr(reason, old) && *old ? old : fresh);
	if (!theirs)
		return NULL;

	/*
	 * A part that looks like ours and is not on record may be an administrator's edit, so it
	 * stays. But only one: a node without a disk forgets its record at every boot.
	 */
	char *first = strstr(theirs, REASON_MARK);
	char *second = first ? strstr(first, SEPARATOR REASON_MARK) : NULL;
	if (second && !strstr(reason, *old ? old : fresh))
		*second = '\0';
	return join(theirs, fresh);
}

size_t plan_count_resumes(const struct drain_record *stored, int64_t now_s)
{
	size_t count = 0;

	for (size_t i = 0; i < stored->resume_count; i++)
		count += stored->resumes_s[i] <= now_s && now_s - stored->resumes_s[i] < DAY_S;
	return count;
}

void plan_add_resume(struct drain_record *stored, int64_t now_s)
{
	if (stored->resume_count == DRAIN_MAX_RESUMES)
		memmove(stored->resumes_s, stored->resumes_s + 1,
			--stored->resume_count * sizeof(*stored->resumes_s));
	stored->resumes_s[stored->resume_count++] = now_s;
}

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
	if (same(state->reason, facts->stored->ours))
		return state->reason_time_s == facts->stored->reason_time_s && !facts->stored->open;
	return (same(state->reason, "Epilog error") || same(state->reason, "Prolog error")) &&
	       (state->reason_time_s + CLOCK_SKEW_S >= facts->undelivered->since_s ||
		facts->undelivered->since_s > facts->now_s); /* by a clock that was ahead */
}

/* What Slurm appends to a reason, with a new time, as it reboots a node or loses touch with it. */
static bool is_added_by_slurm(const char *text)
{
	static const char *const additions[] = { " : reboot issued", " : reboot timed out",
						 " : Not responding", " : ResumeTimeout reached" };

	for (size_t i = 0; i < ARRAY_SIZE(additions); i++) {
		const char *rest = text_after(text, additions[i]);
		if (rest)
			return !*rest || is_added_by_slurm(rest);
	}
	return false;
}

static bool is_as_we_left_it(const struct plan_facts *facts)
{
	const struct drain_record *stored = facts->stored;
	const char *rest = text_after(facts->state->reason, stored->ours);

	if (!stored->own || !rest)
		return false;
	return *rest ? is_added_by_slurm(rest)
		     : facts->state->reason_time_s == stored->reason_time_s;
}

static bool starts_like_a_fault(const char *text)
{
	if (text_after(text, "job ") || text_after(text, "action "))
		return true;
	for (size_t i = 0; config_check_sections[i]; i++) {
		const char *rest = text_after(text, config_check_sections[i]->name);
		if (rest && (*rest == ' ' || *rest == ':'))
			return true;
	}
	return false;
}

/* Whether each part of REASON is a fault as we word them. A drain that is held has another part. */
static bool is_wholly_ours(const char *reason)
{
	const char *part = text_after(reason, REASON_MARK);

	for (; part && starts_like_a_fault(part); part += strlen(SEPARATOR))
		if (!(part = strstr(part, SEPARATOR)))
			return true;
	return false;
}

/* Why lifting a drain, or rewording it, would undo what Slurm is doing with the node; or NULL. */
static const char *slurm_is_at_work(const struct controller_state *state)
{
	if (state->rebooting)
		return "it is due to reboot";
	if (state->down)
		return "it is down";
	if (state->powering_down)
		return "it is due to power down";
	return state->invalid ? "Slurm has refused its registration" : NULL;
}

static void plan_write(struct plan *plan, enum controller_change change, const char *ours)
{
	plan->step = PLAN_WRITE;
	plan->change = change;
	(void)text_copy(plan->ours, sizeof(plan->ours), ours);
}

static void plan_drain(struct plan *plan, const struct plan_facts *facts, const char *faults)
{
	const struct controller_state *state = facts->state;
	/* A DRAIN would clear a FAIL that somebody set. */
	bool fail = state->failed || facts->config->drain.state == CONFIG_STATE_FAIL;
	char ours[REASON_MAX];

	/*
	 * Slurm returns a node that it has set down itself only if the reason is still its own.
	 * Such a node takes no job, and once it is back the Prolog or the next check drains it.
	 */
	if (state->down && (state->rebooting || same(state->reason, "Not responding"))) {
		plan->step = PLAN_WAIT;
		plan->why_not = slurm_is_at_work(state);
		return;
	}

	(void)text_format(ours, sizeof(ours), "%s%s", faults, plan->held ? HELD : "");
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
	if (plan->held)
		return "it is to be resumed by hand";
	if (plan->resumes_used_up)
		return "max_resumes for a day is used up";
	return NULL;
}

static void plan_own_recovery(struct plan *plan, const struct plan_facts *facts)
{
	const char *last = facts->stored->ours[0] ? facts->stored->ours : facts->state->reason;
	char ours[REASON_MAX];

	plan->resumes_used_up |=
		plan_count_resumes(facts->stored, facts->now_s) >= facts->config->drain.max_resumes;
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
	const char *last = facts->stored->ours;

	if (!state->drained && !state->failed)
		return;
	if (plan->forgotten) {
		plan->why_not =
			facts->config->drain.adopt && is_wholly_ours(state->reason)
				? "it bears an old drain of ours, which goes once every check passes"
				: "it bears an old drain of ours that is not on record here; resume it by hand";
	} else if (!plan->own) {
		plan->why_not = "someone else has drained it too, or changed the reason";
		if (reason_ends_with(state->reason, last) && !same(state->reason, last))
			plan_write(plan, CONTROLLER_SET_REASON, "");
	} else if (slurm_is_at_work(state)) {
		plan->step = PLAN_WAIT;
		plan->why_not = slurm_is_at_work(state);
	} else {
		plan_own_recovery(plan, facts);
	}
}

void plan_read_back(struct drain_record *stored, const struct controller_state *state)
{
	/* A write is confirmed by the next read, which after a timeout is that of a later run. */
	if (!reason_ends_with(state->reason, stored->sent))
		return;
	memcpy(stored->ours, stored->sent, REASON_MAX);
	stored->sent[0] = '\0';
	stored->reason_time_s = state->reason_time_s;
}

struct plan plan_next(const struct plan_facts *facts)
{
	const struct controller_state *state = facts->state;
	const struct drain_record *stored = facts->stored;
	bool in_service = !state->drained && !state->failed && !state->down;
	bool unexplained = drained_for_our_hook(facts);
	bool afresh = in_service || unexplained;
	/* A node that was replaced, or has no disk, has lost the record of the drain that it bears.
	 */
	bool forgotten = !afresh && !stored->ours[0] && text_after(state->reason, REASON_MARK);
	bool adopted = forgotten && facts->config->drain.adopt && is_wholly_ours(state->reason) &&
		       (facts->checks_pass || facts->wanted[0]);
	bool own = afresh || adopted || is_as_we_left_it(facts);
	struct plan plan = {
		.own = own,
		.resumes_used_up = !afresh && stored->resumes_used_up,
		.held = facts->hold || (!afresh && stored->held),
		.forgotten = forgotten && !adopted,
		.reason = own ? "" : state->reason,
	};

	if (facts->wanted[0])
		plan_drain(&plan, facts, facts->wanted);
	else if (unexplained && !same(state->reason, facts->stored->ours))
		plan_drain(&plan, facts, facts->undelivered->ours);
	else
		plan_recovery(&plan, facts);
	return plan;
}

void plan_note(struct drain_record *stored, const struct plan *plan,
	       const struct controller_state *state, int64_t now_s)
{
	stored->resumes_used_up = plan->resumes_used_up;
	stored->held = plan->held;
	stored->forgotten = plan->forgotten && !plan->ours[0];

	if (plan->step == PLAN_WRITE) {
		stored->open = true;
		stored->own = plan->own;
		memcpy(stored->sent, plan->ours, REASON_MAX);
	} else if (plan->step == PLAN_RESUME) {
		plan_add_resume(stored, now_s);
		stored->open = stored->own = false;
	} else {
		stored->open = plan->ours[0] || plan->step == PLAN_WAIT || plan->forgotten;
		stored->own = plan->own && (state->drained || state->failed);
		stored->sent[0] = '\0';
		if (plan->ours[0]) {
			memcpy(stored->ours, plan->ours, REASON_MAX);
			stored->reason_time_s = state->reason_time_s;
		}
	}
}
