/* Slurm's step daemons, by the sockets that they keep in slurmd's spool folder. */
#pragma once

#include <stdint.h>

struct stepd {
	uint32_t job_id;
	int spool_fd;
	const char *socket_name;
};

/* Call VISIT for each socket in SPOOL until it returns nonzero. Returns that, 0 or -errno. */
int stepd_each(const char *spool, int (*visit)(const struct stepd *stepd, void *data), void *data);

/*
 * When the daemon started, as in proc_stat.started_ms; or -ESRCH if nobody is behind the socket,
 * since those outlive their daemons. In doubt it is INT64_MAX: alive, and newer than anything.
 */
int64_t stepd_started_ms(const struct stepd *stepd);

/* The job id in a socket's name, NODE_JOB.STEP, or 0. */
uint32_t stepd_job_id(const char *socket_name);
