/* How often members poll the folder and beat, and how they tell that a peer is lost. Pure. */
#pragma once

#include <stdint.h>

struct heartbeat_intervals {
	int64_t poll_ms;
	int64_t beat_ms;
	int64_t lost_ms; /* the silence after which a member is lost */
};

struct heartbeat_intervals heartbeat_intervals_for(int size, int64_t heartbeat_timeout_ms);

/* One change makes another likely, so polls come quickly after a change and then slow down. */
int64_t heartbeat_next_poll_ms(const struct heartbeat_intervals *intervals,
			       int64_t since_change_ms);

/* A member's first beats come early, so that --status has figures to show. */
int64_t heartbeat_next_beat_ms(const struct heartbeat_intervals *intervals, int64_t age_ms);

/* What one reader knows of one peer's heartbeat. */
struct heartbeat {
	int64_t beat;
	int64_t read_ms;
	int64_t silent_ms;
};

/*
 * Record a read that the file server answered. BEAT is 0 if the file held nothing valid. One read
 * adds at most a heartbeat and a poll to the silence, however long the reader was suspended or kept
 * waiting. After a long wait the peer gets extra time, because it has probably had to wait too.
 */
void heartbeat_observe(struct heartbeat *heartbeat, const struct heartbeat_intervals *intervals,
		       int64_t beat, int64_t now_ms);
