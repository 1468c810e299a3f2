/* MPI_Abort: finding out which rank called it, and keeping that rank's last output. */
#pragma once

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

enum {
	RELAY_LINE_MAX = 256
};

/*
 * Passes mpirun's standard error on unchanged, and reads it on the way, because nothing else tells
 * a call of MPI_Abort from a kill.
 */
struct stderr_relay {
	int from_fd; /* non-blocking; -1 once it has ended */
	int to_fd;
	int aborting_rank; /* the first that called MPI_Abort, or -1 */
	size_t line_length;
	char line[RELAY_LINE_MAX];
};

/* Pass on what can be read without waiting. */
void stderr_relay_pump(struct stderr_relay *relay);

/* Read the next LENGTH bytes of the stream, which may be cut anywhere. */
void stderr_relay_scan(struct stderr_relay *relay, const char *bytes, size_t length);

/*
 * MPICH's Hydra exits as soon as it hears of an MPI_Abort. What it has not yet read of the rank's
 * output is then lost, and that is where the reason for the abort stands. So the rank's PMI
 * connection runs through a thread, which lets an abort pass only once the output has been read.
 */
struct pmi_proxy {
	int rank_fd;
	int hydra_fd; /* stays open until the process exits: Hydra takes its end for the rank's */
	int64_t timeout_ms;
	pthread_t thread;
};

/* The descriptor that $PMI_FD names, or -errno. Under Open MPI, that is only a leftover. */
int pmi_find_connection(void);

/*
 * Take over the connection that $PMI_FD names. An abort waits at most TIMEOUT_MS. Returns 0, or
 * -errno with the connection left as it was: -ENOENT if Hydra did not start this process.
 */
int pmi_proxy_start(struct pmi_proxy *proxy, int64_t timeout_ms);

/* Pass on what is under way, and take no more. A program can exit right after its abort. */
void pmi_proxy_stop(struct pmi_proxy *proxy);
