#include "cleanup/vacancy.h"

#include <string.h>

#include "cleanup/shelter.h"
#include "ledger/lock.h"
#include "sys/scope.h"

static struct subject subject_of(const struct vacancy *vacancy)
{
	if (vacancy->owner)
		return (struct subject){ SUBJECT_USER, vacancy->owner->uid };
	return (struct subject){ .kind = SUBJECT_ANYONE };
}

enum presence vacancy_claim(struct vacancy *vacancy, const struct pass *pass,
			    const struct job *owner)
{
	vacancy->pass = pass;
	vacancy->owner = owner;
	/* Epilogs that all queued for the lock would find each other ended, and sweep in turn. */
	if (pass->hook_job_id && presence_is_recorded(pass, subject_of(vacancy), vacancy->why))
		return PRESENT_RECORDED;

	vacancy->lock = lock_take(owner ? LOCK_USER(owner->uid) : LOCK_IDLE, LOCK_EXCLUSIVE,
				  pass->deadline);
	if (vacancy->lock < 0) {
		(void)text_printed(vacancy->why, "cannot take the lock: %s",
				   strerror(-vacancy->lock));
		return PRESENCE_UNKNOWN;
	}

	enum presence presence =
		presence_find(pass, subject_of(vacancy), &vacancy->census, vacancy->why);
	return presence == ABSENT ? shelter_find(pass->config, owner, vacancy->why) : presence;
}

bool vacancy_is_over(void *data)
{
	struct vacancy *vacancy = data;

	return presence_has_arrived(vacancy->pass, subject_of(vacancy), &vacancy->census) ||
	       shelter_find(vacancy->pass->config, vacancy->owner, vacancy->why) != ABSENT;
}

void vacancy_release(struct vacancy *vacancy)
{
	close_fdp(&vacancy->lock);
	census_free(&vacancy->census);
}

int vacancy_defer(struct pass *pass, enum event_scope scope, struct debt *debt,
		  enum presence presence, const char *why)
{
	if (presence == PRESENT_RECORDED) {
		event_set_scope(&pass->event, scope, RESULT_SKIPPED, why);
		/* A hook may not have the lock, and that job may just have failed and owed it. */
		if (!pass->hook_job_id)
			pass_paid(pass, debt);
		return 0;
	}
	event_set_scope(&pass->event, scope, RESULT_OWED, why);
	return pass_owe(pass, debt, why);
}
