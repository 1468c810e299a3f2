#include "admin/history/log_reader.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "report/event.h"
#include "sys/array.h"
#include "sys/file.h"
#include "sys/log.h"
#include "sys/scope.h"

/* logrotate adds .1, or -20260301 with dateext, and then the suffix of the compressor. */
#define LOG_PATTERN EVENT_LOG_NAME "?([-._][0-9]*)"
#define UNSUPPORTED_PATTERN "*.@(bz2|lz4|xz|zst)"

enum {
	CHUNK_BYTES = 64 << 10,
	PDSH_LINE_BYTES = (128 << 10) - 1, /* of a longer line, pdsh prints only the end */
	MAX_LINE_BYTES = 4 << 20,	   /* more than the largest event */
};

void log_filter_prepare(struct log_filter *filter)
{
	struct tm parts;

	if (filter->since_s > 0 && gmtime_r(&filter->since_s, &parts))
		(void)strftime(filter->since, sizeof(filter->since), "%FT%T", &parts);
	if (filter->job_id || filter->by_user)
		(void)text_format(filter->digits, sizeof(filter->digits), "%u",
				  filter->job_id ? filter->job_id : filter->uid);
}

/* Where the event's time starts in LINE, or NULL. */
static const char *find_time(const char *line)
{
	static const char key[] = "\"time\":\"";
	const char *found = strstr(line, key);

	return found ? found + strlen(key) : NULL;
}

/* Parsing JSON takes nearly all of the time, so most lines are ruled out by their text. */
static bool cannot_match(const struct log_filter *filter, const char *line)
{
	const char *time = filter->since[0] ? find_time(line) : NULL;

	return (time && strcmp(time, filter->since) < 0) || !strstr(line, filter->digits);
}

static bool has_number(const json_t *object, const char *key, json_int_t number)
{
	const json_t *value = json_object_get(object, key);

	return json_is_integer(value) && json_integer_value(value) == number;
}

/* A sweep by age logs the files of many users in one event, so its totals are dropped too. */
static bool keep_items_of_user(json_t *event, uid_t uid)
{
	json_t *items = json_object_get(event, "items");

	for (size_t i = json_array_size(items); i-- > 0;)
		if (!has_number(json_array_get(items, i), "uid", uid))
			(void)json_array_remove(items, i);
	(void)json_object_del(event, "removed");
	(void)json_object_del(event, "bytes");
	return json_array_size(items) > 0;
}

/* Whether LINE is blank, or has one of the brackets of `history --json`, perhaps after a node. */
static bool is_framing(const char *line, size_t length)
{
	if (length > 0 && (line[length - 1] == '[' || line[length - 1] == ']'))
		length--;
	while (length > 0 && line[length - 1] == ' ')
		length--;
	return length == 0 || (line[length - 1] == ':' && strcspn(line, " {") >= length);
}

int log_filter_match(const struct log_filter *filter, const char *line, size_t length,
		     json_t **event)
{
	/* `history --json` puts a comma after an event. */
	while (length > 0 && (line[length - 1] == ',' || isspace((unsigned char)line[length - 1])))
		length--;
	if (is_framing(line, length) || cannot_match(filter, line))
		return 0;

	/* clush and pdsh put the node's name before it. */
	size_t start = strcspn(line, "{");
	json_auto_t *parsed =
		start < length ? json_loadb(line + start, length - start, 0, NULL) : NULL;
	const char *time = json_string_value(json_object_get(parsed, "time"));
	if (!time || !json_object_get(parsed, "program"))
		return -EBADMSG;

	if (strcmp(time, filter->since) < 0)
		return 0;
	if (filter->job_id && !has_number(parsed, "job", filter->job_id))
		return 0;
	if (filter->by_user && !has_number(parsed, "uid", filter->uid) &&
	    !keep_items_of_user(parsed, filter->uid))
		return 0;
	*event = take_pointer(parsed);
	return 1;
}

int log_reader_open(struct log_reader *reader, const struct log_file *file)
{
	if (fnmatch(UNSUPPORTED_PATTERN, file->name, FNM_EXTMATCH) == 0)
		return -ENOTSUP;

	/* Only as much of this as the longest line needs is ever touched, and so takes memory. */
	reader->buffer = malloc(MAX_LINE_BYTES + CHUNK_BYTES);
	if (!reader->buffer)
		return -ENOMEM;

	auto_close int fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	reader->stream = gzdopen(fd, "r");
	if (!reader->stream)
		return -ENOMEM;
	(void)take_fd(&fd);
	return 0;
}

void log_reader_close(struct log_reader *reader)
{
	if (reader->stream)
		(void)gzclose(reader->stream);
	free(reader->buffer);
}

