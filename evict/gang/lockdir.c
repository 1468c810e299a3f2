#include "evict/gang/lockdir.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "evict/eviction.h"
#include "sys/deadline.h"
#include "sys/scope.h"
#include "sys/text.h"

enum field_type {
	FIELD_INT,
	FIELD_LONG,
	FIELD_FLAG,
	FIELD_WORD, /* an enum, stored by name */
	FIELD_TEXT,
};

struct field {
	const char *key;
	unsigned int kinds;
	enum field_type type;
	size_t offset;
	int64_t min;
	int64_t max; /* for a text, the size of its buffer */
	const char *const *words;
};

enum {
	MEMBER = 1 << LOCKFILE_MEMBER,
	LEADER = 1 << LOCKFILE_LEADER,
	EVICTION = 1 << LOCKFILE_EVICTION,
	FAILURE = 1 << LOCKFILE_FAILURE,
	EVICTED = MEMBER | LEADER | EVICTION,
	WAIT_STATUS_MAX = 0xffff,
};

static const char *const kind_names[] = { "tidynode-member", "tidynode-leader", "tidynode-eviction",
					  "tidynode-failure" };
static const char *const states[] = { "not-started", "running", "saving", "saved",
				      "exited",	     "killed",	"lost" };
static const char *const results[] = { "none",	 "finished",  "confirmed",
				       "failed", "unhandled", "timed-out" };
static const char *const reasons[] = { "none", "signal", "limit", "request",
				       "lost", "absent", "folder" };

#define AT(name) offsetof(struct lockfile, name)
#define WORDS(words) 0, ARRAY_SIZE(words) - 1, words

static const struct field fields[] = {
	{ "token", EVICTED | FAILURE, FIELD_LONG, AT(token), 1, INT64_MAX, NULL },
	{ "beat", MEMBER | LEADER, FIELD_LONG, AT(beat), 0, INT64_MAX, NULL },
	{ "rank", MEMBER | LEADER | FAILURE, FIELD_INT, AT(rank), 0, GANG_SIZE_MAX - 1, NULL },
	{ "host", MEMBER | LEADER | FAILURE, FIELD_TEXT, AT(host), 0, EVICTION_HOST_MAX, NULL },
	{ "state", MEMBER, FIELD_WORD, AT(state), WORDS(states) },
	{ "pid", MEMBER, FIELD_INT, AT(pid), 0, INT_MAX, NULL },
	{ "status", MEMBER | FAILURE, FIELD_INT, AT(wait_status), 0, WAIT_STATUS_MAX, NULL },
	{ "save", MEMBER | LEADER, FIELD_WORD, AT(result), WORDS(results) },
	{ "left", MEMBER, FIELD_FLAG, AT(left), 0, 1, NULL },
	{ "cpu-ms", MEMBER, FIELD_LONG, AT(cpu_ms), 0, INT64_MAX, NULL },
	{ "peak-kib", MEMBER, FIELD_LONG, AT(peak_kib), 0, INT64_MAX / 1024, NULL },
	{ "job", LEADER, FIELD_TEXT, AT(job), 0, JOB_NAME_MAX, NULL },
	{ "size", LEADER, FIELD_INT, AT(size), 1, GANG_SIZE_MAX, NULL },
	{ "attempt", LEADER, FIELD_INT, AT(attempt), NOT_GIVEN, INT_MAX, NULL },
	{ "term", LEADER, FIELD_INT, AT(term), 0, INT_MAX / 2, NULL },
	{ "assembled", LEADER, FIELD_FLAG, AT(assembled), 0, 1, NULL },
	{ "settled", LEADER, FIELD_FLAG, AT(settled), 0, 1, NULL },
	{ "resigned", LEADER, FIELD_FLAG, AT(resigned), 0, 1, NULL },
	{ "evicted", EVICTED, FIELD_WORD, AT(eviction.reason), WORDS(reasons) },
	{ "evicted-signal", EVICTED, FIELD_INT, AT(eviction.signal), 0, NSIG - 1, NULL },
	{ "evicted-sender", EVICTED, FIELD_INT, AT(eviction.sender), 0, INT_MAX, NULL },
	{ "evicted-rank", EVICTED, FIELD_INT, AT(eviction.rank), NO_RANK, GANG_SIZE_MAX, NULL },
	{ "evicted-host", EVICTED, FIELD_TEXT, AT(eviction.host), 0, EVICTION_HOST_MAX, NULL },
	{ "loss", LEADER, FIELD_WORD, AT(loss.reason), WORDS(reasons) },
	{ "loss-rank", LEADER, FIELD_INT, AT(loss.rank), NO_RANK, GANG_SIZE_MAX, NULL },
	{ "loss-host", LEADER, FIELD_TEXT, AT(loss.host), 0, EVICTION_HOST_MAX, NULL },
};

