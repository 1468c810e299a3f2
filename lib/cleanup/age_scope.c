#include "cleanup/scope.h"

#include <string.h>
#include <time.h>

#include "cleanup/account.h"
#include "cleanup/background.h"
#include "cleanup/folders.h"
#include "cleanup/shelter.h"
#include "cleanup/vacancy.h"
#include "cleanup/worker.h"
#include "ledger/lock.h"
#include "ledger/mark.h"
#include "sys/child.h"
#include "sys/scope.h"

/* More owners than this wait for the next round. */
enum {
	MAX_OWNERS = 4096,
	ROUND_MS = 60 * 60 * 1000
};

/* Who has old entries. It is in shared memory. */
struct owners {
	const struct pass *pass;
	pthread_mutex_t lock;
	size_t count;
	uid_t uids[MAX_OWNERS];
};

static struct policy by_age(bool (*may_age)(uid_t uid, void *data), void *data)
{
	return (struct policy){
		.rule = POLICY_BY_AGE, .now_s = time(NULL), .may_age = may_age, .may_age_data = data
	};
}

static bool note_owner(uid_t uid, void *data)
{
	struct owners *owners = data;
	char why[TEXT_MAX];
	size_t index = 0;

	(void)pthread_mutex_lock(&owners->lock);
	while (index < owners->count && owners->uids[index] != uid)
		index++;
	if (index == owners->count && index < MAX_OWNERS &&
	    !account_is_plainly_exempt(owners->pass->config, uid, why))
		owners->uids[owners->count++] = uid;
	(void)pthread_mutex_unlock(&owners->lock);
	return false;
}

static int find_owners(struct sweep *sweep, void *data)
{
	struct owners *owners = data;
	struct policy policy = by_age(note_owner, owners);

	return folders_sweep(owners->pass, sweep, &policy);
}

static bool is_owner(uid_t uid, void *data)
{
	return uid == ((const struct vacancy *)data)->owner->uid;
}

static int remove_old_entries(struct sweep *sweep, void *data)
{
	const struct vacancy *vacancy = data;
	struct policy policy = by_age(is_owner, data);

	return folders_sweep(vacancy->pass, sweep, &policy);
}

static bool owner_is_back(void *data)
{
	return user_has_process(((const struct vacancy *)data)->owner->uid) ||
	       vacancy_is_over(data);
}

/* One user at a time, under their lock, so that no job starts inside the sweep of its owner. */
static void age_entries_of(struct pass *pass, uid_t uid)
{
	auto_vacancy struct vacancy vacancy = VACANCY_NONE;
	struct worker worker = { .work = remove_old_entries,
				 .must_give_way = owner_is_back,
				 .data = &vacancy };
	struct job owner = { .uid = uid };
	struct account account;
	char why[TEXT_MAX];

	/* A container's files are its owner's, who may well be here. */
	if (user_has_process(uid) || account_is_subordinate(uid))
		return;
	account_look_up(pass, &owner, &account);
	if (account.standing != ORDINARY || vacancy_claim(&vacancy, pass, &owner) != ABSENT)
		return;

	int rc = worker_run(pass, &worker);
	if (rc < 0 && !worker_was_stopped(rc))
		event_add_problem(&pass->event, "%s", worker_explain(pass, rc, why));
}

static void age_all(struct site *site)
{
	auto_pass struct pass pass = { 0 };
	auto_close int lock = lock_take("age.round", LOCK_EXCLUSIVE, deadline_in(0));
	if (lock < 0 || pass_open(&pass, site, "age", deadline_in(ROUND_MS / 2)) < 0)
		return;

	struct owners *owners = shared_alloc(sizeof(*owners));
	if (!owners)
		return;
	owners->pass = &pass;
	(void)worker_run(&pass, &(struct worker){ .work = find_owners, .data = owners });

	pass.deadline = deadline_in(ROUND_MS / 2);
	for (size_t index = 0; index < owners->count; index++)
		age_entries_of(&pass, owners->uids[index]);
	shared_free(owners, sizeof(*owners));

	event_set_scope(&pass.event, SCOPE_AGE, RESULT_DONE, "");
	if (event_has_removed(&pass.event) || pass.event.problem_count > 0)
		pass_report(&pass);
}

/* Under a lock, so that only one of the Epilogs that end together finds it due. */
static bool take_turn(const struct config *config)
{
	if (mark_is_fresh(MARK_AGED, config->age_interval_ms))
		return false;

	auto_close int lock = lock_take("age.turn", LOCK_EXCLUSIVE, deadline_in(0));
	return lock >= 0 && !mark_is_fresh(MARK_AGED, config->age_interval_ms) &&
	       mark_set(MARK_AGED) == 0;
}

void age_scope_start(struct pass *pass)
{
	if (!pass_has_scope(pass, CONFIG_SCOPE_AGE)) {
		event_set_scope(&pass->event, SCOPE_AGE, RESULT_SKIPPED, "not in scopes");
		return;
	}
	if (!take_turn(pass->config)) {
		event_set_scope(&pass->event, SCOPE_AGE, RESULT_SKIPPED, "not due");
		return;
	}

	int rc = background_start(pass, "tidynode-age", age_all);
	if (rc < 0)
		(void)mark_clear(MARK_AGED);
	event_set_scope(&pass->event, SCOPE_AGE, rc < 0 ? RESULT_OWED : RESULT_STARTED,
			rc < 0 ? strerror(-rc) : "");
}
