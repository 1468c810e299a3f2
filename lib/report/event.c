#include "report/event.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <time.h>

#include "sys/deadline.h"
#include "sys/scope.h"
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
	static const char *const names[] = {
		"none", "done", "started", "skipped", "skipped", "owed"
	};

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
	if (strcmp(event->program, "owed") == 0)
		(void)text_append(line, size, "owed cleanup");
	else if (strcmp(event->program, "age") == 0)
		(void)text_append(line, size, "cleanup of old files");
	else
		(void)text_append(line, size, "%s", event->program);

	if (event->job && event->job->id)
		(void)text_append(line, size, " for job %" PRIu32 " of %s", event->job->id,
				  JOB_OWNER(event->job));
	else if (event->job)
		(void)text_append(line, size, " for %s", JOB_OWNER(event->job));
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

/* Only what was left undone is worth a reader's time. */
static void describe_scope(const struct event *event, enum event_scope scope, char *line,
			   size_t size)
{
	static const char *const subjects[] = {
		[SCOPE_JOB] = "parts of the job's cleanup",
		[SCOPE_USER] = "the user's other processes and files",
		[SCOPE_IDLE] = "the tasks for an idle node",
		[SCOPE_AGE] = "old files",
	};
	const struct event_outcome *outcome = &event->scopes[scope];

	if (outcome->result == RESULT_OWED)
		(void)text_append(line, size, "; %s are left for a later try: %s", subjects[scope],
				  outcome->why);
	else if (outcome->result == RESULT_SKIPPED)
		(void)text_append(line, size, "; %s are left alone: %s", subjects[scope],
				  outcome->why);
	else if (outcome->result == RESULT_DONE && outcome->why[0])
		(void)text_append(line, size, "; %s", outcome->why);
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
	for (enum event_scope scope = 0; scope < SCOPE_COUNT; scope++)
		describe_scope(event, scope, line, size);
}

/* Text of ours can be cut inside a UTF-8 character, which jansson would refuse. */
static json_t *plain_string(const char *text)
{
	json_t *string = json_string(text);

	return string ? string : json_string(ESCAPED(text));
}

static json_t *time_now(void)
{
	struct timespec now;
	struct tm parts;
	char text[40] = "";

	if (clock_gettime(CLOCK_REALTIME, &now) == 0 && gmtime_r(&now.tv_sec, &parts)) {
		(void)strftime(text, sizeof(text), "%FT%T", &parts);
		(void)text_append(text, sizeof(text), ".%03ldZ", now.tv_nsec / 1000000);
	}
	return json_string(text);
}

static void add_job(json_t *json, const struct job *job)
{
	if (job->id)
		(void)json_object_set_new(json, "job", json_integer(job->id));
	(void)json_object_set_new(json, "uid", json_integer(job->uid));
	if (job->user[0])
		(void)json_object_set_new(json, "user", json_string(ESCAPED(job->user)));
}

static json_t *scopes_to_json(const struct event *event)
{
	json_t *scopes = json_object();

	for (enum event_scope scope = 0; scope < SCOPE_COUNT; scope++) {
		const struct event_outcome *outcome = &event->scopes[scope];
		if (outcome->result != RESULT_NONE)
			(void)json_object_set_new(
				scopes, event_scope_name(scope),
				json_pack("{ss so*}", "result", event_result_name(outcome->result),
					  "why",
					  outcome->why[0] ? plain_string(outcome->why) : NULL));
	}
	return scopes;
}

static const char *outcome_name(enum sweep_verdict verdict)
{
	switch (verdict) {
	case SWEEP_REMOVED:
		return "removed";
	case SWEEP_TRASHED:
		return "trashed";
	case SWEEP_SURVIVED:
		return "survived";
	case SWEEP_FAILED:
		return "failed";
	default:
		return "kept";
	}
}

json_t *event_item_to_json(const struct sweep_item *item)
{
	char name[PATH_MAX * 4];
	bool numbered = item->kind < SWEEP_POSIX_QUEUE;
	json_t *json = json_pack("{ss ss sI}", "kind", sweep_kind_name(item->kind), "outcome",
				 outcome_name(item->verdict), "uid", (json_int_t)item->uid);

	if (numbered)
		(void)json_object_set_new(json, "id", json_integer(item->id));
	if (item->name[0])
		(void)json_object_set_new(json, "name",
					  json_string(text_escape(name, sizeof(name), item->name)));
	if (item->cgroup && item->cgroup[0])
		(void)json_object_set_new(json, "cgroup", json_string(ESCAPED(item->cgroup)));
	if (item->bytes)
		(void)json_object_set_new(json, "bytes", json_integer((json_int_t)item->bytes));
	if (item->verdict == SWEEP_FAILED)
		(void)json_object_set_new(json, "why", json_string(sweep_strerror(item->error)));
	else if (item->verdict > SWEEP_TRASHED)
		(void)json_object_set_new(json, "why",
					  json_string(sweep_verdict_text(item->verdict)));
	return json;
}

