/*
 * mpirun's standard error, passed on unchanged and read on the way: nothing else tells a call of
 * MPI_Abort from a kill.
 */
#pragma once

#include <stddef.h>

enum {
	RELAY_LINE_MAX = 256
};

struct relay {
	int from_fd; /* non-blocking; -1 once it has ended */
	int to_fd;
	int aborting_rank; /* the first that called MPI_Abort, or -1 */
	size_t line_length;
	char line[RELAY_LINE_MAX];
};

/* Pass on what can be read without waiting. */
void relay_pump(struct relay *relay);

/* Read the next LENGTH bytes of the stream, which may be cut anywhere. */
void relay_scan(struct relay *relay, const char *bytes, size_t length);
