/*
 * Add up the events of any number of nodes, in fixed memory.
 *
 * In report mode nothing goes, so each Epilog of a user lists their old leftovers again. Here each
 * thing counts once, however often it is listed.
 */
#pragma once

#include <jansson.h>

#include "admin/history/log_reader.h"
#include "admin/history/seen.h"
#include "admin/history/tally.h"

/* What the tallies count, what their rows are named for, and what the example is. */
enum summary_part {
	PART_KINDS,	/* things that go, by kind */
	PART_USERS,	/* the same by uid; the user's name */
	PART_FOLDERS,	/* files, folders and mounts, by top folder */
	PART_ENTRIES,	/* the same by the entry in that folder, with "*" for numbers */
	PART_PROCESSES, /* by name; a cgroup */
	PART_DRAINS,	/* runs that drain, by node; a reason */
	PART_CHECKS,	/* runs in which a check fails, by "NODE CHECK"; what it found */
	PART_PROBLEMS,	/* by text, with "*" for numbers; one in full */
	PART_SERVICES,	/* processes, by a glob for protect_cgroups; whose, and their name */
	PART_GUESSES,	/* the same by a line of configuration that spares much more */
	PART_COUNT,
};

/* Starts zeroed. It is large, but only the pages that are touched take memory. */
struct summary {
	uint64_t events;
	uint64_t report_events;
	uint64_t epilogs;
	uint64_t nodes;
	uint64_t skipped_lines;
	bool has_unnamed; /* an event counts more things than it names */
	char first_time[LOG_TIME_SIZE];
	char last_time[LOG_TIME_SIZE];
	struct tally parts[PART_COUNT];
	struct seen things;
	struct seen nodes_seen;
	struct seen rows_on_nodes;
};

/* Add EVENT, whose fields may be missing or of any type. */
void summary_add(struct summary *summary, const json_t *event);

/* Sort the rows. Returns false if there were too many things to count each only once. */
bool summary_finish(struct summary *summary);
