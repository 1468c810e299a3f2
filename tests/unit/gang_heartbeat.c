#include <criterion/criterion.h>

#include "evict/gang/heartbeat.h"

enum {
	TIMEOUT_MS = 60 * 1000
};

/* How long a peer may stay silent once the reader has been kept waiting for OUTAGE_MS. */
static int64_t silence_allowed_after(int64_t outage_ms)
{
	const struct heartbeat_intervals intervals = heartbeat_intervals_for(2, TIMEOUT_MS);
	struct heartbeat heartbeat = { 0 };

	/* The first read shows a beat that was written just before the outage. */
	for (int64_t now_ms = outage_ms; heartbeat.silent_ms < intervals.lost_ms;
	     now_ms += intervals.beat_ms)
		heartbeat_observe(&heartbeat, &intervals, 1, now_ms);
	return heartbeat.read_ms - outage_ms;
}

Test(gang_heartbeat, a_silent_peer_is_lost_after_the_timeout)
{
	cr_assert_eq(silence_allowed_after(0), TIMEOUT_MS);
	cr_assert_eq(silence_allowed_after(TIMEOUT_MS / 2), TIMEOUT_MS);
}

Test(gang_heartbeat, a_peer_may_reconnect_as_much_later_as_the_outage_has_lasted)
{
	cr_assert_gt(silence_allowed_after(96 * 1000), 96 * 1000 + TIMEOUT_MS);
}

Test(gang_heartbeat, a_peer_that_died_in_a_long_outage_is_lost_within_minutes)
{
	cr_assert_eq(silence_allowed_after(24 * 3600 * 1000), 180 * 1000 + TIMEOUT_MS);
}
