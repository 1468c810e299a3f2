#include "report/event.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "sys/deadline.h"
#include "sys/units.h"

static const struct {
	const char *key;
	const char *one;
	const char *many;
} kinds[SWEEP_KINDS] = {
	[SWEEP_PROCESS] = { "processes", "process", "processes" },
	[SWEEP_SEGMENT] = { "segments", "segment", "segments" },
	[SWEEP_SEMAPHORES] = { "semaphores", "semaphore set", "semaphore sets" },
	[SWEEP_MESSAGE_QUEUE] = { "message_queues", "message queue", "message queues" },
	[SWEEP_POSIX_QUEUE] = { "posix_queues", "POSIX queue", "POSIX queues" },
	[SWEEP_FILE] = { "files", "file", "files" },
	[SWEEP_FOLDER] = { "folders", "folder", "folders" },
	[SWEEP_MOUNT] = { "mounts", "mount", "mounts" },
};

const char *event_scope_name(enum event_scope scope)
{
	static const char *const names[] = { "job", "user", "idle", "age" };

	return names[scope];
}

const char *event_result_name(enum event_result result)
{
	static const char *const names[] = { "none", "done", "started", "skipped", "owed" };

	return names[result];
}

const char *event_count_name(enum sweep_kind kind)
{
	return kinds[kind].key;
}

void event_set_scope(struct event *event, enum event_scope scope, enum event_result result,
		     const char *why)
{
	event->scopes[scope].result = result;
	(void)text_copy(event->scopes[scope].why, EVENT_TEXT_MAX, why);
}

void event_add_action(struct event *event, const char *name)
{
	if (event->action_count < EVENT_MAX_ACTIONS)
		event->actions[event->action_count++] = name;
}

void event_add_problem(struct event *event, const char *format, ...)
{
	if (event->problem_count == EVENT_MAX_PROBLEMS)
		return;

	char *problem = event->problems[event->problem_count];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(problem, EVENT_TEXT_MAX, format, arguments);
	va_end(arguments);
	for (size_t index = 0; index < event->problem_count; index++)
		if (strcmp(event->problems[index], problem) == 0)
			return;
	event->problem_count++;
}

bool event_has_removed(const struct event *event)
{
	for (enum sweep_kind kind = 0; event->findings && kind < SWEEP_KINDS; kind++)
		if (event->findings->tally.removed[kind] > 0)
			return true;
	return false;
}

static void describe_subject(const struct event *event, char *line, size_t size)
{
	(void)text_copy(line, size, event->mode == SWEEP_DRY_RUN ? "report only: " : "");
	if (!event->job)
		(void)text_append(line, size, "%s", event->program);
	else if (event->job->id == 0)
		(void)text_append(line, size, "%s for %s", event->program, JOB_OWNER(event->job));
	else
		(void)text_append(line, size, "%s for job %" PRIu32 " of %s", event->program,
				  event->job->id, JOB_OWNER(event->job));
}

static void describe_counts(const struct event *event, char *line, size_t size)
{
	const struct sweep_tally *tally = &event->findings->tally;
	const char *separator = event->mode == SWEEP_DRY_RUN ? "; would remove" : "; removed";

	for (enum sweep_kind kind = 0; kind < SWEEP_KINDS; kind++) {
		uint64_t count = tally->removed[kind];
		if (count == 0)
			continue;
		(void)text_append(line, size, "%s %" PRIu64 " %s", separator, count,
				  count == 1 ? kinds[kind].one : kinds[kind].many);
		separator = ",";
	}
	if (tally->bytes > 0)
		(void)text_append(line, size, " (%s)", SIZE_TEXT(tally->bytes));
}

static void describe_drain(const struct event *event, char *line, size_t size)
{
	const struct drain_outcome *drain = &event->drain;
	const char *verb = event->mode == SWEEP_DRY_RUN ? "would be" : "is";

	if (drain->action == DRAIN_DRAINED)
		(void)text_append(line, size, "; the node %s drained", verb);
	else if (drain->action == DRAIN_RESUMED)
		(void)text_append(line, size, "; the node %s resumed after: %s", verb,
				  drain->reason);
	else if (drain->action == DRAIN_KEPT)
		(void)text_append(line, size, "; the node stays out of service: %s", drain->detail);
}

void event_describe(const struct event *event, char *line, size_t size)
{
	describe_subject(event, line, size);
	(void)text_append(line, size, " took %.1f ms",
			  (double)(monotonic_us() - event->started_us) / 1000);
	for (size_t index = 0; index < event->problem_count; index++)
		(void)text_append(line, size, "; %s", event->problems[index]);
	describe_drain(event, line, size);
	if (event->findings)
		describe_counts(event, line, size);
	for (size_t index = 0; index < event->action_count; index++)
		(void)text_append(line, size, "; %s action %s",
				  event->mode == SWEEP_DRY_RUN ? "would run" : "ran",
				  ESCAPED(event->actions[index]));

	for (enum event_scope scope = 0; scope < SCOPE_COUNT; scope++) {
		const struct event_outcome *outcome = &event->scopes[scope];
		if (outcome->result == RESULT_NONE)
			continue;
		(void)text_append(line, size, "; %s scope %s", event_scope_name(scope),
				  event_result_name(outcome->result));
		if (outcome->why[0])
			(void)text_append(line, size, " (%s)", outcome->why);
	}
}
