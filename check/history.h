/* What the earlier runs of a check mean for the next: failures in a row, and its interval. */
#pragma once

#include "check/kind.h"
#include "report/check_record.h"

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
