#include "evict/gang/heartbeat.h"

#include <sys/param.h>

enum {
	POLL_MIN_MS = 100,
	POLL_MAX_MS = 2000,
	MEMBERS_AT_MIN_POLL = 64,
	POLLS_PER_BEAT = 20,
	BEATS_PER_TIMEOUT = 4,
	QUICKEST_POLL_SHARE = 10,
	SLOWDOWN_SHARE = 8,
	RECONNECT_MAX_MS = 180 * 1000, /* the longest that an NFS client waits, by default */
};

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
	return MAX(least, MIN(value, most));
}

struct heartbeat_intervals heartbeat_intervals_for(int size, int64_t heartbeat_timeout_ms)
{
	int64_t poll_ms =
		clamp((int64_t)size * POLL_MIN_MS / MEMBERS_AT_MIN_POLL, POLL_MIN_MS, POLL_MAX_MS);
	int64_t beat_ms =
		clamp(heartbeat_timeout_ms / BEATS_PER_TIMEOUT, poll_ms, poll_ms * POLLS_PER_BEAT);

	return (struct heartbeat_intervals){
		poll_ms, beat_ms, MAX(heartbeat_timeout_ms, beat_ms * BEATS_PER_TIMEOUT)
	};
}

int64_t heartbeat_next_poll_ms(const struct heartbeat_intervals *intervals, int64_t since_change_ms)
{
	return clamp(since_change_ms / SLOWDOWN_SHARE, intervals->poll_ms / QUICKEST_POLL_SHARE,
		     intervals->poll_ms);
}

int64_t heartbeat_next_beat_ms(const struct heartbeat_intervals *intervals, int64_t age_ms)
{
	return clamp(age_ms, intervals->poll_ms, intervals->beat_ms);
}

void heartbeat_observe(struct heartbeat *heartbeat, const struct heartbeat_intervals *intervals,
		       int64_t beat, int64_t now_ms)
{
	int64_t gap_ms = now_ms - heartbeat->read_ms;

	if (beat != 0 && beat != heartbeat->beat) {
		heartbeat->beat = beat;
		heartbeat->silent_ms = 0;
	} else {
		heartbeat->silent_ms += MIN(gap_ms, intervals->beat_ms + intervals->poll_ms);
	}
	/* NFS clients retry ever more slowly, so after an outage they come back far apart. */
	if (gap_ms > intervals->lost_ms / 2 + intervals->poll_ms)
		heartbeat->silent_ms =
			MIN(heartbeat->silent_ms, -MIN(2 * gap_ms, RECONNECT_MAX_MS));
	heartbeat->read_ms = now_ms;
}