const char *member_state_name(enum member_state state)
{
	return states[state];
}

static void put_field(struct record *record, const struct field *field, const void *value)
{
	switch (field->type) {
	case FIELD_INT:
		record_put_number(record, field->key, *(const int *)value);
		break;
	case FIELD_LONG:
		record_put_number(record, field->key, *(const int64_t *)value);
		break;
	case FIELD_FLAG:
		record_put_number(record, field->key, *(const bool *)value);
		break;
	case FIELD_WORD:
		record_put(record, field->key, field->words[*(const int *)value]);
		break;
	case FIELD_TEXT:
		record_put(record, field->key, value);
		break;
	}
}

int lockfile_format(struct record *record, enum lockfile_kind kind, const struct lockfile *file)
{
	record_start(record, kind_names[kind], LOCKFILE_VERSION);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (fields[i].kinds & (1U << kind))
			put_field(record, &fields[i], (const char *)file + fields[i].offset);
	record_put_number(record, "check", fnv1a(FNV1A_START, record->text, record->length));
	if (record_finish(record) < 0 || record->length > LOCKFILE_BYTES)
		return -EFBIG;

	memset(record->text + record->length, ' ', LOCKFILE_BYTES - record->length);
	record->text[LOCKFILE_BYTES - 1] = '\n';
	record->length = LOCKFILE_BYTES;
	return 0;
}

static int get_word(const struct record *record, const struct field *field, int *value)
{
	*value = text_index(field->words, (size_t)field->max + 1, record_get(record, field->key));
	return *value < 0 ? -EBADMSG : 0;
}

static int get_field(const struct record *record, const struct field *field, void *value)
{
	if (field->type == FIELD_TEXT)
		return record_get_text(record, field->key, value, (size_t)field->max);
	if (field->type == FIELD_WORD)
		return get_word(record, field, value);

	int64_t number;
	if (record_get_number(record, field->key, field->min, field->max, &number) < 0)
		return -EBADMSG;
	if (field->type == FIELD_LONG)
		*(int64_t *)value = number;
	else if (field->type == FIELD_FLAG)
		*(bool *)value = number;
	else
		*(int *)value = (int)number;
	return 0;
}

/*
 * A file is rewritten in place, so a reader may get the start of one text and the end of another.
 * The checksum shows that.
 */
static int parse_checked(struct record *record, enum lockfile_kind kind)
{
	static const char label[] = "\ncheck ";
	const char *line = memmem(record->text, record->length, label, strlen(label));
	size_t checked = line ? (size_t)(line - record->text) + 1 : 0;
	int64_t check = fnv1a(FNV1A_START, record->text, checked);
	int rc = record_parse(record, kind_names[kind], LOCKFILE_VERSION);

	return rc < 0 ? rc : record_get_number(record, "check", check, check, &check);
}

enum lockfile_status lockfile_parse(struct record *record, enum lockfile_kind kind,
				    struct lockfile *file)
{
	struct lockfile parsed = { 0 };

	*file = parsed;
	if (record->length == 0)
		return LOCKFILE_EMPTY;
	if (record->length > LOCKFILE_BYTES)
		return LOCKFILE_TOO_LARGE;

	int rc = parse_checked(record, kind);
	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(fields); i++)
		if (fields[i].kinds & (1U << kind))
			rc = get_field(record, &fields[i], (char *)&parsed + fields[i].offset);
	if (rc == -ENOMSG)
		return LOCKFILE_WRONG_KIND;
	if (rc == -EPROTONOSUPPORT)
		return LOCKFILE_TOO_NEW;
	if (rc < 0)
		return LOCKFILE_TORN;
	*file = parsed;
	return LOCKFILE_VALID;
}

