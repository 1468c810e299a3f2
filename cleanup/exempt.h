/* The facts by which a user is exempt or a process is protected. cleanup/rules.c judges them. */
#pragma once

#include "cleanup/rules.h"
#include "cleanup/run.h"

struct account {
	enum exemption exemption;
	char why[TEXT_MAX]; /* unless it is NOT_EXEMPT, when this may hold a remark */
	struct uid_set uids;
};

/* Look up the owner of JOB. The name service is asked only if need be, and under a deadline. */
void exempt_look_up(const struct run *run, const struct job *job, struct account *account);

/* Whether HTCondor has a job on the node. That takes a scan of /proc, so callers keep the answer.
 */
enum condor_jobs {
	CONDOR_NOT_ASKED,
	CONDOR_IDLE,
	CONDOR_BUSY,
};

/* What protects the process behind PROC_FD. Returns an enum protection, or -errno. */
int exempt_find_protection(const struct config *config, int proc_fd,
			   const struct proc_status *status, enum condor_jobs *condor);

/* Whether /etc/subuid gives UID to somebody, or cannot be read. */
bool exempt_is_subordinate(uid_t uid);

/*
 * Add the ranges that /etc/subuid gives to the set's uid, or to NAME if that is not NULL. Lists
 * every account, so it waits for the name service. Returns 0, or -errno with SET unchanged:
 * -ENOTUNIQ if a range overlaps an account or another user's range, -E2BIG for too many ranges.
 */
int uid_set_add_subordinate(struct uid_set *set, const char *name);

/* The pure part of the above, which knows no accounts. Passes over malformed lines. */
int uid_set_parse_subordinate(struct uid_set *set, const char *name, const char *text);
