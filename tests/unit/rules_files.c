#include <criterion/criterion.h>
#include <sys/stat.h>

#include "cleanup/rules.h"

enum {
	ALICE = 2001,
	BOB = 2002,
	DAY = 86400,
	NOW = 1000 * DAY,
};

static const struct uid_set alice = { .uid = ALICE };
static char *const keep[] = { "krb5cc_*", NULL };

static const struct file_rule by_owner = {
	.kind = FILES_BY_OWNER,
	.uids = &alice,
	.keep = keep,
};

static const struct file_rule by_age = {
	.kind = FILES_BY_AGE,
	.keep = keep,
	.now_s = NOW,
	.max_age_s = 7 * DAY,
	.uids = &alice,
};

#define judge(rule, ...) rules_judge_file(&(rule), &(struct file_facts){ __VA_ARGS__ })

Test(files, removes_the_users_entries_only)
{
	cr_assert_eq(judge(by_owner, "a", .mode = S_IFREG, .uid = ALICE), SWEEP_REMOVED);
	cr_assert_eq(judge(by_owner, "a", .mode = S_IFDIR, .uid = ALICE), SWEEP_REMOVED);
	cr_assert_eq(judge(by_owner, "a", .mode = S_IFREG, .uid = BOB), SWEEP_OTHER_OWNER);
}

Test(files, keeps_what_matches_a_glob_until_it_is_old)
{
	cr_assert_eq(judge(by_owner, "krb5cc_1", .mode = S_IFREG, .uid = ALICE), SWEEP_KEEP_GLOB);
	cr_assert_eq(judge(by_owner, "krb5cc_1", .mode = S_IFDIR | 0777), SWEEP_KEEP_GLOB);
	cr_assert_not(rules_enter_folder(SWEEP_KEEP_GLOB));
	cr_assert_eq(judge(by_age, "krb5cc_1", .mode = S_IFREG, .uid = ALICE), SWEEP_REMOVED);
}

Test(files, enters_anothers_folder_only_if_its_group_or_others_can)
{
	cr_assert(rules_enter_folder(judge(by_owner, "a", .mode = S_IFDIR | 0701)));
	cr_assert(rules_enter_folder(judge(by_owner, "a", .mode = S_IFDIR | 0710)));
	cr_assert_not(rules_enter_folder(judge(by_owner, "a", .mode = S_IFDIR | 0766)));
	cr_assert_not(rules_enter_folder(judge(by_owner, "a", .mode = S_IFDIR | 0700)));
}

Test(files, can_keep_folders_and_still_enter_them)
{
	struct file_rule rule = by_owner;

	rule.keep_folders = true;
	cr_assert_eq(judge(rule, "a", .mode = S_IFDIR, .uid = ALICE), SWEEP_KEEP_FOLDERS);
	cr_assert_eq(judge(rule, "a", .mode = S_IFLNK, .uid = ALICE), SWEEP_REMOVED);
	cr_assert(rules_enter_folder(SWEEP_KEEP_FOLDERS));
}

Test(files, ages_by_the_newest_of_the_times)
{
	int64_t edge_s = NOW - 7 * DAY;

	cr_assert_eq(judge(by_age, "a", .uid = ALICE, .changed_s = edge_s - 1), SWEEP_REMOVED);
	cr_assert_eq(judge(by_age, "a", .uid = ALICE, .changed_s = edge_s), SWEEP_RECENT);
	cr_assert_eq(judge(by_age, "a", .uid = ALICE, .accessed_s = edge_s), SWEEP_RECENT);
	cr_assert_eq(judge(by_age, "a", .uid = ALICE, .modified_s = edge_s), SWEEP_RECENT);
	cr_assert_eq(judge(by_age, "a", .uid = ALICE, .born_s = edge_s), SWEEP_RECENT);
}

Test(files, disbelieves_a_time_that_a_user_set_far_ahead)
{
	cr_assert_eq(judge(by_age, "a", .uid = ALICE, .modified_s = INT64_MAX), SWEEP_REMOVED);
	cr_assert_eq(judge(by_age, "a", .uid = ALICE, .accessed_s = NOW + 2 * DAY), SWEEP_REMOVED);
	cr_assert_eq(judge(by_age, "a", .uid = ALICE, .accessed_s = NOW + 60), SWEEP_RECENT);
	cr_assert_eq(judge(by_age, "a", .uid = ALICE, .changed_s = NOW + 2 * DAY), SWEEP_RECENT);
}

Test(files, keeps_an_old_file_of_a_user_who_may_not_be_aged)
{
	cr_assert_eq(judge(by_age, "a", .mode = S_IFREG, .uid = BOB), SWEEP_OTHER_OWNER);
	cr_assert_eq(judge(by_age, "a", .mode = S_IFDIR | 0700, .uid = BOB), SWEEP_CLOSED);
}

Test(files, everything_asks_for_an_owner_at_the_top_only)
{
	struct file_rule rule = { .kind = FILES_ALL, .uids = &alice };

	cr_assert_eq(judge(rule, "a", .mode = S_IFDIR, .uid = BOB), SWEEP_REMOVED);
	cr_assert_eq(judge(rule, "a", true, .mode = S_IFDIR, .uid = ALICE), SWEEP_REMOVED);
	cr_assert_eq(judge(rule, "a", true, .mode = S_IFDIR | 0777, .uid = BOB), SWEEP_CLOSED);
}
