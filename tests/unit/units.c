#include <criterion/criterion.h>
#include <errno.h>
#include <signal.h>

#include "sys/scope.h"
#include "sys/signals.h"
#include "sys/units.h"

Test(number_parse, reads_decimal_only)
{
	int64_t number;

	cr_assert_eq(number_parse(" 01000 ", 0, 5000, &number), 0);
	cr_assert_eq(number, 1000);
	cr_assert_eq(number_parse("0x10", 0, 5000, &number), -EINVAL);
	cr_assert_eq(number_parse("", 0, 5000, &number), -EINVAL);
	cr_assert_eq(number_parse("10s", 0, 5000, &number), -EINVAL);
}

Test(number_parse, refuses_what_is_out_of_range)
{
	int64_t number;

	cr_assert_eq(number_parse("-1", 0, 10, &number), -ERANGE);
	cr_assert_eq(number_parse("11", 0, 10, &number), -ERANGE);
	cr_assert_eq(number_parse("18446744073709551617", 0, INT64_MAX, &number), -ERANGE);
}

Test(duration_parse, reads_what_people_write)
{
	static const struct {
		const char *text;
		int64_t ms;
	} cases[] = {
		{ "7d", 604800000 },	{ "7 days", 604800000 },    { "1 Week", 604800000 },
		{ "1h30m", 5400000 },	{ "1h 30 min", 5400000 },   { "1.5h", 5400000 },
		{ "1:30:00", 5400000 }, { "1-00:00:01", 86401000 }, { "90", 90000 },
		{ "0.3s", 300 },	{ "250ms", 250 },	    { "0", 0 },
	};

	for (size_t index = 0; index < ARRAY_SIZE(cases); index++) {
		int64_t ms = -1;
		cr_expect_eq(duration_parse(cases[index].text, &ms), 0, "%s", cases[index].text);
		cr_expect_eq(ms, cases[index].ms, "%s", cases[index].text);
	}
}

Test(duration_parse, does_not_guess)
{
	static const char *const texts[] = { "",     "1:30", "1h30",   "1 2s", "-5s",
					     "1,5h", "1e3",  "7 dogs", "h" };
	int64_t ms;

	for (size_t index = 0; index < ARRAY_SIZE(texts); index++)
		cr_expect_eq(duration_parse(texts[index], &ms), -EINVAL, "%s", texts[index]);
	cr_assert_eq(duration_parse("9223372036854775807d", &ms), -ERANGE);
}

Test(duration_format, is_exact)
{
	cr_assert_str_eq(DURATION_TEXT(0), "0s");
	cr_assert_str_eq(DURATION_TEXT(2500), "2s500ms");
	cr_assert_str_eq(DURATION_TEXT(30LL * 86400000 + 60000), "30d1m");
}

Test(size_parse, takes_every_unit_as_a_power_of_1024)
{
	static const char *const texts[] = { "8G", "8gb", "8 GiB", "8192M", "0.0078125T" };
	uint64_t bytes;

	for (size_t index = 0; index < ARRAY_SIZE(texts); index++) {
		cr_assert_eq(size_parse(texts[index], &bytes), 0, "%s", texts[index]);
		cr_expect_eq(bytes, 8ULL << 30, "%s", texts[index]);
	}
	cr_assert_eq(size_parse("1G2M", &bytes), -EINVAL);
	cr_assert_eq(size_parse("99999999P", &bytes), -ERANGE);
	cr_assert_str_eq(SIZE_TEXT(1536), "1.5 KiB");
}

Test(percent_parse, needs_the_sign_and_stops_at_100)
{
	double percent;

	cr_assert_eq(percent_parse("2.5 %", &percent), 0);
	cr_assert_float_eq(percent, 2.5, 1e-9);
	cr_assert_eq(percent_parse("5", &percent), -EINVAL);
	cr_assert_eq(percent_parse("100.1%", &percent), -ERANGE);
}

Test(boolean_parse, knows_the_usual_words)
{
	bool value = false;

	cr_assert(boolean_parse("TRUE", &value) == 0 && value);
	cr_assert(boolean_parse("0", &value) == 0 && !value);
	cr_assert_eq(boolean_parse("yes no", &value), -EINVAL);
	cr_assert_eq(boolean_parse("", &value), -EINVAL);
}

Test(signal_parse, reads_names_and_numbers)
{
	cr_assert_eq(signal_parse("usr1"), SIGUSR1);
	cr_assert_eq(signal_parse("SIGTERM"), SIGTERM);
	cr_assert_eq(signal_parse("RTMAX-1"), SIGRTMAX - 1);
	cr_assert_eq(signal_parse("0"), -EINVAL);
	cr_assert_eq(signal_parse("SIG"), -EINVAL);
	cr_assert_eq(signal_parse("RTMIN+99"), -EINVAL);
	for (int number = 1; number <= SIGRTMAX; number++)
		cr_expect_eq(signal_parse(SIGNAL_TEXT(number)), number);
}
