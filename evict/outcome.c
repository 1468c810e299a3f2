#include "evict/outcome.h"

#include <sys/param.h>

#include "sys/signals.h"
#include "sys/text.h"
#include "sys/units.h"

enum save_result outcome_job_save(const struct outcome *outcome)
{
	const struct gang_view *gang = &outcome->gang;

	if (gang->token == 0 || gang->alone)
		return outcome->save;
	return MAX(outcome->save, gang->settled ? gang->save : SAVE_TIMED_OUT);
}

static void describe_asking(char *buffer, size_t size, const struct outcome *outcome,
			    const struct evict_options *options)
{
	size_t count = outcome->signalled_count;

	if (options->checkpoint_command && outcome->asked) {
		(void)text_append(buffer, size, "ran the checkpoint command");
	} else if (count == 0) {
		(void)text_append(buffer, size, "no process was signalled");
	} else {
		(void)text_append(buffer, size, "%s to pid%s", SIGNAL_TEXT(options->signal),
				  count > 1 ? "s" : "");
		for (size_t i = 0; i < MIN(count, SIGNALLED_SHOWN); i++)
			(void)text_append(buffer, size, " %d", outcome->signalled[i]);
		if (count > SIGNALLED_SHOWN)
			(void)text_append(buffer, size, " and %zu more", count - SIGNALLED_SHOWN);
	}
}

static void describe_failure(char *buffer, size_t size, const struct outcome *outcome,
			     const struct evict_options *options)
{
	if (outcome->wait_status != 0)
		(void)text_append(buffer, size, " (the application %s)",
				  WAIT_STATUS_TEXT(outcome->wait_status));
	else if (options->checkpoint_file)
		(void)text_append(buffer, size, " (%s was not written)",
				  ESCAPED(options->checkpoint_file));
}

static void describe_gang(char *buffer, size_t size, const struct outcome *outcome)
{
	const struct gang_view *gang = &outcome->gang;
	enum save_result save = outcome_job_save(outcome);

	if (save > MAX(outcome->save, SAVE_CONFIRMED))
		(void)text_append(buffer, size, "; another rank's save %s", save_result_name(save));
	if (gang->loss.reason != EVICTION_NONE && gang->loss.reason != outcome->eviction.reason)
		(void)text_append(buffer, size, "; there was %s", EVICTION_TEXT(&gang->loss));
}

char *outcome_describe(char *buffer, size_t size, const struct outcome *outcome,
		       const struct evict_options *options)
{
	(void)text_format(buffer, size, "evicted by %s; ", EVICTION_TEXT(&outcome->eviction));
	describe_asking(buffer, size, outcome, options);
	(void)text_append(buffer, size, "; save %s after %s", save_result_name(outcome->save),
			  DURATION_TEXT(outcome->took_ms));
	if (outcome->save == SAVE_FAILED)
		describe_failure(buffer, size, outcome, options);
	describe_gang(buffer, size, outcome);
	if (outcome->survivors > 0)
		(void)text_append(buffer, size, "; %zu killed processes have yet to die",
				  outcome->survivors);
	return buffer;
}
