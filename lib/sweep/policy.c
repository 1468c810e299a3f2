#include "sweep/policy.h"

#include <fnmatch.h>
#include <sys/param.h>
#include <sys/stat.h>

/* How far ahead a time may be and still be honest: a long sweep, or a file server's clock. */
enum {
	FUTURE_SLACK_S = 24 * 60 * 60,
};

static bool matches_keep(const struct policy *policy, const char *name)
{
	for (char *const *glob = policy->keep; glob && *glob; glob++)
		if (fnmatch(*glob, name, 0) == 0)
			return true;
	return false;
}

static bool may_be_in_group(const struct policy *policy, gid_t gid)
{
	for (size_t i = 0; i < policy->group_count; i++)
		if (policy->groups[i] == gid)
			return true;
	return !policy->groups;
}

static enum sweep_verdict judge_anothers(const struct policy *policy,
					 const struct policy_entry *entry)
{
	if (!S_ISDIR(entry->mode) || entry->mode & S_IXOTH)
		return SWEEP_OTHER_OWNER;
	/* With an access list, the group's bits are the most that it grants to anyone. */
	if (entry->mode & S_IXGRP && (entry->has_acl || may_be_in_group(policy, entry->gid)))
		return SWEEP_OTHER_OWNER;
	return SWEEP_CLOSED;
}

static enum sweep_verdict judge_by_owner(const struct policy *policy,
					 const struct policy_entry *entry)
{
	bool owned = uid_set_has(policy->uids, entry->uid);

	if ((owned || S_ISDIR(entry->mode)) && matches_keep(policy, entry->name))
		return SWEEP_KEEP_GLOB;
	return owned ? SWEEP_REMOVED : judge_anothers(policy, entry);
}

/* A user can set two of the times, and must not make a file immortal by dating it ahead. */
static int64_t newest_time(const struct policy_entry *entry, int64_t now_s)
{
	int64_t newest_s = MAX(entry->changed_s, entry->born_s);

	if (entry->accessed_s <= now_s + FUTURE_SLACK_S)
		newest_s = MAX(newest_s, entry->accessed_s);
	if (entry->modified_s <= now_s + FUTURE_SLACK_S)
		newest_s = MAX(newest_s, entry->modified_s);
	return newest_s;
}

static enum sweep_verdict judge_by_age(const struct policy *policy,
				       const struct policy_entry *entry)
{
	if (!policy->may_age(entry->uid, policy->may_age_data))
		return judge_anothers(policy, entry);
	if (newest_time(entry, policy->now_s) >= policy->now_s - policy->max_age_s)
		return SWEEP_RECENT;
	return SWEEP_REMOVED;
}

static enum sweep_verdict judge_by_rule(const struct policy *policy,
					const struct policy_entry *entry)
{
	if (policy->rule == POLICY_BY_OWNER)
		return judge_by_owner(policy, entry);
	if (policy->rule == POLICY_BY_AGE)
		return judge_by_age(policy, entry);
	if (entry->at_top && policy->uids && !uid_set_has(policy->uids, entry->uid))
		return S_ISDIR(entry->mode) ? SWEEP_CLOSED : SWEEP_OTHER_OWNER;
	return SWEEP_REMOVED;
}

enum sweep_verdict policy_judge(const struct policy *policy, const struct policy_entry *entry)
{
	enum sweep_verdict verdict = judge_by_rule(policy, entry);

	if (verdict == SWEEP_REMOVED && policy->keep_folders && S_ISDIR(entry->mode))
		return SWEEP_KEEP_FOLDERS;
	return verdict;
}

bool policy_enters(enum sweep_verdict verdict)
{
	return verdict != SWEEP_CLOSED && verdict != SWEEP_KEEP_GLOB;
}
