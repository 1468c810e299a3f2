#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#include "state/owed.h"
#include "sys/record.h"
#include "sys/text.h"

static struct record record;

static struct record *holding(const char *text, size_t length)
{
	memcpy(record.text, text, length);
	record.length = length;
	return &record;
}

static int parse(const char *text)
{
	return record_parse(holding(text, strlen(text)), "kind", 2);
}

Test(record, reads_back_any_text)
{
	record_start(&record, "kind", 1);
	record_put(&record, "name", "a b\nend\n\\n");
	record_put(&record, "name", "");
	cr_assert_eq(record_finish(&record), 0);

	cr_assert_eq(record_parse(&record, "kind", 1), 1);
	const char *first = record_get(&record, "name");
	cr_assert_str_eq(first, "a b\nend\n\\n");
	cr_assert_str_empty(record_next(&record, "name", first));
	cr_assert_null(record_get(&record, "other"));
}

Test(record, is_torn_wherever_it_is_cut)
{
	static const char text[] = "kind 1\nkey value\nend\n";

	for (size_t length = 0; length < strlen(text); length++)
		cr_expect_eq(record_parse(holding(text, length), "kind", 1), -EBADMSG, "%zu",
			     length);
}

Test(record, tells_a_foreign_file_from_a_newer_one)
{
	cr_assert_eq(parse("#!/bin/sh\n"), -ENOMSG);
	cr_assert_eq(parse("kindred 1\nend\n"), -ENOMSG);
	cr_assert_eq(parse("kind 3\nend\n"), -EPROTONOSUPPORT);
	cr_assert_eq(parse("kind 2\nunknown key\nend\nleft over"), 2);
}

Test(record, refuses_what_does_not_fit)
{
	record_start(&record, "kind", 1);
	for (int line = 0; line < RECORD_MAX; line++)
		record_put_number(&record, "line", line);
	cr_assert_eq(record_finish(&record), -EFBIG);
}

/* As the first release stores it. Every later one must read this. */
Test(owed_parse, reads_version_1)
{
	static const char text[] =
		"tidynode-debt 1\nkind job\nid 812\ngeneration 1700000000000000\n"
		"restarts -1\nuid 2001\ngid 100\nuser alice\nsluid \nstate ended\n"
		"ended_ms 5\nduty scratch\nduty owner\nscratch /s/812\n"
		"keep_until_s 0\naction \nbefore 0\nwhy cut off\nend\n";
	struct owed owed;

	cr_assert_eq(owed_parse(holding(text, strlen(text)), &owed), 0);
	cr_assert(owed.kind == OWED_JOB && owed.job.id == 812 && owed.job.uid == 2001);
	cr_assert_eq(owed.job.steps_left, STEP_SCRATCH | STEP_OWNER);
	cr_assert_str_eq(owed.job.scratch[0].path, "/s/812");
	cr_assert_str_eq(owed.why, "cut off");
}

Test(owed_parse, does_not_take_a_missing_uid_for_root)
{
	static const char text[] = "tidynode-debt 1\nkind user\nid 812\nend\n";
	struct owed owed;

	cr_assert_eq(owed_parse(holding(text, strlen(text)), &owed), -EBADMSG);
}
