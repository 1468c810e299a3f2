#include "evict/mpirun/message.h"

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
	IO_TIMEOUT_MS = 3000,
};

/*
 * The arguments of a child that does the I/O, so that a stalled file server cannot hang the
 * wrapper.
 */
struct message_io {
	const struct mailbox *mailbox;
	enum message_kind kind;
	int slot;
	char *text;
};

static const char *const kind_names[] = {
	[MESSAGE_COMMAND] = "command",
	[MESSAGE_EXIT] = "exit",
	[MESSAGE_STOP] = "stop",
	[MESSAGE_FIRST_EXIT] = "first-exit",
	[MESSAGE_PRIMARY_FAILURE] = "cause",
	[MESSAGE_SECONDARY_FAILURE] = "casualty",
	[MESSAGE_HOST] = "host",
	[MESSAGE_PLACE] = "place",
	[MESSAGE_PLAN] = "plan",
	[MESSAGE_FIRST_ON_HOST] = "first-on-host",
};

/* Returns a descriptor, or -EPERM if anyone but the job's owner could have written the file. */
static int message_open(const struct mailbox *mailbox, enum message_kind kind, int slot, int flags)
{
	char path[PATH_MAX];
	struct stat status;

	int rc = text_format(path, sizeof(path), "%s/mpi.%" PRId64 ".%s", mailbox->folder,
			     mailbox->token, kind_names[kind]);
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

/* These two take what message_open() returned, and close it. */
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

static int read_and_close(int opened, char text[static MESSAGE_TEXT_MAX])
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
	return record_get_text(&record, "text", text, MESSAGE_TEXT_MAX);
}

/*
 * NFS remembers for up to a minute that a name did not exist, but checks a file's contents at each
 * open. So whichever side comes first creates the file, and it is written in place.
 */
int message_post(const struct mailbox *mailbox, enum message_kind kind, int slot, const char *text)
{
	return write_and_close(message_open(mailbox, kind, slot, O_WRONLY | O_CREAT), text);
}

int message_post_first(const struct mailbox *mailbox, enum message_kind kind, int slot,
		       const char *text)
{
	return write_and_close(message_open(mailbox, kind, slot, O_WRONLY | O_CREAT | O_EXCL),
			       text);
}

int message_await(const struct mailbox *mailbox, enum message_kind kind, int slot,
		  char text[static MESSAGE_TEXT_MAX])
{
	int64_t started_ms = monotonic_ms();

	for (int flags = O_RDONLY | O_CREAT;; flags = O_RDONLY) {
		int rc = read_and_close(message_open(mailbox, kind, slot, flags), text);
		if (rc != -EAGAIN && rc != -ESTALE && rc != -EIO)
			return rc;

		/* Poll often at first, and seldom in a long job. */
		int64_t pause_ms = SHORTEST_PAUSE_MS + (monotonic_ms() - started_ms) / 16;
		(void)poll(NULL, 0, (int)MIN(pause_ms, LONGEST_PAUSE_MS));
	}
}

int message_await_code(const struct mailbox *mailbox, enum message_kind kind, int slot)
{
	char text[MESSAGE_TEXT_MAX];
	int64_t code = 0;

	int rc = message_await(mailbox, kind, slot, text);
	if (rc == 0)
		rc = number_parse(text, 0, UCHAR_MAX, &code);
	return rc < 0 ? rc : (int)code;
}

static bool make_folder(const struct mailbox *mailbox)
{
	auto_close int fd = lockdir_open(mailbox->folder, LOCKDIR_CREATE);

	return fd >= 0;
}

static int post_stop(void *data)
{
	const struct message_io *io = data;

	if (!make_folder(io->mailbox))
		return -ENOENT;
	return message_post(io->mailbox, io->kind, io->slot, io->text);
}

void message_post_stop(const struct mailbox *mailbox, int reason)
{
	char *text = TEXT("%d", reason);

	if (mailbox->token != 0)
		(void)child_call(post_stop,
				 &(struct message_io){ mailbox, MESSAGE_STOP, WHOLE_JOB, text },
				 deadline_in(IO_TIMEOUT_MS));
}

int message_await_stop(const struct mailbox *mailbox)
{
	if (mailbox->token == 0 || !make_folder(mailbox))
		return 0;

	int reason = message_await_code(mailbox, MESSAGE_STOP, WHOLE_JOB);
	return MAX(reason, 0);
}

static int fetch(void *data)
{
	const struct message_io *io = data;

	return read_and_close(message_open(io->mailbox, io->kind, io->slot, O_RDONLY), io->text);
}

int message_fetch(const struct mailbox *mailbox, enum message_kind kind, int slot,
		  char text[static MESSAGE_TEXT_MAX])
{
	char *shared = shared_alloc(MESSAGE_TEXT_MAX);
	if (!shared)
		return -ENOMEM;

	int rc = child_call(fetch, &(struct message_io){ mailbox, kind, slot, shared },
			    deadline_in(IO_TIMEOUT_MS));
	if (rc == 0)
		rc = text_copy(text, MESSAGE_TEXT_MAX, shared);
	shared_free(shared, MESSAGE_TEXT_MAX);
	return rc;
}

static int post_if_first(void *data)
{
	const struct message_io *io = data;

	return message_post_first(io->mailbox, io->kind, io->slot, io->text);
}

void message_post_ending(const struct mailbox *mailbox, enum message_kind kind, const char *who,
			 int slot, const char *what)
{
	char text[EVICTION_TEXT_MAX];

	(void)text_format(text, sizeof(text), "%s on slot %d (%s) %s", who, slot,
			  eviction_here(EVICTION_NONE, slot).host, what);
	(void)child_call(post_if_first, &(struct message_io){ mailbox, kind, WHOLE_JOB, text },
			 deadline_in(IO_TIMEOUT_MS));
}