static void add_findings(json_t *json, const struct event_findings *findings)
{
	json_t *removed = json_object();
	json_t *items = json_array();

	for (enum sweep_kind kind = 0; kind < SWEEP_KINDS; kind++)
		(void)json_object_set_new(removed, event_count_name(kind),
					  json_integer((json_int_t)findings->tally.removed[kind]));
	for (size_t index = 0; index < findings->list.count; index++)
		(void)json_array_append_new(items,
					    event_item_to_json(&findings->list.items[index]));
	(void)json_object_set_new(json, "removed", removed);
	(void)json_object_set_new(json, "bytes", json_integer((json_int_t)findings->tally.bytes));
	(void)json_object_set_new(json, "items", items);
	(void)json_object_set_new(json, "items_complete", json_boolean(!findings->list.cut));
}

static json_t *actions_to_json(const struct event *event)
{
	json_t *actions = json_array();

	for (size_t index = 0; index < event->action_count; index++)
		(void)json_array_append_new(actions, json_string(ESCAPED(event->actions[index])));
	return actions;
}

static json_t *problems_to_json(const struct event *event)
{
	json_t *problems = json_array();

	for (size_t index = 0; index < event->problem_count; index++)
		(void)json_array_append_new(problems, plain_string(event->problems[index]));
	return problems;
}

json_t *event_drain_to_json(const struct drain_outcome *drain)
{
	return json_pack("{ss sb ss ss}", "action", drain_action_name(drain->action), "changed",
			 drain->changed, "reason", drain->reason, "detail", drain->detail);
}

json_t *event_to_json(const struct event *event)
{
	json_t *json =
		json_pack("{si so ss ss ss sb}", "version", EVENT_VERSION, "time", time_now(),
			  "program", event->program, "node", ESCAPED(event->node), "mode",
			  event->mode == SWEEP_ACT ? "enforce" : "report", "config_valid",
			  event->config_valid);
	if (!json)
		return NULL;

	if (event->job)
		add_job(json, event->job);
	(void)json_object_set_new(json, "scopes", scopes_to_json(event));
	if (event->findings)
		add_findings(json, event->findings);
	(void)json_object_set_new(json, "actions", actions_to_json(event));
	(void)json_object_set_new(json, "problems", problems_to_json(event));
	if (event->checks)
		(void)json_object_set(json, "checks", event->checks);
	if (event->drain.action != DRAIN_NONE)
		(void)json_object_set_new(json, "drain", event_drain_to_json(&event->drain));
	(void)json_object_set_new(json, "duration_ms",
				  json_real((double)(monotonic_us() - event->started_us) / 1000));
	(void)json_object_set_new(json, "exit", json_integer(event->exit_code));
	return json;
}

/* A full disk or a kill can leave half a line, which must not spoil the next one too. */
static bool ends_mid_line(int fd)
{
	off_t size = lseek(fd, 0, SEEK_END);
	char last;

	return size > 0 && pread(fd, &last, 1, size - 1) == 1 && last != '\n';
}

int event_append(const struct event *event)
{
	json_auto_t *json = event_to_json(event);
	auto_free char *line = json_dumps(json, JSON_COMPACT | JSON_REAL_PRECISION(9));
	if (!line)
		return -ENOMEM;

	auto_close int dir_fd = state_open(STATE_LOGS, STATE_CREATE);
	if (dir_fd < 0)
		return dir_fd;
	auto_close int fd = openat(dir_fd, EVENT_LOG_NAME,
				   O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (fd < 0)
		return -errno;

	/* One call, so that the lines of hooks that end together do not mix. */
	char newline = '\n';
	struct iovec parts[] = { { &newline, ends_mid_line(fd) },
				 { line, strlen(line) },
				 { &newline, 1 } };
	ssize_t written = writev(fd, parts, ARRAY_SIZE(parts));
	if (written < 0)
		return -errno;
	return (size_t)written > parts[0].iov_len + parts[1].iov_len ? 0 : -ENOSPC;
}
