/*
 * Membership of a gang. A helper process, the courier, does all the work on the shared file system,
 * so none of these calls hangs with it. The member reports its own state and receives views.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "evict/eviction.h"
#include "evict/scheduler.h"
#include "sys/deadline.h"

enum {
	GANG_SIZE_MAX = 1000000,
	GANG_TEXT_MAX = 640,
};

struct gang_config {
	char folder[PATH_MAX]; /* mode 0700; removed at the end, with any plain files in it */
	char job[JOB_NAME_MAX];
	int rank;
	int size;
	int attempt; /* the same for all members, or NOT_GIVEN */
	int64_t heartbeat_timeout_ms;
	int64_t start_timeout_ms;
	const char *outer_folder; /* a gang to evict with this one, or NULL */
	bool ends_job;		  /* at the end, remove the folders of the job's other gangs too */
};

enum member_state {
	MEMBER_NOT_STARTED,
	MEMBER_RUNNING,
	MEMBER_SAVING,
	/* From here on it is settled: nobody has to wait for it. */
	MEMBER_SAVED,
	MEMBER_EXITED,
	MEMBER_KILLED,
	MEMBER_LOST,
};

/* What a member says of itself. Exited non-zero or killed, with SAVE_NONE, is a failure. */
struct gang_report {
	enum member_state state;
	int wait_status;
	enum save_result save;
	pid_t pid;
	struct eviction eviction; /* set it to evict the gang */
	int64_t leave_by_ms;	  /* set by gang_leave() alone */
};

struct gang_failure {
	int wait_status; /* 0 if there is none */
	int rank;
	char host[EVICTION_HOST_MAX];
};

/* What a member knows of the gang. */
struct gang_view {
	int64_t token; /* this attempt's random number; 0 until the member has joined */
	bool leading;
	bool assembled;		     /* all have joined this attempt */
	bool settled;		     /* all have saved, ended or been lost */
	bool may_exit;		     /* this member has ended, and a last look found no eviction */
	bool alone;		     /* there is no gang to be had, so nobody to wait for */
	enum save_result save;	     /* the worst, once settled */
	struct eviction eviction;    /* the first */
	struct eviction loss;	     /* the first member that was lost or never started */
	struct gang_failure failure; /* the first, if it came before any eviction */
	bool failure_is_news;	     /* this member is the one to say so */
	char missing[EVICTION_HOST_MAX]; /* for the leader: ranks that never started, as "2, 5" */
	char trouble[GANG_TEXT_MAX];
};

struct gang {
	pid_t courier;
	int fd; /* readable when there is a view to receive; -1 once the courier has gone */
	struct gang_view view;
};

/* Fill CONFIG for the scheduler's job and step. Returns 0, or -ENAMETOOLONG. */
int gang_configure(struct gang_config *config, const struct evict_options *options,
		   const struct scheduler *scheduler);

/* Start the courier, a child of the caller, which reports MEMBER_RUNNING. Returns 0 or -errno. */
int gang_join(struct gang *gang, const struct gang_config *config);

void gang_report(struct gang *gang, const struct gang_report *report);

/*
 * Bring GANG->view up to date without waiting, and log any new trouble. Returns whether anything
 * came, which it does at least once per heartbeat unless the file system has stalled.
 */
bool gang_receive(struct gang *gang);

/*
 * Send a last REPORT and end the courier, by DEADLINE at the latest. The leader first waits for the
 * others to leave, and removes the folder; if they stay, it hands the lead on.
 */
void gang_leave(struct gang *gang, const struct gang_report *report, struct deadline deadline);
