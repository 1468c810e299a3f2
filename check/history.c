#include "check/history.h"

#include <sys/param.h>
#include <time.h>

#include "state/lock.h"
#include "state/state.h"
#include "sys/proc.h"
#include "sys/units.h"

#define STREAKS STATE_RUNTIME "/streaks"
#define WHOLE_SECONDS_TEXT(ms) DURATION_TEXT(((ms) + 999) / 1000 * 1000)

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

int history_note_start(const struct config_check *check)
{
	struct check_record last = check_record_load(check);

	last.started_ms = proc_uptime_ms();
	last.running = true;
	return check_record_store(check, &last);
}

void history_note_stop(const struct config_check *check)
{
	struct check_record last = check_record_load(check);

	last.running = false;
	(void)check_record_store(check, &last);
}

void history_describe(const struct config_check *check, int64_t wait_ms, char text[static TEXT_MAX])
{
	const struct check_record last = check_record_load(check);
	int64_t now_ms = proc_uptime_ms();

	if (last.running && lock_is_held(LOCK_IDLE_CHECKS))
		(void)text_printed(text, "running for %s",
				   WHOLE_SECONDS_TEXT(now_ms - last.started_ms));
	else if (wait_ms > 0)
		(void)text_printed(text, "due in %s", WHOLE_SECONDS_TEXT(wait_ms));
	else
		(void)text_printed(text, "due in the background, if the node is idle");
	if (last.ended_ms)
		(void)text_append(text, TEXT_MAX, "; it %s %s ago: %s",
				  last.failed ? "failed" : "passed",
				  WHOLE_SECONDS_TEXT(now_ms - last.ended_ms), last.text);
}
