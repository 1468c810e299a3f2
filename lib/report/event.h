/*
 * What one run did, as a line of JSON in the event log and a line of prose for syslog:
 *
 *   {"version":1, "time":"2026-03-01T12:00:00.123Z", "program":"epilog", "node":"n1",
 *    "mode":"enforce", "config_valid":true, "job":812, "uid":2001, "user":"alice",
 *    "scopes":{"job":{"result":"done"}, "user":{"result":"skipped","why":"job 813 is still on the
 * node"}}, "removed":{"processes":1, "segments":0, "semaphores":0, "message_queues":0,
 *               "posix_queues":0, "files":2, "folders":1, "mounts":0}, "bytes":8192,
 *    "items":[{"kind":"process", "outcome":"removed", "uid":2001, "id":4411, "name":"a.out"}],
 *    "items_complete":true, "actions":["gpu-defaults"], "problems":["..."], "checks":[...],
 *    "drain":{"action":"drained", "changed":true, "reason":"tidynode: ...", "detail":""},
 *    "duration_ms":3.2, "exit":0}
 *
 * tidynode-epilog(8) describes the fields. All text in it has been through text_escape().
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "drain/drain.h"
#include "report/sweep.h"
#include "state/job.h"
#include "state/state.h"
#include "sys/text.h"

#define EVENT_LOG_NAME "events.jsonl"
#define EVENT_LOG STATE_LOGS "/" EVENT_LOG_NAME

enum {
	EVENT_VERSION = 1,
	EVENT_TEXT_MAX = 512,
	EVENT_MAX_ACTIONS = 64,
	EVENT_MAX_PROBLEMS = 16
};

enum event_scope {
	SCOPE_JOB,
	SCOPE_USER,
	SCOPE_IDLE,
	SCOPE_AGE,
	SCOPE_COUNT,
};

enum event_result {
	RESULT_NONE, /* the scope did not come up */
	RESULT_DONE,
	RESULT_STARTED, /* in the background, with an event of its own */
	RESULT_UNUSED,	/* it is not configured or not due, which the line of prose leaves out */
	RESULT_SKIPPED, /* its user is exempt, or a job that is still here will see to it */
	RESULT_OWED,	/* not done, or not all of it; a later run takes it up */
};

struct event_outcome {
	enum event_result result;
	char why[EVENT_TEXT_MAX];
};

/* What the workers found. It is in shared memory. */
struct event_findings {
	struct sweep_tally tally;
	struct sweep_list list;
};

struct event {
	const char *program; /* prolog, epilog, owed, age, reaper, check or clean */
	const char *node;
	enum sweep_mode mode;
	bool config_valid;
	const struct job *job; /* or NULL; with id 0, only its owner is meant */
	struct event_outcome scopes[SCOPE_COUNT];
	struct event_findings *findings; /* or NULL */
	json_t *checks;			 /* an array that the event owns, or NULL */
	struct drain_outcome drain;
	size_t action_count;
	const char *actions[EVENT_MAX_ACTIONS];
	size_t problem_count;
	char problems[EVENT_MAX_PROBLEMS][EVENT_TEXT_MAX];
	int64_t started_us;
	int exit_code;
};

const char *event_scope_name(enum event_scope scope);
const char *event_result_name(enum event_result result);

/* The key of KIND in "removed". */
const char *event_count_name(enum sweep_kind kind);

void event_set_scope(struct event *event, enum event_scope scope, enum event_result result,
		     const char *why);
/* NAME was run, or would have been. It must outlive the event. */
void event_add_action(struct event *event, const char *name);

void event_add_problem(struct event *event, const char *format, ...) printf_like(2);

/* Whether anything was removed, or would have been. */
bool event_has_removed(const struct event *event);

/* Each returns a new reference, or NULL without memory. */
json_t *event_to_json(const struct event *event);
json_t *event_item_to_json(const struct sweep_item *item);
json_t *event_drain_to_json(const struct drain_outcome *drain);

/* The line of prose. */
void event_describe(const struct event *event, char *line, size_t size);

/* Add the JSON to the event log. Returns 0 or -errno. */
int event_append(const struct event *event);
