#include <criterion/criterion.h>

#include "epilog/backoff.h"

enum {
	MINUTE_MS = 60 * 1000,
	HOUR_MS = 60 * MINUTE_MS,
};

Test(backoff_pause_ms, is_none_after_two_failures)
{
	cr_assert_eq(backoff_pause_ms(0, 0), 0);
	cr_assert_eq(backoff_pause_ms(2, HOUR_MS), 0);
}

Test(backoff_pause_ms, grows_from_a_minute_to_an_hour)
{
	cr_assert_eq(backoff_pause_ms(3, 0), MINUTE_MS);
	cr_assert_eq(backoff_pause_ms(9, HOUR_MS), HOUR_MS / 2);
	cr_assert_eq(backoff_pause_ms(99, 24L * HOUR_MS), HOUR_MS);
}
