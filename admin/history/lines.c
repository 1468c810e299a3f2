#include "admin/history/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <zlib.h>

#include "sys/scope.h"

enum {
	CHUNK_BYTES = 64 << 10
};

struct splitter {
	line_visitor *visit;
	void *data;
	char *buffer;
	size_t used;   /* by the start of a line */
	bool too_long; /* and that line's real start has been dropped */
};

static int end_line(struct splitter *splitter, char *line, char *end)
{
	bool too_long = splitter->too_long;

	*end = '\0';
	splitter->too_long = false;
	return splitter->visit(too_long ? NULL : line, (size_t)(end - line), splitter->data);
}

/* Deal with COUNT bytes that have been added to the buffer. */
static int split(struct splitter *splitter, size_t count)
{
	char *line = splitter->buffer;
	char *next = line + splitter->used;
	char *end = next + count;

	while ((next = memchr(next, '\n', (size_t)(end - next)))) {
		int rc = end_line(splitter, line, next);
		if (rc != 0)
			return rc;
		line = ++next;
	}
	splitter->used = (size_t)(end - line);
	if (splitter->used > LINES_MAX_BYTES) {
		splitter->used = 0;
		splitter->too_long = true;
	}
	if (line != splitter->buffer)
		memmove(splitter->buffer, line, splitter->used);
	return 0;
}

static int read_lines(gzFile file, struct splitter *splitter)
{
	int count = 0;
	int rc = 0;

	while (rc == 0 &&
	       (count = gzread(file, splitter->buffer + splitter->used, CHUNK_BYTES)) > 0)
		rc = split(splitter, (size_t)count);
	if (rc != 0)
		return rc;

	int status = Z_OK;
	(void)gzerror(file, &status);
	if (status != Z_OK)
		return status == Z_ERRNO ? -errno : -EBADMSG;
	if (splitter->used == 0 && !splitter->too_long)
		return 0;
	return end_line(splitter, splitter->buffer, splitter->buffer + splitter->used);
}

int lines_each(int fd, line_visitor *visit, void *data)
{
	/* Only the pages that the longest line reaches are ever touched. */
	auto_free char *buffer = malloc(LINES_MAX_BYTES + CHUNK_BYTES + 1);
	if (!buffer)
		return -ENOMEM;
	auto_close int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (copy < 0 || lseek(copy, 0, SEEK_SET) < 0)
		return -errno;
	gzFile file = gzdopen(copy, "r");
	if (!file)
		return -ENOMEM;
	(void)take_fd(&copy);

	int rc = read_lines(file,
			    &(struct splitter){ .visit = visit, .data = data, .buffer = buffer });
	(void)gzclose(file);
	return rc;
}
