/* What the earlier runs of a check mean for the next: failures in a row, and its interval. */
#pragma once

#include "check/kind.h"
#include "report/check_record.h"

/*
 * Held by the process that runs the idle checks. It is not LOCK_IDLE, which owed cleanups would
 * wait for as long as a check takes.
 */
#define LOCK_IDLE_CHECKS "idle-checks"

/* How many periodic or idle runs in a row have failed. */
unsigned history_streak(const struct config_check *check);

/* Returns 0 or -errno. */
int history_set_streak(const struct config_check *check, unsigned streak);

enum history_result {
	HISTORY_PASSED,
	HISTORY_REPAIRED,
	HISTORY_FAILED,
};

/* Record a run, if the check's interval, the idle checks or the metrics need that. */
void history_add(const struct config *config, const struct config_check *check,
		 enum history_result result, const char *text);

/*
 * How long CHECK's interval keeps it from running, or 0. It does not hold back a check whose last
 * failure waits to be confirmed.
 */
int64_t history_wait_ms(const struct config_check *check);

/* Record that an idle check starts, which returns 0 or -errno, or that it no longer runs. */
int history_note_start(const struct config_check *check);
void history_note_stop(const struct config_check *check);

/* Set TEXT to what is known of a check that is not run now. WAIT_MS is what holds it back, or 0. */
void history_describe(const struct config_check *check, int64_t wait_ms,
		      char text[static TEXT_MAX]);
