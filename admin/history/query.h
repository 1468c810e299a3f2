/* Picking events out of the log's lines. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

enum {
	QUERY_TIME_MAX = 32
};

struct query {
	uint32_t job_id; /* 0 for any */
	bool by_user;
	uid_t uid;
	time_t since_s;
	/* Set by query_prepare(). */
	char since[QUERY_TIME_MAX]; /* the log's times sort as text */
	char digits[16];	    /* which any matching line holds */
};

void query_prepare(struct query *query);

/*
 * Returns 1 and *EVENT, which the caller owns, if LINE matches; 0 if it does not; or -EBADMSG if it
 * might, but is no event. An event that is not the user's own is cut down to that user's items.
 */
int query_match(const struct query *query, const char *line, size_t length, json_t **event);

/* Where the time starts in the text of LINE, or NULL. */
const char *query_time_in(const char *line);
