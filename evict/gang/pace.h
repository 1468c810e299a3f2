/* How often members look at the folder, and how they tell that a peer has fallen silent. Pure. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pace {
	int64_t poll_ms;
	int64_t beat_ms;
	int64_t lost_ms;
};

struct pace pace_for(int size, int64_t heartbeat_timeout_ms);

/* One piece of news makes the next likely, so polls come quickly after it and then slow down. */
int64_t pace_delay_ms(const struct pace *pace, int64_t since_news_ms);

/* The first beats come early, so that --status has figures to show. */
int64_t pace_beat_ms(const struct pace *pace, int64_t age_ms);

/* One reader's knowledge of one peer's heartbeat. */
struct pulse {
	int64_t beat;
	int64_t read_ms;
	int64_t silent_ms;
};

/*
 * Count a read that the file server answered. BEAT is 0 if the file held nothing to believe. No
 * read adds more than one heartbeat's time, however long the reader was suspended or kept waiting.
 * After a long wait the peer is given time to get over the same.
 */
void pulse_count(struct pulse *pulse, const struct pace *pace, int64_t beat, int64_t now_ms);
