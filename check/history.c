#include "check/history.h"

#include <sys/param.h>
#include <time.h>

#include "state/state.h"
#include "sys/proc.h"

#define STREAKS STATE_RUNTIME "/streaks"

enum {
	STREAK_VERSION = 1
};

unsigned history_streak(const struct config_check *check)
{
	struct record record;
	int64_t streak = 0;

	if (state_load(STREAKS, STATE_FILE_NAME(CHECK_CAUSE(check)), "streak", STREAK_VERSION,
		       &record) >= 0)
		(void)record_get_number(&record, "failures", 0, INT_MAX, &streak);
	return (unsigned)streak;
}

int history_set_streak(const struct config_check *check, unsigned streak)
{
	const char *name = STATE_FILE_NAME(CHECK_CAUSE(check));
	struct record record;

	if (streak == 0)
		return state_remove(STREAKS, name);
	record_start(&record, "streak", STREAK_VERSION);
	record_put_number(&record, "failures", streak);
	return state_store(STREAKS, name, &record, FILE_CACHED);
}

void history_add(const struct config *config, const struct config_check *check,
		 enum history_result result, const char *text)
{
	if (!check->interval_ms && !(check->when & CONFIG_WHEN_IDLE) && !config->metrics.enabled)
		return;

	struct check_record last = check_record_load(check);
	last.ended_ms = proc_uptime_ms();
	last.ended_s = time(NULL);
	last.repairs += result == HISTORY_REPAIRED;
	last.failed = result == HISTORY_FAILED;
	(void)text_copy(last.text, sizeof(last.text), text);
	(void)check_record_store(check, &last);
}

int64_t history_wait_ms(const struct config_check *check)
{
	if (!check->interval_ms)
		return 0;

	struct check_record last = check_record_load(check);
	bool unconfirmed = last.failed && check->on_failure == CONFIG_FAILURE_DRAIN &&
			   history_streak(check) < check->failures;
	if (!last.ended_ms || unconfirmed)
		return 0;
	return MAX(0, check->interval_ms - (proc_uptime_ms() - last.ended_ms));
}
