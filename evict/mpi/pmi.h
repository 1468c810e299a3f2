/*
 * A rank's line to MPICH's Hydra, which exits as soon as it hears of an MPI_Abort. What it has not
 * yet read of the rank's output is then lost, and that is where the reason stands. So the line runs
 * through a thread that lets an abort pass only after the output.
 */
#pragma once

#include <pthread.h>
#include <stdint.h>

struct pmi_line {
	int rank_fd;
	int hydra_fd; /* open until the process exits, as Hydra takes its end for the rank's */
	int64_t patience_ms;
	pthread_t thread;
};

/*
 * Step into the line that $PMI_FD names. An abort waits at most PATIENCE_MS. Returns 0, or -errno
 * with the line left as it was: -ENOENT if Hydra did not start this process.
 */
int pmi_intercept(struct pmi_line *line, int64_t patience_ms);

/* Pass on what is under way, and take no more. A program can exit right after its abort. */
void pmi_flush(struct pmi_line *line);
