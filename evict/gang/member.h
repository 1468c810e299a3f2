/*
 * The gang's protocol, as one member runs it; docs/lock-files.md describes it. It has no clock and
 * never sleeps: each step looks at the folder once, and says when the next step is due.
 */
#pragma once

#include <limits.h>

#include "evict/gang/heartbeat.h"
#include "evict/gang/lockdir.h"

enum {
	MEMBER_GONE = -1,
	GANG_ERROR_MAX = 640,
};

struct gang_config {
	char folder[PATH_MAX]; /* has mode 0700, and is removed at the end with its plain files */
	char job[JOB_NAME_MAX];
	int rank;
	int size;
	int attempt; /* the same for all members, or NOT_GIVEN */
	int64_t heartbeat_timeout_ms;
	int64_t start_timeout_ms;
	const char *parent_folder; /* of a gang that is evicted together with this one, or NULL */
	bool ends_job;		   /* at the end, remove the folders of the job's other gangs too */
};

/* What a member says of itself. A wait status other than 0 with CHECKPOINT_NONE is a failure. */
struct gang_report {
	enum member_state state;
	int wait_status;
	enum checkpoint_result result;
	pid_t pid;
	struct eviction eviction; /* setting it evicts the gang */
	int64_t leave_by_ms;	  /* 0 until the member wants to leave */
};

struct gang_failure {
	int wait_status; /* 0 if there is no failure */
	int rank;
	char host[EVICTION_HOST_MAX];
};

/* What a member knows of the gang. */
struct gang_view {
	int64_t token; /* this attempt's random number; 0 until the member has joined */
	bool leading;
	bool assembled;			 /* all have joined this attempt */
	bool settled;			 /* all have saved, ended or been lost */
	bool may_exit;			 /* this member has ended, and then found no eviction */
	bool alone;			 /* the gang cannot be reached, so nobody is waited for */
	enum checkpoint_result result;	 /* the worst one, once settled */
	struct eviction eviction;	 /* the first one */
	struct eviction loss;		 /* the first member that was lost or never started */
	struct gang_failure failure;	 /* the first one, if it came before any eviction */
	bool logs_failure;		 /* this member is the one that tells the user of it */
	char missing[EVICTION_HOST_MAX]; /* for the leader: ranks that never started, as "2, 5" */
	char error[GANG_ERROR_MAX];	 /* the first one with the folder */
};

struct peer_table;

struct member {
	const struct gang_config *config;
	struct heartbeat_intervals intervals;
	int dir_fd;
	struct gang_report report;
	struct gang_view view;
	struct lockfile self;	/* as last written; the I/O helper adds CPU time and memory */
	struct lockfile leader; /* as last accepted, or as last written while leading */
	struct heartbeat leader_heartbeat;
	struct peer_table *peers; /* only while leading */
	int failed_reads[LOCKFILE_FAILURE + 1];
	int64_t now_ms;
	int64_t began_ms;
	int64_t changed_ms; /* when this member last learnt or reported something */
	int64_t beat_due_ms;
	int64_t parent_due_ms; /* when to stop waiting for the parent supervisor, once it is told */
	bool parent_answered;
	bool unpublished; /* the member's file does not hold the last report yet */
	bool has_read_leader;
	bool posted_eviction;
	bool posted_failure;
	bool gone;
};

void member_init(struct member *member, const struct gang_config *config, int64_t now_ms);
void member_free(struct member *member);
void member_report(struct member *member, const struct gang_report *report, int64_t now_ms);

/* Returns the milliseconds until the next step, or MEMBER_GONE once the member has left. */
int64_t member_step(struct member *member, int64_t now_ms);

/* Whether it waits for the others, and so reads their state at every step. */
bool member_is_waiting(const struct member *member);

bool member_is_evicted(const struct member *member);
