/* Whether a uid may be cleaned up after, and which other ids go with it. */
#pragma once

#include "cleanup/pass.h"
#include "sweep/uid_set.h"

enum standing {
	ORDINARY, /* provably not exempt */
	EXEMPT,
	STANDING_UNKNOWN,
};

struct account {
	enum standing standing;
	char why[TEXT_MAX]; /* unless it is ordinary */
	struct uid_set uids;
};

/* Whether UID is exempt by its number alone, with the reason in WHY. Pure. */
bool account_is_plainly_exempt(const struct config *config, uid_t uid, char why[static TEXT_MAX]);

/* Look up the owner of JOB. The name service is asked only if need be, and under a deadline. */
void account_look_up(const struct pass *pass, const struct job *job, struct account *account);

/* Whether /etc/subuid gives UID to somebody. In doubt, true. */
bool account_is_subordinate(uid_t uid);
