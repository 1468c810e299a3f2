#include "cleanup/presence.h"

#include <inttypes.h>

#include "ledger/ledger.h"
#include "ledger/mark.h"

static bool concerns(const struct resident *resident, struct subject subject)
{
	switch (subject.kind) {
	case SUBJECT_JOB:
		return resident->id == subject.id;
	case SUBJECT_USER:
		return resident->uid == subject.id;
	default:
		return true;
	}
}

static enum presence judge_one(const struct resident *resident, struct subject subject)
{
	/* An Epilog that is still at its job's scope comes to the wider ones after us. */
	bool comes_after_us = resident->ending && !resident->own && subject.kind != SUBJECT_JOB;

	if (!resident_is_live(resident))
		return comes_after_us && concerns(resident, subject) ? PRESENT_RECORDED : ABSENT;
	if (concerns(resident, subject))
		return resident->recorded ? PRESENT_RECORDED : PRESENT_OTHERWISE;
	if (subject.kind == SUBJECT_USER && resident->uid == JOB_UID_UNKNOWN)
		return PRESENCE_UNKNOWN;
	return ABSENT;
}

static void explain(const struct resident *resident, enum presence presence,
		    char why[static TEXT_MAX])
{
	const char *name = resident->id ? TEXT("%" PRIu32, resident->id) : resident->sluid;

	if (presence == PRESENCE_UNKNOWN)
		(void)text_printed(why, "the owner of job %s is unknown", name);
	else
		(void)text_printed(why, "job %s is %s", name,
				   resident_is_live(resident) ? "here" : "ending too");
}

enum presence presence_judge(const struct census *census, struct subject subject,
			     char why[static TEXT_MAX])
{
	enum presence verdict = ABSENT;

	why[0] = '\0';
	for (size_t index = 0; index < census->count; index++) {
		enum presence presence = judge_one(&census->residents[index], subject);
		/* The more certain reason comes earlier in the enum. */
		if (presence != ABSENT && (verdict == ABSENT || presence < verdict)) {
			verdict = presence;
			explain(&census->residents[index], presence, why);
		}
	}
	return verdict;
}

struct glance {
	const struct pass *pass;
	struct subject subject;
	char *why;
};

static int judge_name(const struct ledger_name *name, void *data)
{
	const struct glance *glance = data;
	struct resident resident = { .id = name->id,
				     .uid = name->uid,
				     .recorded = name->state == JOB_LIVE,
				     .ending = name->state == JOB_ENDING,
				     .ended_ms = RESIDENT_NEVER,
				     .stepd_started_ms = RESIDENT_NEVER };

	if (pass_knows_over(glance->pass, name->id, name->generation) ||
	    judge_one(&resident, glance->subject) != PRESENT_RECORDED)
		return 0;
	explain(&resident, PRESENT_RECORDED, glance->why);
	return 1;
}

bool presence_is_recorded(const struct pass *pass, struct subject subject,
			  char why[static TEXT_MAX])
{
	return ledger_each_name(judge_name, &(struct glance){ pass, subject, why }) > 0;
}

static bool could_be_proof(const struct pass *pass, const struct census *census)
{
	const struct site *site = pass->site;

	for (size_t index = 0; index < census->count; index++)
		if (resident_is_unrecorded(&census->residents[index]))
			return false;
	return !pass->prolog_missed && !census->blind_spot[0] && site->slurmconf_error == 0 &&
	       slurmconf_prolog_at_alloc(&site->slurmconf);
}

bool presence_ledger_is_proof(const struct pass *pass, const struct census *census)
{
	return could_be_proof(pass, census) && mark_is_set(MARK_MATCHED);
}

static int match_with_controller(const struct pass *pass, struct census *census)
{
	(void)mark_clear(MARK_MATCHED);

	int rc = census_take(pass, CENSUS_CONTROLLER, census);
	if (rc == 0 && census->prolog_at_alloc && could_be_proof(pass, census))
		(void)mark_set(MARK_MATCHED);
	return rc;
}

static bool has_ended_here(const struct census *census, struct subject subject)
{
	const struct resident *resident =
		subject.kind == SUBJECT_JOB ? census_find(census, subject.id, "") : NULL;

	return resident && resident->ended_ms != RESIDENT_NEVER && !census->blind_spot[0];
}

static enum presence unknown(const struct census *census, char why[static TEXT_MAX])
{
	(void)text_printed(why, "cannot tell who is here: %s", census->error);
	return PRESENCE_UNKNOWN;
}

enum presence presence_find(const struct pass *pass, struct subject subject, struct census *census,
			    char why[static TEXT_MAX])
{
	/* Each look costs more than the last, and most questions end at the first. */
	if (presence_is_recorded(pass, subject, why))
		return PRESENT_RECORDED;
	if (census_take(pass, CENSUS_LOCAL, census) < 0)
		return unknown(census, why);

	enum presence presence = presence_judge(census, subject, why);
	if (presence == PRESENT_RECORDED)
		return presence;
	if (presence == ABSENT &&
	    (has_ended_here(census, subject) || presence_ledger_is_proof(pass, census)))
		return ABSENT;

	char blind_spot[TEXT_MAX];
	(void)text_copy(blind_spot, sizeof(blind_spot), census->blind_spot);
	if (match_with_controller(pass, census) == 0)
		return presence_judge(census, subject, why);
	if (presence == PRESENT_OTHERWISE)
		return presence;

	(void)unknown(census, why);
	if (blind_spot[0])
		(void)text_append(why, TEXT_MAX, "; %s", blind_spot);
	return PRESENCE_UNKNOWN;
}

bool presence_has_arrived(const struct pass *pass, struct subject subject,
			  const struct census *before)
{
	auto_census struct census now = { 0 };
	if (census_take(pass, CENSUS_LOCAL, &now) < 0)
		return true;

	for (size_t index = 0; index < now.count; index++) {
		struct resident *resident = &now.residents[index];
		const struct resident *known = census_find(before, resident->id, resident->sluid);

		/* What the controller said of a job without a record still holds. */
		if (known && !resident->recorded) {
			resident->uid = known->uid;
			resident->word = known->word;
			resident->asked_ms = known->asked_ms;
		}
		if (resident_is_live(resident) && judge_one(resident, subject) != ABSENT)
			return true;
	}
	return false;
}