enum {
	FILE_FLAGS = O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
	RETRY_MS = 250,
};

static const char *const names[] = { "member", "leader", "eviction", "failure" };

int lockdir_open(const char *path, enum lockdir_mode mode)
{
	/* Parents get the user's umask, because other people's jobs may use them too. */
	int rc = mode == LOCKDIR_CREATE ? folder_make_with_parents(path, 0700, 0777) : 0;
	if (rc < 0)
		return rc;

	struct stat folder;
	auto_close int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &folder) < 0)
		return -errno;
	if (folder.st_uid != geteuid())
		return -EPERM;
	if (mode == LOCKDIR_CREATE && (folder.st_mode & 077) && fchmod(fd, 0700) < 0)
		return -errno;
	return take_fd(&fd);
}

char *lockdir_name(char buffer[static LOCKDIR_NAME_MAX], enum lockfile_kind kind, int rank)
{
	(void)text_copy(buffer, LOCKDIR_NAME_MAX, names[kind]);
	if (kind == LOCKFILE_MEMBER)
		(void)text_append(buffer, LOCKDIR_NAME_MAX, ".%d", rank);
	return buffer;
}

static int open_own_file(int dir_fd, const char *name, int flags, enum lockdir_mode mode,
			 struct stat *file)
{
	flags |= FILE_FLAGS | (mode == LOCKDIR_CREATE ? O_CREAT : 0);
	auto_close int fd = openat(dir_fd, name, flags, 0600);
	if (fd < 0 || fstat(fd, file) < 0)
		return errno == ELOOP || errno == ENXIO || errno == EISDIR ? -EPERM : -errno;
	return S_ISREG(file->st_mode) && file->st_uid == geteuid() ? take_fd(&fd) : -EPERM;
}

int lockdir_read(int dir_fd, enum lockfile_kind kind, int rank, enum lockdir_mode mode,
		 struct lockfile *file)
{
	struct record record;
	struct stat found;

	*file = (struct lockfile){ 0 };
	auto_close int fd = open_own_file(dir_fd, LOCKDIR_NAME(kind, rank), O_RDONLY, mode, &found);
	if (fd < 0)
		return fd == -EPERM ? LOCKFILE_NOT_OWNED : fd;

	ssize_t length = read(fd, record.text, LOCKFILE_BYTES + 1);
	if (length < 0)
		return -errno;
	record.length = (size_t)length;
	return (int)lockfile_parse(&record, kind, file);
}

int lockdir_read_whole(int dir_fd, enum lockfile_kind kind, int rank, struct lockfile *file)
{
	struct deadline deadline = deadline_in(RETRY_MS);
	int64_t pause_us = 0;
	int rc;

	do
		rc = lockdir_read(dir_fd, kind, rank, LOCKDIR_EXISTING, file);
	while (rc == LOCKFILE_TORN && deadline_pause(deadline, &pause_us));
	return rc;
}

int lockdir_write(int dir_fd, enum lockfile_kind kind, enum lockdir_mode mode,
		  const struct lockfile *file)
{
	struct record record;
	int rc = lockfile_format(&record, kind, file);
	if (rc < 0)
		return rc;

	struct stat found = { 0 };
	auto_close int fd =
		open_own_file(dir_fd, LOCKDIR_NAME(kind, file->rank), O_WRONLY, mode, &found);
	if (fd < 0)
		return fd;
	if (found.st_size > LOCKFILE_BYTES && ftruncate(fd, LOCKFILE_BYTES) < 0)
		return -errno;
	rc = file_write_all(fd, record.text, record.length);
	/* NFS sends the data, and reports a full disk, on close. */
	return close(take_fd(&fd)) < 0 ? -errno : rc;
}

static char *lock_name(char name[static LOCKDIR_NAME_MAX], enum lockfile_kind kind, int64_t token,
		       int term)
{
	(void)text_format(name, LOCKDIR_NAME_MAX, "%s.%" PRId64 ".%d.lock", names[kind], token,
			  term);
	return name;
}

