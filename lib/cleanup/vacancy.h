/*
 * The right to clean up after a user, or after everybody. It is the lock that a Prolog waits for,
 * and the proof, found under that lock, that they are absent.
 */
#pragma once

#include "cleanup/presence.h"

struct vacancy {
	const struct pass *pass;
	const struct job *owner; /* NULL for everybody */
	int lock;
	struct census census;
	char why[TEXT_MAX]; /* unless they are absent */
};

#define auto_vacancy __attribute__((cleanup(vacancy_release)))
#define VACANCY_NONE ((struct vacancy){ .lock = -1 })

/*
 * Take the lock of OWNER's user, or the node's if that is NULL, and find out who is here. A hook
 * that finds a recorded job does without the lock.
 */
enum presence vacancy_claim(struct vacancy *vacancy, const struct pass *pass,
			    const struct job *owner);

/* Whether they have come back. It fits worker.must_give_way, with the vacancy first in its data. */
bool vacancy_is_over(void *data);

void vacancy_release(struct vacancy *vacancy);

/*
 * Close a scope that could not run because of PRESENCE: its DEBT passes to a job that is here, or
 * is owed. Returns as pass_owe() does.
 */
int vacancy_defer(struct pass *pass, enum event_scope scope, struct debt *debt,
		  enum presence presence, const char *why);
