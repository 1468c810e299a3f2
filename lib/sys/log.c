#include "sys/log.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <syslog.h>

#include "sys/file.h"
#include "sys/scope.h"

enum {
	MESSAGE_MAX = 3072,
	LINE_MAX_BYTES = MESSAGE_MAX + 128,
	SYSLOG_PATIENCE_US = 250000
};

static struct {
	const char *program;
	unsigned int targets;
	enum log_level most_detailed;
} logger = { .targets = LOG_TO_STDERR, .most_detailed = LOG_LEVEL_INFO };

void log_setup(const char *program, unsigned int targets, enum log_level most_detailed)
{
	logger.program = program;
	logger.targets = targets;
	logger.most_detailed = most_detailed;
}

static int send_to_syslog(int socket_type, const char *line)
{
	static const struct sockaddr_un address = { AF_UNIX, "/dev/log" };
	static const struct timeval patience = { .tv_usec = SYSLOG_PATIENCE_US };

	auto_close int fd = socket(AF_UNIX, socket_type | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
	    connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return -errno;

	/* On a stream the terminator ends the message. */
	size_t length = strlen(line) + (socket_type == SOCK_STREAM);
	return send(fd, line, length, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

/* Not syslog(3), which waits for ever when the log daemon is stuck, as on a full disk. */
static void write_syslog(const char *program, enum log_level level, const char *message)
{
	static const int priorities[] = { LOG_ERR, LOG_WARNING, LOG_INFO };
	char line[LINE_MAX_BYTES];

	(void)text_format(line, sizeof(line), "<%d>%s[%d]: %s", LOG_DAEMON | priorities[level],
			  program, getpid(), message);
	if (send_to_syslog(SOCK_DGRAM, line) == -EPROTOTYPE)
		(void)send_to_syslog(SOCK_STREAM, line);
}

static void write_stderr(const char *program, enum log_level level, const char *message)
{
	char line[LINE_MAX_BYTES];

	(void)text_format(line, sizeof(line), "%s: %s%s\n", program,
			  level == LOG_LEVEL_WARNING ? "warning: " : "", message);
	(void)file_write_all(STDERR_FILENO, line, strlen(line));
}

void log_line(enum log_level level, const char *format, ...)
{
	if (level > logger.most_detailed)
		return;

	int saved_errno = errno;
	const char *program = logger.program ? logger.program : program_invocation_short_name;
	char message[MESSAGE_MAX];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	for (char *at = message; *at; at++)
		if ((unsigned char)*at < ' ' || *at == '\x7f')
			*at = '?';

	if (logger.targets & LOG_TO_SYSLOG)
		write_syslog(program, level, message);
	if (logger.targets & LOG_TO_STDERR)
		write_stderr(program, level, message);
	errno = saved_errno;
}
