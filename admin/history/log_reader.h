/* Read events from the event log and its rotated files, plain or gzipped, in bounded memory. */
#pragma once

#include <jansson.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>
#include <zlib.h>

enum {
	LOG_TIME_SIZE = 32
};

/* Which events to read. */
struct log_filter {
	uint32_t job_id; /* 0 for any job */
	bool by_user;
	uid_t uid;
	time_t since_s; /* 0 for any time */
	/* log_filter_prepare() sets the rest. */
	char since[LOG_TIME_SIZE]; /* in the log's format, which sorts as text */
	char digits[16];	   /* the job id or uid, which every matching line contains */
};

void log_filter_prepare(struct log_filter *filter);

/*
 * If LINE passes FILTER, returns 1 and sets *EVENT, which the caller owns. Returns 0 if it does
 * not, and -EBADMSG if it might pass but is not an event. With a filter by user, an event that
 * covers several users is cut down to the items of that one.
 */
int log_filter_match(const struct log_filter *filter, const char *line, size_t length,
		     json_t **event);

struct log_file {
	int fd;
	char name[NAME_MAX + 1];
	char first_time[LOG_TIME_SIZE]; /* of its first event; "" if it has none */
};

struct log_files {
	struct log_file *items; /* oldest first */
	size_t count;
	bool incomplete; /* a file could not be opened, and that has been logged */
};

#define auto_log_files __attribute__((cleanup(log_files_close)))

/*
 * Open the logs in FOLDER that have been written to since SINCE_S. They are all opened at once, so
 * that no event is lost if they are rotated while they are read. FILES starts zeroed. Returns 0,
 * also if FOLDER does not exist, or -errno.
 */
int log_files_open(struct log_files *files, const char *folder, time_t since_s);
void log_files_close(struct log_files *files);

struct log_reader {
	gzFile stream;
	char *buffer;
	size_t start; /* the bytes from start to end are read but not yet returned */
	size_t end;
	size_t damaged_lines; /* skipped so far, because they are too long or are not events */
	size_t cut_lines;     /* those of them that look as if pdsh has cut them */
};

#define auto_log_reader __attribute__((cleanup(log_reader_close)))

/*
 * Read FILE, which may be a pipe, from where it stands. READER starts zeroed. Returns 0, -ENOTSUP
 * if the file's name shows a compressor other than gzip, or -errno.
 */
int log_reader_open(struct log_reader *reader, const struct log_file *file);

/*
 * Set *EVENT, which the caller owns, to the next event that passes FILTER, and return 1. Returns 0
 * at the end, -EBADMSG if the compressed data is damaged or cut short, or -errno.
 */
int log_reader_next(struct log_reader *reader, const struct log_filter *filter, json_t **event);

void log_reader_close(struct log_reader *reader);