int lockdir_lock(int dir_fd, enum lockfile_kind kind, int64_t token, int term)
{
	char name[LOCKDIR_NAME_MAX];
	auto_close int fd = openat(dir_fd, lock_name(name, kind, token, term),
				   O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd < 0 ? -errno : 0;
}

int lockdir_post(int dir_fd, enum lockfile_kind kind, const struct lockfile *notice)
{
	char name[LOCKDIR_NAME_MAX];

	/*
	 * If the lock cannot be made, as on a full disk, write anyway: two notices are better than
	 * none.
	 */
	int locked = lockdir_lock(dir_fd, kind, notice->token, 0);
	if (locked == -EEXIST)
		return -EEXIST;

	/* A lock without a notice would keep every later caller from writing one. */
	int rc = lockdir_write(dir_fd, kind, LOCKDIR_CREATE, notice);
	if (rc < 0 && locked == 0)
		(void)unlinkat(dir_fd, lock_name(name, kind, notice->token, 0), 0);
	return rc;
}

int lockdir_evict(int dir_fd, const struct eviction *eviction)
{
	struct lockfile leader;
	int rc = lockdir_read_whole(dir_fd, LOCKFILE_LEADER, 0, &leader);
	if (rc != LOCKFILE_VALID)
		return rc;

	rc = lockdir_post(dir_fd, LOCKFILE_EVICTION,
			  &(struct lockfile){ .token = leader.token, .eviction = *eviction });
	return rc == -EEXIST ? 0 : rc;
}

static int remove_once(const char *path)
{
	auto_close int fd = lockdir_open(path, LOCKDIR_EXISTING);
	if (fd < 0)
		return fd;
	auto_closedir DIR *dir = folder_open(fd, ".");
	if (!dir)
		return -errno;

	const char *name = NULL;
	while (folder_next(dir, &name) > 0)
		(void)unlinkat(fd, name, 0);
	return rmdir(path) < 0 ? -errno : 0;
}

int lockdir_remove(const char *path)
{
	struct deadline deadline = deadline_in(RETRY_MS);
	int64_t pause_us = 0;
	int rc;

	/* On NFS the listing may be old, and a file that is open lives on under another name. */
	do
		rc = remove_once(path);
	while (rc == -ENOTEMPTY && deadline_pause(deadline, &pause_us));
	return rc == -ENOENT ? 0 : rc;
}

/* The folder's name is not proof enough, because a user could have chosen it for something else. */
static bool belongs_to(const char *path, const char *job)
{
	struct lockfile leader;
	auto_close int fd = lockdir_open(path, LOCKDIR_EXISTING);

	return fd >= 0 &&
	       lockdir_read(fd, LOCKFILE_LEADER, 0, LOCKDIR_EXISTING, &leader) == LOCKFILE_VALID &&
	       strcmp(leader.job, job) == 0;
}

void lockdir_remove_steps(const char *path, const char *job)
{
	char copy[PATH_MAX];
	char prefix[NAME_MAX + 1];
	char step[PATH_MAX];
	const char *name = NULL;

	(void)text_copy(copy, sizeof(copy), path);
	(void)text_format(prefix, sizeof(prefix), LOCKDIR_PREFIX "%s.", job);
	const char *parent = dirname(copy);
	auto_closedir DIR *dir = folder_open(AT_FDCWD, parent);
	while (dir && folder_next(dir, &name) > 0)
		if (text_after(name, prefix) &&
		    text_format(step, sizeof(step), "%s/%s", parent, name) == 0 &&
		    belongs_to(step, job))
			(void)lockdir_remove(step);
}

const char *lockdir_strerror(int result)
{
	switch (result) {
	case LOCKFILE_EMPTY:
		return "not written yet";
	case LOCKFILE_TORN:
		return record_strerror(-EBADMSG);
	case LOCKFILE_TOO_LARGE:
		return "too large for a lock file";
	case LOCKFILE_TOO_NEW:
		return record_strerror(-EPROTONOSUPPORT);
	case LOCKFILE_WRONG_KIND:
		return "foreign: not a lock file of this kind";
	case LOCKFILE_NOT_OWNED:
	case -EPERM:
		return "foreign: not this user's own, or not of the right type";
	default:
		return strerror(-result);
	}
}
