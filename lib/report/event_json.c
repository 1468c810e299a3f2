#include "report/event.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>
#include <time.h>

#include "sys/deadline.h"
#include "sys/scope.h"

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
	if (item->bytes)
		(void)json_object_set_new(json, "bytes", json_integer((json_int_t)item->bytes));
	if (item->verdict == SWEEP_FAILED)
		(void)json_object_set_new(json, "why", json_string(strerror(-item->error)));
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
	for (size_t index = 0; index < findings->listing.count; index++) {
		struct sweep_item item = listing_item(&findings->listing, index);
		(void)json_array_append_new(items, event_item_to_json(&item));
	}
	(void)json_object_set_new(json, "removed", removed);
	(void)json_object_set_new(json, "bytes", json_integer((json_int_t)findings->tally.bytes));
	(void)json_object_set_new(json, "items", items);
	(void)json_object_set_new(json, "items_complete", json_boolean(!findings->listing.cut));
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