/* Add a chunk of the file to the buffer. Returns its size, 0 at the end, or -errno. */
static int read_chunk(struct log_reader *reader)
{
	if (reader->start > 0) {
		reader->end -= reader->start;
		memmove(reader->buffer, reader->buffer + reader->start, reader->end);
		reader->start = 0;
	}

	int count = gzread(reader->stream, reader->buffer + reader->end, CHUNK_BYTES);
	if (count > 0) {
		reader->end += (size_t)count;
		return count;
	}

	int status = Z_OK;
	(void)gzerror(reader->stream, &status);
	if (status == Z_OK)
		return 0;
	return status == Z_ERRNO ? -errno : -EBADMSG;
}

/*
 * Returns 1 and the next line, 0 at the end, or -errno. The line ends in a NUL and may hold others.
 * A line that is too long is counted as damaged and returned empty.
 */
static int read_line(struct log_reader *reader, const char **line, size_t *length)
{
	bool too_long = false;
	char *newline;

	while (!(newline = memchr(reader->buffer + reader->start, '\n',
				  reader->end - reader->start))) {
		if (reader->end - reader->start > MAX_LINE_BYTES) {
			reader->start = reader->end;
			too_long = true;
		}

		int count = read_chunk(reader);
		if (count < 0 || (count == 0 && reader->end == 0 && !too_long))
			return count;
		if (count == 0) /* The last line has no newline. */
			reader->buffer[reader->end++] = '\n';
	}

	*newline = '\0';
	*line = too_long ? newline : reader->buffer + reader->start;
	*length = (size_t)(newline - *line);
	reader->start = (size_t)(newline + 1 - reader->buffer);
	reader->damaged_lines += too_long;
	return 1;
}

int log_reader_next(struct log_reader *reader, const struct log_filter *filter, json_t **event)
{
	const char *line = NULL;
	size_t length = 0;
	int rc;

	while ((rc = read_line(reader, &line, &length)) > 0) {
		int matched = log_filter_match(filter, line, length, event);
		if (matched > 0)
			return 1;
		reader->damaged_lines += matched < 0;
		reader->cut_lines += matched < 0 && length >= PDSH_LINE_BYTES;
	}
	return rc;
}

/* An error is ignored here, because it comes again when the file is read for its events. */
static void read_first_time(struct log_file *file)
{
	auto_log_reader struct log_reader reader = { 0 };
	const char *time = NULL;
	const char *line = NULL;
	size_t length = 0;

	if (log_reader_open(&reader, file) < 0)
		return;
	while (!time && read_line(&reader, &line, &length) > 0)
		time = find_time(line);
	if (time)
		(void)text_copy(file->first_time, sizeof(file->first_time), time);
}

static int add_file(struct log_files *files, int dir_fd, const char *name, time_t since_s)
{
	auto_close int fd = openat(dir_fd, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return errno == ENOENT ? 0 : -errno;
	if (!S_ISREG(status.st_mode) || status.st_mtime < since_s - 1)
		return 0;

	struct log_file *file = array_push(files->items, files->count);
	if (!file)
		return -ENOMEM;
	file->fd = take_fd(&fd);
	(void)text_copy(file->name, sizeof(file->name), name);
	read_first_time(file);
	return lseek(file->fd, 0, SEEK_SET) < 0 ? -errno : 0;
}

/* Files are sorted by their first event, since a higher number is older but a higher date newer. */
static int compare_files(const void *one, const void *other)
{
	const struct log_file *first = one;
	const struct log_file *second = other;
	int order = strcmp(first->first_time, second->first_time);

	return order != 0 ? order : strcmp(first->name, second->name);
}

/* While logrotate compresses a file, both NAME and NAME.gz exist. Only the first is read. */
static void drop_duplicates(struct log_files *files)
{
	size_t kept = 1;

	for (size_t i = 1; i < files->count; i++) {
		const struct log_file *last = &files->items[kept - 1];
		struct log_file *file = &files->items[i];
		const char *suffix = text_after(file->name, last->name);

		if (suffix && strcmp(suffix, ".gz") == 0 &&
		    strcmp(file->first_time, last->first_time) == 0)
			close_fdp(&file->fd);
		else
			files->items[kept++] = *file;
	}
	files->count = kept;
}

int log_files_open(struct log_files *files, const char *folder, time_t since_s)
{
	auto_closedir DIR *dir = folder_open(AT_FDCWD, folder);
	const char *name = NULL;
	int rc = 0;

	if (!dir)
		return errno == ENOENT ? 0 : -errno;
	while ((rc = folder_next(dir, &name)) > 0) {
		if (fnmatch(LOG_PATTERN, name, FNM_EXTMATCH) != 0)
			continue;
		rc = add_file(files, dirfd(dir), name, since_s);
		if (rc < 0)
			log_error("cannot read %s/%s: %s", folder, ESCAPED(name), strerror(-rc));
		files->incomplete |= rc < 0;
	}
	if (files->count > 0) {
		qsort(files->items, files->count, sizeof(*files->items), compare_files);
		drop_duplicates(files);
	}
	return rc;
}

void log_files_close(struct log_files *files)
{
	for (size_t i = 0; i < files->count; i++)
		close_fdp(&files->items[i].fd);
	free(files->items);
}
