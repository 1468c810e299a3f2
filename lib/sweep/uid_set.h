/* The ids that count as one user: the uid, and the subordinate ids of rootless containers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum {
	UID_SET_MAX_RANGES = 32
};

struct uid_range {
	uid_t first;
	uid_t last;
};

struct uid_set {
	uid_t uid;
	size_t range_count;
	struct uid_range ranges[UID_SET_MAX_RANGES];
};

static inline struct uid_set uid_set_of(uid_t uid)
{
	return (struct uid_set){ .uid = uid };
}

bool uid_set_has(const struct uid_set *set, uid_t uid);

/*
 * Add the ranges that /etc/subuid gives to the set's uid, or to NAME if that is not NULL. Lists
 * every account, so it waits for the name service. Returns 0, or -errno with SET unchanged:
 * -ENOTUNIQ if a range overlaps an account or another user's range, -E2BIG for too many ranges.
 */
int uid_set_add_subordinate(struct uid_set *set, const char *name);

/* The pure part of the above, which knows no accounts. Passes over malformed lines. */
int uid_set_parse_subordinate(struct uid_set *set, const char *name, const char *text);
