#include "admin/history/summary.h"

#include <criterion/criterion.h>

#include "admin/history/services.h"
#include "sys/scope.h"
#include "sys/text.h"

static const struct tally_sums once = { .count = 1, .bytes = 10 };

Test(tally, keeps_the_totals_and_the_frequent_names_among_many)
{
	auto_free struct tally *tally = calloc(1, sizeof(*tally));
	const unsigned names = 3 * TALLY_ROWS;

	for (unsigned i = 0; i < names; i++) {
		(void)tally_add(tally, TEXT("rare %u", i), "", once);
		if (i % 100 == 0)
			(void)tally_add(tally, i < 2 * TALLY_ROWS ? "early" : "late", "", once);
	}
	tally_keep_highest(tally, 2);
	cr_assert_str_eq(tally->rows[0].name, "early");
	cr_assert_str_eq(tally->rows[1].name, "late");
	cr_assert_eq(tally->rows[0].sums.count + tally->rows[1].sums.count, names / 100 + 1);
	cr_assert_eq(tally->rest.count, names);
	cr_assert_eq(tally->rest.bytes, 10 * names);
}

Test(seen, forgets_only_when_it_is_nearly_full_and_says_so)
{
	auto_free struct seen *seen = calloc(1, sizeof(*seen));
	char key[16];
	unsigned count = 0;
	bool all_new = true;

	while (!seen->has_forgotten) {
		(void)text_format(key, sizeof(key), "%u", count++);
		all_new &= seen_is_new(seen, key);
	}
	cr_assert(all_new);
	cr_assert_gt(count, ARRAY_SIZE(seen->slots) / 3);
	cr_assert_not(seen_is_new(seen, key));
}

Test(services, are_told_from_what_users_start)
{
	static const struct {
		const char *cgroup;
		enum process_origin origin;
		const char *glob;
	} cases[] = {
		{ "/system.slice/a.service", ORIGIN_SERVICE, "/system.slice/a.service" },
		{ "/site.slice/a.services.service/b", ORIGIN_SERVICE,
		  "/site.slice/a.services.service" },
		{ "/s.slice/a\\xc3\\xa9\\\\x2d.service", ORIGIN_SERVICE,
		  "/s.slice/a???x2d.service" },
		{ "/system.slice/docker-1f.scope", ORIGIN_SERVICE, "/system.slice/docker-*.scope" },
		{ "/user.slice/user-5.slice/session-1.scope", ORIGIN_LOGIN, NULL },
		{ "/user.slice/user-5.slice/user@5.service/init.scope", ORIGIN_USER, NULL },
		{ "/user.slice/user-5.slice/user@5.service/app.slice/a.service", ORIGIN_UNKNOWN,
		  NULL },
		{ "/system.slice/slurmd.service", ORIGIN_USER, NULL },
		{ "/system.slice/n1_slurmstepd.scope/job_1/a.service", ORIGIN_USER, NULL },
		{ "/slurm/uid_5/job_1/a.service", ORIGIN_UNKNOWN, NULL },
		{ "/system.slice/sshd.service", ORIGIN_USER, NULL },
		{ "/system.slice/cron.service", ORIGIN_USER, NULL },
		{ "", ORIGIN_UNKNOWN, NULL },
	};
	char glob[TALLY_NAME_SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		cr_assert_eq(services_classify("a", cases[i].cgroup, glob), cases[i].origin, "%s",
			     cases[i].cgroup);
		cr_assert(!cases[i].glob || strcmp(glob, cases[i].glob) == 0, "%s", glob);
	}
	cr_assert_eq(services_classify("sshd", "/system.slice/sshd.service", glob), ORIGIN_LOGIN);
	cr_assert_eq(services_classify("a", TEXT("/%0200d.service", 0), glob), ORIGIN_SERVICE);
	cr_assert_eq(glob[strlen(glob) - 1], '*');
}

static void add_file(struct summary *summary, const char *node, const char *mode, int bytes)
{
	json_auto_t *event =
		json_pack("{ss ss s[{ss ss si si}]}", "node", node, "mode", mode, "items", "kind",
			  "file", "name", "/var/lib/cache/a1/b", "uid", 5, "bytes", bytes);

	summary_add(summary, event);
}

Test(summary, counts_a_file_again_only_on_another_node_or_after_it_really_went)
{
	auto_free struct summary *summary = calloc(1, sizeof(*summary));
	const struct tally_row *row = &summary->parts[PART_FOLDERS].rows[0];

	add_file(summary, "n1", "report", 100);
	add_file(summary, "n1", "report", 300);
	add_file(summary, "n1", "enforce", 300);
	cr_assert(row->sums.count == 1 && row->sums.bytes == 300 && row->nodes == 1);
	add_file(summary, "n1", "enforce", 300);
	add_file(summary, "n2", "report", 0);
	cr_assert(row->sums.count == 3 && row->sums.bytes == 600 && row->nodes == 2);
	cr_assert_str_eq(row->name, "/var/lib/cache");
	cr_assert_str_eq(summary->parts[PART_ENTRIES].rows[0].name, "/var/lib/cache/a*");
}

Test(summary, counts_a_real_drain_once_and_passes_over_a_resume)
{
	auto_free struct summary *summary = calloc(1, sizeof(*summary));
	const struct tally *drains = &summary->parts[PART_DRAINS];

	for (int run = 0; run < 3; run++) {
		json_auto_t *event = json_pack("{ss s{ss sb ss}}", "node", "n1", "drain", "action",
					       run < 2 ? "drained" : "resumed", "changed", run != 1,
					       "reason", "tidynode: no disk");
		summary_add(summary, event);
	}
	cr_assert(drains->count == 1 && drains->rows[0].sums.count == 1);
}
