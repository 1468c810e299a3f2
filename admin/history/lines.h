/* The lines of a file, plain or compressed with gzip, in bounded memory. */
#pragma once

#include <stddef.h>

enum {
	LINES_MAX_BYTES = 4 << 20 /* more than the largest event */
};

/* LINE ends in a NUL instead of its newline, and may hold others. It is NULL if it was too long. */
typedef int line_visitor(const char *line, size_t length, void *data);

/*
 * Call VISIT with each line of FD, from its start, until it returns nonzero. Returns that, 0 at the
 * end, -EBADMSG if the compressed data is damaged or cut short, or -errno.
 */
int lines_each(int fd, line_visitor *visit, void *data);
