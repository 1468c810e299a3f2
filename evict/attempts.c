#include "evict/attempts.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>

#include "evict/eviction.h"
#include "sys/child.h"
#include "sys/log.h"
#include "sys/record.h"
#include "sys/scope.h"

enum {
	VERSION = 1,
	/* The folder may be on a file server that has stalled. */
	READ_TIMEOUT_MS = 2000,
	WRITE_TIMEOUT_MS = 1500,
};

static const char kind[] = "tidynode-attempts";

struct stored_count {
	int64_t restarts;
	int64_t unsaved;
	int64_t command;
};

/* The arguments of a child that reads or writes the file. */
struct count_io {
	const struct attempts *attempts;
	struct stored_count *count; /* NULL removes the file */
};

static int open_folder(const struct attempts *attempts)
{
	int fd = open(attempts->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

/* Other users may be able to write in the folder, so only the caller's own file is used. */
static int read_own_record(struct record *record, int dir_fd, const char *name)
{
	struct stat file;
	auto_close int fd = openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0 || fstat(fd, &file) < 0)
		return -errno;
	if (file.st_uid != geteuid())
		return -EPERM;

	ssize_t length = read(fd, record->text, sizeof(record->text) - 1);
	if (length < 0)
		return -errno;
	record->length = (size_t)length;
	record->text[length] = '\0';
	return record_parse(record, kind, VERSION);
}

static int read_count(void *data)
{
	const struct count_io *io = data;
	struct stored_count *count = io->count;
	struct record record;
	auto_close int fd = open_folder(io->attempts);
	int rc = fd < 0 ? fd : read_own_record(&record, fd, io->attempts->name);

	if (rc >= 0 && (record_get_number(&record, "restarts", 0, INT_MAX - 1, &count->restarts) ||
			record_get_number(&record, "unsaved", 0, INT_MAX - 1, &count->unsaved) ||
			record_get_number(&record, "command", 0, UINT32_MAX, &count->command)))
		return -EBADMSG;
	return MIN(rc, 0);
}

static int write_count(void *data)
{
	const struct count_io *io = data;
	const char *name = io->attempts->name;
	struct record record;
	auto_close int fd = open_folder(io->attempts);

	if (fd < 0)
		return fd;
	if (!io->count)
		return unlinkat(fd, name, 0) < 0 && errno != ENOENT ? -errno : 0;
	record_start(&record, kind, VERSION);
	record_put_number(&record, "restarts", io->count->restarts);
	record_put_number(&record, "unsaved", io->count->unsaved);
	record_put_number(&record, "command", io->count->command);
	return record_write(&record, fd, name, FILE_CACHED);
}

/*
 * A child reads from the lock folder, which may hang. The working folder is read directly: if that
 * hangs, so would the command.
 */
static int load(const struct attempts *attempts, const char *lock_dir, struct stored_count *count)
{
	if (!lock_dir)
		return read_count(&(struct count_io){ attempts, count });

	struct stored_count *shared = shared_alloc(sizeof(*shared));
	if (!shared)
		return -ENOMEM;
	int rc = child_call(read_count, &(struct count_io){ attempts, shared },
			    deadline_in(READ_TIMEOUT_MS));
	*count = *shared;
	shared_free(shared, sizeof(*shared));
	return rc;
}

static void name_file(struct attempts *attempts, const struct evict_options *options,
		      const struct scheduler *scheduler)
{
	char *name = attempts->name;
	size_t size = sizeof(attempts->name);

	(void)text_copy(attempts->folder, sizeof(attempts->folder),
			options->lock_dir ? options->lock_dir : ".");
	if (scheduler->job[0])
		(void)text_format(name, size, ".tidynode-%s", scheduler->job);
	else
		(void)text_format(name, size, ".tidynode-%08" PRIx64, attempts->command);
	if (!options->lock_dir && scheduler->size > 1)
		(void)text_append(name, size, ".%d", scheduler->rank);
	(void)text_append(name, size, ".attempts");
}

void attempts_read(struct attempts *attempts, const struct evict_options *options,
		   const struct scheduler *scheduler, char *const argv[])
{
	uint32_t command = FNV1A_START;
	struct stored_count count = { 0 };

	for (; *argv; argv++)
		command = fnv1a(command, *argv, strlen(*argv) + 1);
	*attempts = (struct attempts){
		.restarts = MAX(scheduler->restarts, 0),
		.limit = options->max_restarts,
		.counts_restarts = scheduler->restarts == NOT_GIVEN && scheduler->job[0],
		.command = command,
	};
	name_file(attempts, options, scheduler);

	int rc = load(attempts, options->lock_dir, &count);
	if (rc == 0) {
		attempts->has_file = true;
		attempts->same_command = count.command == attempts->command;
		attempts->unsaved = (int)count.unsaved;
		if (scheduler->restarts == NOT_GIVEN)
			attempts->restarts = (int)count.restarts;
	} else if (rc != -ENOENT || (scheduler->in_a_sandbox && !options->lock_dir)) {
		attempts->unsaved = attempts->restarts;
	}
}

bool attempts_exhausted(const struct attempts *attempts, enum checkpoint_result result)
{
	return result > CHECKPOINT_CONFIRMED && !attempts->progressed && attempts->limit > 0 &&
	       attempts->unsaved >= attempts->limit - 1;
}

void attempts_write(struct attempts *attempts, enum checkpoint_result result)
{
	bool unsaved = result > CHECKPOINT_CONFIRMED && !attempts->progressed;
	bool keep = (unsaved && attempts->limit > 0 && !attempts_exhausted(attempts, result)) ||
		    (result >= CHECKPOINT_CONFIRMED && attempts->counts_restarts);
	struct stored_count count = { attempts->restarts + INT64_C(1),
				      unsaved ? attempts->unsaved + 1 : 0, attempts->command };
	/*
	 * When an earlier command of the job runs through again, the count of the command that
	 * fails to save must stay.
	 */
	bool is_of_another_command =
		result < CHECKPOINT_CONFIRMED && attempts->unsaved > 0 && !attempts->same_command;

	if (!keep && (!attempts->has_file || is_of_another_command))
		return;

	int rc = child_call(write_count, &(struct count_io){ attempts, keep ? &count : NULL },
			    deadline_in(WRITE_TIMEOUT_MS));
	if (rc < 0) {
		log_warning("cannot count attempts in %s/%s: %s", ESCAPED(attempts->folder),
			    attempts->name, record_strerror(rc));
		attempts->unsaved = attempts->restarts;
	}
}

void attempts_report_progress(const struct evict_options *options,
			      const struct scheduler *scheduler)
{
	struct scheduler parent = *scheduler;
	struct attempts attempts = { 0 };

	parent.size = NOT_GIVEN;
	name_file(&attempts, options, &parent);
	(void)child_call(write_count, &(struct count_io){ &attempts, NULL },
			 deadline_in(WRITE_TIMEOUT_MS));
}

bool attempts_progress_was_reported(const struct attempts *attempts)
{
	struct stored_count count;

	return attempts->has_file && child_call(read_count, &(struct count_io){ attempts, &count },
						deadline_in(WRITE_TIMEOUT_MS)) == -ENOENT;
}

struct log_entry {
	char path[PATH_MAX];
	const char *line;
	int attempt;
	bool by_default;
};

static int append_entry(void *data)
{
	const struct log_entry *entry = data;
	char now[TEXT_MAX] = "";
	struct tm local;
	struct stat file;

	/* Other users may be able to write in the folder, and can guess the default name. */
	auto_close int fd = open(entry->path,
				 O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC |
					 (entry->by_default ? O_NOFOLLOW : 0),
				 0666);
	if (fd < 0 || fstat(fd, &file) < 0)
		return -errno;
	if (entry->by_default && (file.st_uid != geteuid() || file.st_nlink > 1))
		return -EPERM;
	if (localtime_r(&(time_t){ time(NULL) }, &local))
		(void)strftime(now, sizeof(now), "%FT%T%z", &local);
	return dprintf(fd, "%s attempt %d: %s\n", now, entry->attempt, entry->line) < 0 ? -errno
											: 0;
}

void attempts_log(const struct attempts *attempts, const struct evict_options *options,
		  const struct scheduler *scheduler, const char *line)
{
	struct log_entry entry = { .line = line,
				   .attempt = attempts->restarts + 1,
				   .by_default = !options->attempt_log };

	if (entry.by_default && !scheduler->job[0])
		return;

	const char *folder = scheduler->in_a_sandbox ? attempts->folder : ".";
	int rc = entry.by_default ? text_format(entry.path, sizeof(entry.path),
						"%s/%s.attempts.log", folder, scheduler->job)
				  : text_copy(entry.path, sizeof(entry.path), options->attempt_log);
	if (rc == 0)
		rc = child_call(append_entry, &entry, deadline_in(WRITE_TIMEOUT_MS));
	if (rc < 0 && !entry.by_default)
		log_warning("cannot write to %s: %s", ESCAPED(entry.path), strerror(-rc));
}

void attempts_log_exit(const struct attempts *attempts, const struct evict_options *options,
		       const struct scheduler *scheduler, int wait_status)
{
	if (attempts->restarts > 0 || options->attempt_log)
		attempts_log(attempts, options, scheduler,
			     TEXT("the command %s", WAIT_STATUS_TEXT(wait_status)));
}
