#include <criterion/criterion.h>

#include "evict/gang/pace.h"

enum {
	TIMEOUT_MS = 60 * 1000
};

/* How long a peer may stay silent once the reader has been kept waiting for OUTAGE_MS. */
static int64_t patience_after(int64_t outage_ms)
{
	const struct pace pace = pace_for(2, TIMEOUT_MS);
	struct pulse pulse = { 0 };

	/* The first read shows a beat that was written just before the outage. */
	for (int64_t now_ms = outage_ms; pulse.silent_ms < pace.lost_ms; now_ms += pace.beat_ms)
		pulse_count(&pulse, &pace, 1, now_ms);
	return pulse.read_ms - outage_ms;
}

Test(gang_pace, a_silent_peer_is_lost_after_the_timeout)
{
	cr_assert_eq(patience_after(0), TIMEOUT_MS);
	cr_assert_eq(patience_after(TIMEOUT_MS / 2), TIMEOUT_MS);
}

Test(gang_pace, a_peer_may_reconnect_as_much_later_as_the_outage_has_lasted)
{
	cr_assert_gt(patience_after(96 * 1000), 96 * 1000 + TIMEOUT_MS);
}

Test(gang_pace, a_peer_that_died_in_a_long_outage_is_lost_within_minutes)
{
	cr_assert_eq(patience_after(24 * 3600 * 1000), 180 * 1000 + TIMEOUT_MS);
}
