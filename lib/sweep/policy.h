/* Which entries of a file tree go. Pure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "sweep/sweep.h"
#include "sweep/uid_set.h"

enum policy_rule {
	POLICY_BY_OWNER,
	POLICY_BY_AGE,
	POLICY_EVERYTHING,
};

struct policy {
	enum policy_rule rule;
	bool keep_folders;
	bool detach_mounts; /* for a job's own folder; otherwise they stay and are reported */

	/*
	 * By owner: whose entries go. With POLICY_EVERYTHING, if not NULL: who must own the entries
	 * at the top, below which all goes.
	 */
	const struct uid_set *uids;
	/* By owner: globs for names that stay, a folder whole. Optional; ends with NULL. */
	char *const *keep;
	/* By owner: all groups of the user. If NULL, they may be in any. */
	const gid_t *groups;
	size_t group_count;

	/* By age: an entry goes if its newest time is more than max_age_s before now_s... */
	int64_t now_s;
	int64_t max_age_s;
	/* ...and this accepts its owner. A sweep makes one call at a time, from any thread. */
	bool (*may_age)(uid_t uid, void *data);
	void *may_age_data;
};

struct policy_entry {
	const char *name;
	bool at_top;
	bool has_acl;
	mode_t mode;
	uid_t uid;
	gid_t gid;
	int64_t accessed_s;
	int64_t modified_s;
	int64_t changed_s;
	int64_t born_s; /* 0 if unknown */
};

/* SWEEP_REMOVED, or why ENTRY stays. A folder goes only if all in it does. */
enum sweep_verdict policy_judge(const struct policy *policy, const struct policy_entry *entry);

/* Whether to look into a folder that got VERDICT. */
bool policy_enters(enum sweep_verdict verdict);
