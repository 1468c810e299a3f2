/* Running the checks that are due, and keeping their faults up to date. */
#pragma once

#include "check/kind.h"
#include "cleanup/presence.h"
#include "drain/fault.h"

enum health_verdict {
	HEALTH_DEFERRED, /* not run now, for its interval or as an idle check; a fault stands */
	HEALTH_PASSED,
	HEALTH_WARNING, /* failed, but with on_failure = warn or not yet often enough in a row */
	HEALTH_FAULT,	/* failed, and is a reason to drain */
	HEALTH_SKIPPED, /* it had too little time to tell, or gave way; a fault stands */
};

struct health_result {
	const struct config_check *check;
	enum health_verdict verdict;
	bool repaired;		   /* it failed, and passed after its repair */
	unsigned streak;	   /* periodic failures in a row, this one included */
	char name[FAULT_TEXT_MAX]; /* "mount /home" */
	char text[FAULT_TEXT_MAX]; /* "nfs4, rw" or "expected type nfs4, found ext4"; escaped */
};

struct health_report {
	struct health_result *results; /* in the order of the configuration */
	size_t count;
	size_t faults;
	size_t warnings;
	struct faults standing; /* all of the node's faults, as they are or would be afterwards */
};

#define auto_health_report __attribute__((cleanup(health_report_free)))

/*
 * Run this node's checks whose `when` has MOMENT. A periodic run also runs any check that has a
 * fault, since no hook runs on a drained node, and with the variables of the hook that it failed
 * in; but it leaves the idle checks to check/idle.h. In report mode no fault is set or cleared.
 * Returns 0 or -errno. REPORT starts zeroed, and holds what is known in either case. The caller
 * drains the node if REPORT counts faults.
 */
int health_run(const struct run *run, enum config_when moment, struct health_report *report);

/* The same for the one idle check CHECK, for as long as ABSENCE lasts. See check/watch.h. */
int health_run_idle(const struct run *run, const struct config_check *check,
		    struct absence *absence, struct health_report *report);

/* A periodic run that heeds no interval and stores nothing, not even the failures in a row. */
int health_try(const struct run *run, struct health_report *report);

/*
 * Run all of this node's checks, whatever their `when`, and store nothing. Returns whether each
 * finished and none failed, other than those with on_failure = warn. An idle check is not run, but
 * must have passed its last run.
 */
bool health_all_pass(const struct run *run);

void health_report_free(struct health_report *report);

/* "deferred", "passed", "warning", "fault" or "skipped". */
const char *health_verdict_name(enum health_verdict verdict);

/*
 * A jansson array, which the caller owns, of { check, verdict, text } for each result that is at
 * least LEAST: HEALTH_DEFERRED gives them all, and HEALTH_WARNING suits an event.
 */
json_t *health_report_to_json(const struct health_report *report, enum health_verdict least);

/* Put the checks that did not pass into EVENT. */
void health_report_note(const struct health_report *report, struct event *event);
