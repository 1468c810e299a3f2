#include "evict/mpi/note.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "evict/eviction.h"
#include "evict/gang/lockdir.h"
#include "sys/child.h"
#include "sys/record.h"
#include "sys/scope.h"
#include "sys/text.h"
#include "sys/units.h"

#define RECORD_KIND "tidynode-mpirun-note"

enum {
	RECORD_VERSION = 1,
	SHORTEST_PAUSE_MS = 4,
	LONGEST_PAUSE_MS = 1000,
	PATIENCE_MS = 3000,
};

/* For a child, so that a stalled file server cannot keep the wrapper. */
struct errand {
	const struct notes *notes;
	enum note_kind kind;
	int slot;
	char *text;
};

static const char *const kind_names[] = {
	[NOTE_COMMAND] = "command", [NOTE_EXIT] = "exit",
	[NOTE_STOP] = "stop",	    [NOTE_FIRST_EXIT] = "first-exit",
	[NOTE_CAUSE] = "cause",	    [NOTE_CASUALTY] = "casualty",
	[NOTE_HOST] = "host",
};

/* Returns a descriptor, or -EPERM if anyone but the job's owner could have written the file. */
static int note_open(const struct notes *notes, enum note_kind kind, int slot, int flags)
{
	char path[PATH_MAX];
	struct stat status;

	int rc = text_format(path, sizeof(path), "%s/mpi.%" PRId64 ".%s", notes->folder,
			     notes->token, kind_names[kind]);
	if (rc == 0 && slot != WHOLE_JOB)
		rc = text_append(path, sizeof(path), ".%d", slot);
	if (rc < 0)
		return rc;

	auto_close int fd = open(path, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
	if (fd < 0 || fstat(fd, &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
	    (status.st_mode & (S_IWGRP | S_IWOTH)))
		return -EPERM;
	return take_fd(&fd);
}

/* These two take what note_open() returned, and close it. */
static int write_and_close(int opened, const char *text)
{
	auto_close int fd = opened;
	struct record record;

	if (fd < 0)
		return fd;
	record_start(&record, RECORD_KIND, RECORD_VERSION);
	record_put(&record, "text", text);

	int rc = record_finish(&record);
	if (rc == 0)
		rc = file_write_all(fd, record.text, record.length);
	return close(take_fd(&fd)) < 0 ? -errno : rc;
}

static int read_and_close(int opened, char text[static NOTE_TEXT_MAX])
{
	auto_close int fd = opened;
	struct record record;

	if (fd < 0)
		return fd;
	ssize_t length = read(fd, record.text, sizeof(record.text) - 1);
	if (length < 0)
		return -errno;

	record.length = (size_t)length;
	record.text[length] = '\0';
	if (record_parse(&record, RECORD_KIND, RECORD_VERSION) < 0)
		return -EAGAIN;
	return record_get_text(&record, "text", text, NOTE_TEXT_MAX);
}

/*
 * NFS remembers for up to a minute that a name did not exist, but checks a file's contents at each
 * open. So whichever side comes first creates the note, and it is written in place.
 */
int note_post(const struct notes *notes, enum note_kind kind, int slot, const char *text)
{
	return write_and_close(note_open(notes, kind, slot, O_WRONLY | O_CREAT), text);
}

int note_await(const struct notes *notes, enum note_kind kind, int slot,
	       char text[static NOTE_TEXT_MAX])
{
	int64_t started_ms = monotonic_ms();

	for (int flags = O_RDONLY | O_CREAT;; flags = O_RDONLY) {
		int rc = read_and_close(note_open(notes, kind, slot, flags), text);
		if (rc != -EAGAIN && rc != -ESTALE && rc != -EIO)
			return rc;

		/* Often at first, and seldom in a long job. */
		int64_t pause_ms = SHORTEST_PAUSE_MS + (monotonic_ms() - started_ms) / 16;
		(void)poll(NULL, 0, (int)MIN(pause_ms, LONGEST_PAUSE_MS));
	}
}

int note_post_code(const struct notes *notes, enum note_kind kind, int slot, int code)
{
	char text[16];

	(void)text_format(text, sizeof(text), "%d", code);
	return note_post(notes, kind, slot, text);
}

int note_await_code(const struct notes *notes, enum note_kind kind, int slot)
{
	char text[NOTE_TEXT_MAX];
	int64_t code = 0;

	int rc = note_await(notes, kind, slot, text);
	if (rc == 0)
		rc = number_parse(text, 0, UCHAR_MAX, &code);
	return rc < 0 ? rc : (int)code;
}

static bool has_folder(const struct notes *notes)
{
	auto_close int fd = lockdir_open(notes->folder, LOCKDIR_CREATE);

	return fd >= 0;
}

static int post_stop(void *data)
{
	const struct errand *errand = data;

	if (!has_folder(errand->notes))
		return -ENOENT;
	return note_post(errand->notes, errand->kind, errand->slot, errand->text);
}

void note_post_stop(const struct notes *notes, int reason)
{
	char text[16];

	(void)text_format(text, sizeof(text), "%d", reason);
	if (notes->token != 0)
		(void)child_call(post_stop, &(struct errand){ notes, NOTE_STOP, WHOLE_JOB, text },
				 deadline_in(PATIENCE_MS));
}

int note_await_stop(const struct notes *notes)
{
	if (notes->token == 0 || !has_folder(notes))
		return 0;

	int reason = note_await_code(notes, NOTE_STOP, WHOLE_JOB);
	return MAX(reason, 0);
}

static int fetch(void *data)
{
	const struct errand *errand = data;

	return read_and_close(note_open(errand->notes, errand->kind, errand->slot, O_RDONLY),
			      errand->text);
}

int note_fetch(const struct notes *notes, enum note_kind kind, int slot,
	       char text[static NOTE_TEXT_MAX])
{
	char *shared = shared_alloc(NOTE_TEXT_MAX);
	if (!shared)
		return -ENOMEM;

	int rc = child_call(fetch, &(struct errand){ notes, kind, slot, shared },
			    deadline_in(PATIENCE_MS));
	if (rc == 0)
		rc = text_copy(text, NOTE_TEXT_MAX, shared);
	shared_free(shared, NOTE_TEXT_MAX);
	return rc;
}

static int post_if_first(void *data)
{
	const struct errand *errand = data;
	int flags = O_WRONLY | O_CREAT | O_EXCL;

	return write_and_close(note_open(errand->notes, errand->kind, errand->slot, flags),
			       errand->text);
}

void note_ending(const struct notes *notes, enum note_kind kind, const char *who, int slot,
		 const char *what)
{
	char text[EVICTION_TEXT_MAX];

	(void)text_format(text, sizeof(text), "%s on slot %d (%s) %s", who, slot,
			  eviction_here(EVICTION_NONE, slot).host, what);
	(void)child_call(post_if_first, &(struct errand){ notes, kind, WHOLE_JOB, text },
			 deadline_in(PATIENCE_MS));
}
