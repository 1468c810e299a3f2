/* Work outside Slurm: HTCondor's jobs, protected cgroups and, with logins = keep, logins. */
#pragma once

#include "cleanup/presence.h"
#include "sys/proc.h"

enum shelter {
	SHELTER_NONE,
	SHELTER_STEPD, /* below a step daemon: part of some job, which need not be its owner's */
	SHELTER_CONDOR,
	SHELTER_CGROUP,
	SHELTER_LOGIN,
};

/* What shelters the process behind PROC_FD. Returns an enum shelter, or -errno. */
int shelter_of(const struct config *config, int proc_fd, const struct proc_status *status);

/* What the lines of /proc/PID/cgroup in TEXT say, which it overwrites. Pure. */
enum shelter shelter_of_cgroups(const struct config *config, char *text);

/*
 * Whether OWNER, or anybody if that is NULL, has work here outside Slurm. Returns ABSENT, or
 * PRESENT_OTHERWISE or PRESENCE_UNKNOWN with the reason in WHY.
 */
enum presence shelter_find(const struct config *config, const struct job *owner,
			   char why[static TEXT_MAX]);

/* Whether any process has the real uid UID. In doubt, true. */
bool user_has_process(uid_t uid);
