#include "cleanup/settle.h"

#include <errno.h>
#include <time.h>

#include "cleanup/action.h"
#include "cleanup/arrival.h"
#include "cleanup/departure.h"
#include "cleanup/reaper.h"
#include "cleanup/records.h"
#include "cleanup/scope.h"
#include "cleanup/vacancy.h"
#include "drain/fault.h"
#include "ledger/lock.h"
#include "sys/scope.h"

/* The node waits for an Epilog, and a debt may be stuck on a dead mount. */
enum {
	EPILOG_SHARE_MS = 5000,
	REAPER_PATIENCE_MS = 2000
};

struct settlement {
	struct pass *pass;
	struct deadline deadline;
	unsigned int paid;
};

/* Run PAY under the lock of DEBT's job, if that job is provably over. */
static void with_job_over(struct pass *pass, struct debt *debt,
			  void (*pay)(struct pass *, struct debt *))
{
	auto_census struct census census = { 0 };
	uint32_t id = debt->job.id;
	char why[TEXT_MAX];

	auto_close int lock = lock_take(LOCK_JOB(id), LOCK_EXCLUSIVE, deadline_in(0));
	if (lock < 0)
		return;
	if (debt_reload(debt) == 0 && debt->job.id == id &&
	    presence_find(pass, (struct subject){ SUBJECT_JOB, id }, &census, why) == ABSENT)
		pay(pass, debt);
	lock_retire(LOCK_JOB(id));
}

static void pay_job(struct pass *pass, struct debt *debt)
{
	/* Its time of ending may be from before a reboot. */
	debt->job.state = JOB_LIVE;
	departure_note(pass, &debt->job, JOB_ENDED);
	departure_pay(pass, debt);
}

static void retry_action(struct pass *pass, struct debt *debt)
{
	auto_vacancy struct vacancy vacancy = VACANCY_NONE;
	enum config_scope scope = action_scope_of(pass->config, debt);

	if (scope == CONFIG_SCOPE_JOB)
		with_job_over(pass, debt, action_retry);
	else if (!scope || vacancy_claim(&vacancy, pass,
					 scope == CONFIG_SCOPE_USER ? &debt->job : NULL) == ABSENT)
		action_retry(pass, debt);
}

static void pay(struct pass *pass, struct debt *debt)
{
	switch (debt->kind) {
	case DEBT_JOB:
		with_job_over(pass, debt, pay_job);
		break;
	case DEBT_USER:
		(void)user_scope(pass, &debt->job);
		break;
	case DEBT_IDLE:
		(void)idle_scope(pass, &debt->job);
		break;
	case DEBT_ACTION:
		retry_action(pass, debt);
		break;
	case DEBT_SETUP:
		with_job_over(pass, debt, arrival_retry);
		break;
	}
}

/* What this Epilog has just failed to do would fail again. What it left to another is theirs. */
static bool was_just_considered(const struct event *event, const struct debt *debt)
{
	const struct job *own = event->job;

	if (!own)
		return false;
	if (debt->job.id == own->id && debt->job.generation == own->generation)
		return true;
	if (debt->kind == DEBT_USER)
		return debt->job.uid == own->uid && event->scopes[SCOPE_USER].result != RESULT_NONE;
	return debt->kind == DEBT_IDLE && event->scopes[SCOPE_IDLE].result != RESULT_NONE;
}

static bool is_for_now(const struct pass *pass, const struct debt *debt)
{
	const struct job *job = &debt->job;

	if (was_just_considered(&pass->event, debt))
		return false;
	if (debt->kind == DEBT_ACTION || debt->kind == DEBT_SETUP)
		return !pass->hook_job_id;
	return debt->kind != DEBT_JOB || job->duties != DUTY_SCRATCH ||
	       job->keep_until_s <= time(NULL);
}

/* A debt that stays as it was would fill the log with one line for each try. */
static bool is_news(const struct pass *pass, bool paid)
{
	bool ran = pass->event.action_count > 0;

	for (enum event_scope scope = 0; scope < SCOPE_COUNT; scope++)
		ran |= pass->event.scopes[scope].result == RESULT_DONE;
	return pass->new_fault || event_has_removed(&pass->event) || (paid && ran);
}

static int settle_one(const struct debt *stored, void *data)
{
	struct settlement *settlement = data;
	if (!is_for_now(settlement->pass, stored))
		return 0;

	/* One that is stuck on a dead mount must leave time for those after it. */
	struct deadline share = deadline_in(deadline_left_ms(settlement->deadline) * 2L / 3);
	auto_pass struct pass pass = { 0 };
	if (deadline_passed(share) || pass_open(&pass, settlement->pass->site, "owed", share) < 0)
		return 1;

	struct debt debt = *stored;
	pass.event.job = &stored->job;
	pass.prolog_missed = settlement->pass->prolog_missed;
	pay(&pass, &debt);

	bool paid = debt_reload(&debt) == -ENOENT;
	settlement->paid += paid;
	settlement->pass->faulted |= pass.new_fault;
	settlement->pass->new_fault |= pass.new_fault;
	if (is_news(&pass, paid))
		pass_report(&pass);
	return 0;
}

static unsigned int settle_debts(struct pass *pass)
{
	struct settlement settlement = { .pass = pass, .deadline = pass->deadline };

	if (pass->hook_job_id)
		settlement.deadline = deadline_earlier(
			pass->deadline,
			deadline_in(pass->config->processes.grace_ms + EPILOG_SHARE_MS));
	if (pass_may_destroy(pass))
		(void)debt_each_due(settle_one, &settlement);
	return settlement.paid;
}

void settle_after_job(struct pass *pass)
{
	/* One at a time, or each of many Epilogs would look at the debts of all the others. */
	auto_close int lock = lock_take("settle", LOCK_EXCLUSIVE, deadline_in(0));
	if (lock == -ETIMEDOUT)
		return;

	(void)settle_debts(pass);
	records_drop_ended(pass);
}

/* So that one check can both see the cause gone and lift the drain. */
static void await_reaper_if_faulted(const struct pass *pass)
{
	auto_faults struct faults faults = { 0 };
	struct deadline deadline =
		deadline_earlier(pass->deadline, deadline_in(REAPER_PATIENCE_MS));
	int64_t pause_us = 0;

	(void)faults_load(&faults);
	while (faults.count > 0 && reaper_is_busy() && deadline_pause(deadline, &pause_us))
		continue;
}

struct upkeep settle_everything(struct pass *pass, enum records_mode mode)
{
	struct upkeep upkeep = { .lost_jobs = records_end_lost(pass, mode) };
	if (mode == RECORDS_CHANGE_NOTHING)
		return upkeep;

	upkeep.debts_paid = settle_debts(pass);
	records_drop_ended(pass);
	state_drop_drafts();
	if (pass->site->config_valid)
		age_scope_start(pass);
	if (pass_may_destroy(pass)) {
		reaper_retry(pass);
		await_reaper_if_faulted(pass);
	}
	return upkeep;
}
