#include "sys/kmsg.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "sys/scope.h"

int kmsg_open(struct kmsg *log, const char *path, int64_t next)
{
	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	log->next = next;
	log->file = fd < 0 ? NULL : fdopen(fd, "r");
	if (!log->file)
		return -errno;
	(void)take_fd(&fd);
	setbuffer(log->file, log->buffer, sizeof(log->buffer));
	return 0;
}

int kmsg_parse(char *line, struct kmsg_message *message)
{
	int64_t fields[3];

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++, line++) {
		if (!isdigit((unsigned char)*line))
			return -EBADMSG;
		fields[i] = strtoll(line, &line, 10);
		if (*line != ',' || fields[i] == INT64_MAX)
			return -EBADMSG;
	}

	char *semicolon = strchr(line, ';');
	if (!semicolon)
		return -EBADMSG;
	*strchrnul(semicolon, '\n') = '\0';
	*message = (struct kmsg_message){ fields[1], fields[2] / 1000, semicolon + 1 };
	return 0;
}

/* The kernel can seek only to either end of its log, so older messages are told by their number. */
int kmsg_next(struct kmsg *log, struct kmsg_message *message)
{
	for (;;) {
		if (fgets(log->line, sizeof(log->line), log->file)) {
			if (kmsg_parse(log->line, message) < 0 || message->sequence < log->next)
				continue;
			log->next = message->sequence + 1;
			return 1;
		}
		if (feof(log->file) || errno == EAGAIN)
			return 0;
		/* EPIPE says that the next message was overwritten; the oldest one follows. */
		if (errno != EPIPE)
			return -errno;
		clearerr(log->file);
	}
}

void kmsg_close(struct kmsg *log)
{
	close_filep(&log->file);
}
