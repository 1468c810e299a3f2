/*
 * Slurm's names for cgroups:
 *
 *   v1  /slurm[_NODE]/uid_UID/job_ID/...
 *   v2  /SLICE/[NODE_]slurmstepd.scope/job_ID/...   or a SLUID in place of job_ID
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define CGROUP_NO_UID ((uid_t)-1)

enum {
	CGROUP_SLUID_SIZE = 15,
	CGROUP_NODE_SIZE = 128,
};

struct cgroup_name {
	uint32_t job_id;	       /* 0 if it is named by SLUID */
	char sluid[CGROUP_SLUID_SIZE]; /* "" if it is named by id */
	uid_t uid;		       /* CGROUP_NO_UID where the path does not tell, as on v2 */
	char node[CGROUP_NODE_SIZE];   /* "" where the path does not tell */
};

/* From the least to the most telling. */
enum cgroup_location {
	CGROUP_OUTSIDE,	   /* not Slurm's, or that of its daemons */
	CGROUP_ABOVE_JOBS, /* Slurm's own root, or a user's group in it */
	CGROUP_UNKNOWN,	   /* in Slurm's tree under a name that we do not know: may be any job's */
	CGROUP_IN_JOB,
};

/* Where the cgroup PATH lies. Fills NAME for CGROUP_IN_JOB. Pure. */
enum cgroup_location cgroup_path_parse(const char *path, struct cgroup_name *name);

/* The same for the TEXT of /proc/PID/cgroup: the most telling of its lines. Pure. */
enum cgroup_location cgroup_path_parse_proc(const char *text, struct cgroup_name *name);

/* The same for the process whose folder in /proc is PROC_FD, or -errno. */
int cgroup_path_of_process(int proc_fd, struct cgroup_name *name);

/* Load that process's text into *TEXT, which the caller frees. Returns 0 or -errno. */
int cgroup_path_read(int proc_fd, char **text);

/*
 * The longest path in that TEXT, which tells most about who started the process: under systemd it
 * names the unit. It is cut to fit SIZE. Pure.
 */
void cgroup_path_longest(const char *text, char *path, size_t size);

/* Whether a search for jobs should look into PATH, although that is CGROUP_OUTSIDE. Pure. */
bool cgroup_path_may_lead_to_jobs(const char *path);

/* Whether NAME is that of job ID or SLUID on NODE. SLUID and NODE may be NULL if unknown. */
bool cgroup_name_is(const struct cgroup_name *name, uint32_t id, const char *sluid,
		    const char *node);
