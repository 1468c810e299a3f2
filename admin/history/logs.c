#include "admin/history/logs.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "admin/history/lines.h"
#include "report/event.h"
#include "sys/array.h"
#include "sys/file.h"
#include "sys/log.h"
#include "sys/scope.h"

/* logrotate adds .1 or, with dateext, -20260301; and then the compressor's ending. */
#define LOG_PATTERN EVENT_LOG_NAME "?([-._][0-9]*)"
#define FOREIGN_PATTERN "*.@(bz2|lz4|xz|zst)"

static int note_first_time(const char *line, size_t length, void *data)
{
	struct log_file *file = data;
	const char *time = line && length > 0 ? query_time_in(line) : NULL;

	if (time)
		(void)text_copy(file->first_time, sizeof(file->first_time), time);
	return time != NULL;
}

static int add_file(struct logs *logs, int dir_fd, const char *name, time_t since_s)
{
	auto_close int fd = openat(dir_fd, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return errno == ENOENT ? 0 : -errno;
	if (!S_ISREG(status.st_mode) || status.st_mtime < since_s - 1)
		return 0;
	if (fnmatch(FOREIGN_PATTERN, name, FNM_EXTMATCH) == 0)
		return -ENOTSUP;

	struct log_file *file = array_push(logs->files, logs->count);
	if (!file)
		return -ENOMEM;
	file->fd = take_fd(&fd);
	(void)text_copy(file->name, sizeof(file->name), name);
	(void)lines_each(file->fd, note_first_time,
			 file); /* an error comes again when it is read */
	return 0;
}

/* By contents, because numbered names run backwards in time and dated ones forwards. */
static int compare_files(const void *one, const void *other)
{
	const struct log_file *first = one;
	const struct log_file *second = other;
	int order = strcmp(first->first_time, second->first_time);

	return order != 0 ? order : strcmp(first->name, second->name);
}

/* While a log is being compressed, both forms exist. */
static void drop_copies(struct logs *logs)
{
	size_t kept = 1;

	for (size_t i = 1; i < logs->count; i++) {
		const struct log_file *last = &logs->files[kept - 1];
		struct log_file *file = &logs->files[i];
		const char *ending = text_after(file->name, last->name);

		if (ending && strcmp(ending, ".gz") == 0 &&
		    strcmp(file->first_time, last->first_time) == 0)
			close_fdp(&file->fd);
		else
			logs->files[kept++] = *file;
	}
	logs->count = kept;
}

int logs_open(struct logs *logs, const char *folder, time_t since_s)
{
	auto_closedir DIR *dir = folder_open(AT_FDCWD, folder);
	const char *name = NULL;
	int rc = 0;

	if (!dir)
		return errno == ENOENT ? 0 : -errno;
	while ((rc = folder_next(dir, &name)) > 0) {
		if (fnmatch(LOG_PATTERN, name, FNM_EXTMATCH) != 0)
			continue;
		rc = add_file(logs, dirfd(dir), name, since_s);
		if (rc < 0)
			log_error("cannot read %s/%s: %s", folder, ESCAPED(name),
				  rc == -ENOTSUP ? "only gzip is understood" : strerror(-rc));
		logs->incomplete |= rc < 0;
	}
	if (logs->count > 0) {
		qsort(logs->files, logs->count, sizeof(*logs->files), compare_files);
		drop_copies(logs);
	}
	return rc;
}

void logs_close(struct logs *logs)
{
	for (size_t i = 0; i < logs->count; i++)
		close_fdp(&logs->files[i].fd);
	free(logs->files);
}
