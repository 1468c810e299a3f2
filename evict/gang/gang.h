/*
 * Membership of a gang, as a supervisor uses it: it reports its own state, and receives views of
 * the gang. A child process, the I/O helper, runs the protocol of member.h on the shared file
 * system, so none of these calls hangs when the file server does.
 */
#pragma once

#include "evict/gang/member.h"
#include "evict/scheduler.h"
#include "sys/deadline.h"

struct gang {
	pid_t io_helper;
	int fd; /* readable when there is a view to receive; -1 once the helper has gone */
	struct gang_report reported;
	struct gang_view view;
};

/* Fill CONFIG for the scheduler's job and step. Returns 0, or -ENAMETOOLONG. */
int gang_configure(struct gang_config *config, const struct evict_options *options,
		   const struct scheduler *scheduler);

/* Start the I/O helper, which joins as MEMBER_RUNNING. Returns 0 or -errno. */
int gang_join(struct gang *gang, const struct gang_config *config);

/* Send REPORT if its state or its eviction differs from the last one's. */
void gang_report(struct gang *gang, struct gang_report report);

/*
 * Bring GANG->view up to date without waiting, and log any new error. Returns whether a view came.
 * One comes at least once per heartbeat, unless the file system has stalled.
 */
bool gang_receive(struct gang *gang);

/*
 * Send a last REPORT and end the I/O helper, by DEADLINE at the latest. The leader first waits for
 * the others to leave, and removes the folder. If they stay, it resigns and another one leads.
 */
void gang_leave(struct gang *gang, struct gang_report report, struct deadline deadline);
