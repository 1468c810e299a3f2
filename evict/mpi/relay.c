#include "evict/mpi/relay.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "sys/file.h"
#include "sys/scope.h"

static int number_after(const char *line, const char *words)
{
	const char *found = strstr(line, words);
	if (!found || !isdigit((unsigned char)found[strlen(words)]))
		return -1;

	long number = strtol(found + strlen(words), NULL, 10);
	return number < INT_MAX ? (int)number : -1;
}

static int aborting_rank(const char *line)
{
	/* MPICH: "application called MPI_Abort(MPI_COMM_WORLD, 7) - process 2" */
	if (strstr(line, "application called MPI_Abort("))
		return number_after(line, ") - process ");
	return number_after(line, "MPI_ABORT was invoked on rank ");
}

void relay_scan(struct relay *relay, const char *bytes, size_t length)
{
	for (size_t i = 0; i < length && relay->aborting_rank < 0; i++) {
		if (bytes[i] == '\n') {
			relay->line[relay->line_length] = '\0';
			relay->line_length = 0;
			relay->aborting_rank = aborting_rank(relay->line);
		} else if (bytes[i] != '\0' && relay->line_length < sizeof(relay->line) - 1) {
			relay->line[relay->line_length++] = bytes[i];
		}
	}
}

void relay_pump(struct relay *relay)
{
	/* As much as a pipe holds, so that one call delivers all that mpirun left behind. */
	char buffer[1 << 16];

	ssize_t length = read(relay->from_fd, buffer, sizeof(buffer));
	if (length == 0)
		close_fdp(&relay->from_fd);
	if (length <= 0)
		return;

	(void)file_write_all(relay->to_fd, buffer, (size_t)length);
	relay_scan(relay, buffer, (size_t)length);
}
