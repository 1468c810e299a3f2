#include <criterion/criterion.h>
#include <sys/stat.h>

#include "sweep/policy.h"

enum {
	ALICE = 2001,
	BOB = 2002,
	DAY = 86400,
	NOW = 1000 * DAY,
};

static const struct uid_set alice = { .uid = ALICE };
static const gid_t alices_groups[] = { 100, 200 };
static char *const keep[] = { "krb5cc_*", NULL };

static bool is_alice(uid_t uid, void *data)
{
	(void)data;
	return uid == ALICE;
}

static const struct policy by_owner = {
	.rule = POLICY_BY_OWNER,
	.uids = &alice,
	.keep = keep,
	.groups = alices_groups,
	.group_count = 2,
};

static const struct policy by_age = {
	.rule = POLICY_BY_AGE,
	.keep = keep,
	.now_s = NOW,
	.max_age_s = 7 * DAY,
	.may_age = is_alice,
};

#define judge(policy, ...) policy_judge(&(policy), &(struct policy_entry){ __VA_ARGS__ })

Test(policy, removes_the_users_entries_only)
{
	cr_assert_eq(judge(by_owner, "a", .mode = S_IFREG, .uid = ALICE), SWEEP_REMOVED);
	cr_assert_eq(judge(by_owner, "a", .mode = S_IFDIR, .uid = ALICE), SWEEP_REMOVED);
	cr_assert_eq(judge(by_owner, "a", .mode = S_IFREG, .uid = BOB), SWEEP_OTHER_OWNER);
}

Test(policy, keeps_what_matches_a_glob_until_it_is_old)
{
	cr_assert_eq(judge(by_owner, "krb5cc_1", .mode = S_IFREG, .uid = ALICE), SWEEP_KEEP_GLOB);
	cr_assert_eq(judge(by_owner, "krb5cc_1", .mode = S_IFDIR | 0777), SWEEP_KEEP_GLOB);
	cr_assert_not(policy_enters(SWEEP_KEEP_GLOB));
	cr_assert_eq(judge(by_age, "krb5cc_1", .mode = S_IFREG, .uid = ALICE), SWEEP_REMOVED);
}

Test(policy, enters_anothers_folder_only_if_the_user_can)
{
	cr_assert(policy_enters(judge(by_owner, "a", .mode = S_IFDIR | 0701)));
	cr_assert(policy_enters(judge(by_owner, "a", .mode = S_IFDIR | 0710, .gid = 200)));
	cr_assert(policy_enters(judge(by_owner, "a", .mode = S_IFDIR | 0710, .has_acl = true)));
	cr_assert_not(policy_enters(judge(by_owner, "a", .mode = S_IFDIR | 0776, .gid = 300)));
	cr_assert_not(policy_enters(judge(by_owner, "a", .mode = S_IFDIR | 0766, .gid = 200)));
}

Test(policy, a_user_whose_groups_are_unknown_may_be_in_any)
{
	struct policy policy = { .rule = POLICY_BY_OWNER, .uids = &alice };

	cr_assert(policy_enters(judge(policy, "a", .mode = S_IFDIR | 0710, .gid = 300)));
	cr_assert_not(policy_enters(judge(policy, "a", .mode = S_IFDIR | 0700)));
}

Test(policy, can_keep_folders_and_still_enter_them)
{
	struct policy policy = by_owner;

	policy.keep_folders = true;
	cr_assert_eq(judge(policy, "a", .mode = S_IFDIR, .uid = ALICE), SWEEP_KEEP_FOLDERS);
	cr_assert_eq(judge(policy, "a", .mode = S_IFLNK, .uid = ALICE), SWEEP_REMOVED);
	cr_assert(policy_enters(SWEEP_KEEP_FOLDERS));
}

Test(policy, ages_by_the_newest_of_the_times)
{
	int64_t edge_s = NOW - 7 * DAY;

	cr_assert_eq(judge(by_age, "a", .uid = ALICE, .changed_s = edge_s - 1), SWEEP_REMOVED);
	cr_assert_eq(judge(by_age, "a", .uid = ALICE, .changed_s = edge_s), SWEEP_RECENT);
	cr_assert_eq(judge(by_age, "a", .uid = ALICE, .accessed_s = edge_s), SWEEP_RECENT);
	cr_assert_eq(judge(by_age, "a", .uid = ALICE, .modified_s = edge_s), SWEEP_RECENT);
	cr_assert_eq(judge(by_age, "a", .uid = ALICE, .born_s = edge_s), SWEEP_RECENT);
}

Test(policy, disbelieves_a_time_that_a_user_set_far_ahead)
{
	cr_assert_eq(judge(by_age, "a", .uid = ALICE, .modified_s = INT64_MAX), SWEEP_REMOVED);
	cr_assert_eq(judge(by_age, "a", .uid = ALICE, .accessed_s = NOW + 2 * DAY), SWEEP_REMOVED);
	cr_assert_eq(judge(by_age, "a", .uid = ALICE, .accessed_s = NOW + 60), SWEEP_RECENT);
	cr_assert_eq(judge(by_age, "a", .uid = ALICE, .changed_s = NOW + 2 * DAY), SWEEP_RECENT);
}

Test(policy, keeps_an_old_file_of_a_user_who_may_not_be_aged)
{
	cr_assert_eq(judge(by_age, "a", .mode = S_IFREG, .uid = BOB), SWEEP_OTHER_OWNER);
	cr_assert_eq(judge(by_age, "a", .mode = S_IFDIR | 0700, .uid = BOB), SWEEP_CLOSED);
}

Test(policy, everything_asks_for_an_owner_at_the_top_only)
{
	struct policy policy = { .rule = POLICY_EVERYTHING, .uids = &alice };

	cr_assert_eq(judge(policy, "a", .mode = S_IFDIR, .uid = BOB), SWEEP_REMOVED);
	cr_assert_eq(judge(policy, "a", true, .mode = S_IFDIR, .uid = ALICE), SWEEP_REMOVED);
	cr_assert_eq(judge(policy, "a", true, .mode = S_IFDIR | 0777, .uid = BOB), SWEEP_CLOSED);
}
