#include "evict/status.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/wait.h>

#include "evict/gang/lockdir.h"
#include "evict/scheduler.h"
#include "sys/array.h"
#include "sys/log.h"
#include "sys/scope.h"
#include "sys/signals.h"
#include "sys/units.h"

struct found_gang {
	char path[PATH_MAX];
	struct lockfile leader;
};

struct gang_search {
	struct found_gang *gangs;
	size_t count;
	const char *job;
	bool failed;
};

/* A file that is missing or empty belongs to a member that has not started yet. */
static bool is_unreadable(int rc)
{
	return rc != LOCKFILE_VALID && rc != LOCKFILE_EMPTY && rc != -ENOENT;
}

static void log_unreadable(struct gang_search *search, const char *path, const char *name,
			   int error)
{
	log_error("cannot read %s/%s: %s", ESCAPED(path), name, lockdir_strerror(error));
	search->failed = true;
}

/* A Slurm job may be named by its id alone. */
static bool is_wanted(const struct gang_search *search, const char *job)
{
	char name[JOB_NAME_MAX];
	const char *id = strchr(job, '-');

	if (!search->job)
		return true;
	scheduler_safe_name(name, sizeof(name), search->job);
	return strcmp(job, name) == 0 || (id && strcmp(id + 1, name) == 0);
}

/* Returns whether PATH has a leader's file at all. */
static bool add_gang(struct gang_search *search, const char *path)
{
	struct lockfile leader;
	auto_close int fd = lockdir_open(path, LOCKDIR_EXISTING);
	int rc = fd < 0 ? -ENOENT : lockdir_read_whole(fd, LOCKFILE_LEADER, 0, &leader);

	if (rc == LOCKFILE_VALID && is_wanted(search, leader.job)) {
		struct found_gang *found = array_push(search->gangs, search->count);
		if (found) {
			(void)text_copy(found->path, sizeof(found->path), path);
			found->leader = leader;
		}
		rc = found ? 0 : -ENOMEM;
	}
	if (is_unreadable(rc))
		log_unreadable(search, path, "leader", rc);
	return rc != -ENOENT;
}

static int by_path(const void *one, const void *other)
{
	return strverscmp(((const struct found_gang *)one)->path,
			  ((const struct found_gang *)other)->path);
}

static bool find_gangs(struct gang_search *search, const char *dir)
{
	auto_closedir DIR *listing = folder_open(AT_FDCWD, dir);
	const char *name = NULL;
	char path[PATH_MAX];

	if (!listing) {
		log_error("cannot read %s: %s", ESCAPED(dir), strerror(errno));
		return false;
	}
	if (!add_gang(search, dir))
		while (folder_next(listing, &name) > 0)
			if (text_after(name, LOCKDIR_PREFIX) &&
			    text_format(path, sizeof(path), "%s/%s", dir, name) == 0)
				(void)add_gang(search, path);

	if (search->count > 0)
		qsort(search->gangs, search->count, sizeof(struct found_gang), by_path);
	else if (!search->failed)
		log_error("no gang of yours%s is in %s", search->job ? " with that name" : "",
			  ESCAPED(dir));
	return search->count > 0;
}

/* The length of the UTF-8 character at AT, or 0 if that is ASCII or malformed. */
static int utf8_length(const unsigned char *at)
{
	static const uint32_t least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	int length = 2 + (*at >= 0xe0) + (*at >= 0xf0);
	uint32_t point = *at & (0xffU >> length);

	if (*at < 0xc0)
		return 0;
	for (int i = 1; i < length; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (at[i] & 0x3fU);
	}
	bool surrogate = point >= 0xd800 && point <= 0xdfff;
	return point >= least[length] && point <= 0x10ffff && !surrogate ? length : 0;
}

/* A byte that is not UTF-8 is taken for Latin-1. */
static void print_json_text(const char *key, const char *text)
{
	printf("\"%s\":\"", key);
	for (const unsigned char *at = (const unsigned char *)text; *at;)
		if (utf8_length(at) > 0)
			for (int left = utf8_length(at); left > 0; left--)
				putchar(*at++);
		else if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\')
			printf("\\u%04x", *at++);
		else
			putchar(*at++);
	putchar('"');
}

static void print_json_member(const struct lockfile *member)
{
	printf("%s{\"rank\":%d,", member->rank ? "," : "", member->rank);
	print_json_text("state", member_state_name(member->state));
	if (member->state == MEMBER_EXITED)
		printf(",\"exit_code\":%d", WEXITSTATUS(member->wait_status));
	if (member->state == MEMBER_KILLED)
		printf(",\"signal\":%d", WTERMSIG(member->wait_status));
	putchar(',');
	print_json_text("host", member->host);
	printf(",\"pid\":%d,\"cpu_ms\":%" PRId64 ",\"peak_memory_kib\":%" PRId64 "}", member->pid,
	       member->cpu_ms, member->peak_kib);
}

static void print_row(const struct lockfile *member)
{
	char state[UNITS_TEXT_MAX];

	(void)text_copy(state, sizeof(state), member_state_name(member->state));
	if (member->state == MEMBER_EXITED)
		(void)text_append(state, sizeof(state), " %d", WEXITSTATUS(member->wait_status));
	if (member->state == MEMBER_KILLED)
		(void)text_append(state, sizeof(state), " %s",
				  SIGNAL_TEXT(WTERMSIG(member->wait_status)));
	if (member->pid == 0)
		printf("%5d  %s\n", member->rank, state);
	else
		printf("%5d  %-15s %-16s %8d %14s %12s\n", member->rank, state,
		       ESCAPED(member->host), member->pid, DURATION_TEXT(member->cpu_ms),
		       SIZE_TEXT((uint64_t)member->peak_kib * 1024));
}

static void print_heading(const struct found_gang *gang, enum gangs_format format)
{
	const struct eviction *eviction = &gang->leader.eviction;
	bool evicted = eviction->reason != EVICTION_NONE;

	if (format == GANGS_AS_TABLE) {
		printf("%s: %d member%s%s%s\n", ESCAPED(gang->path), gang->leader.size,
		       gang->leader.size == 1 ? "" : "s", evicted ? ", evicted by " : "",
		       evicted ? EVICTION_TEXT(eviction) : "");
		printf("%5s  %-15s %-16s %8s %14s %12s\n", "RANK", "STATE", "HOST", "PID",
		       "CPU TIME", "PEAK MEMORY");
		return;
	}
	putchar('{');
	print_json_text("job", gang->leader.job);
	putchar(',');
	print_json_text("folder", gang->path);
	if (evicted) {
		putchar(',');
		print_json_text("evicted_by", EVICTION_TEXT(eviction));
	}
	printf(",\"size\":%d,\"members\":[", gang->leader.size);
}

static void print_gang(struct gang_search *search, const struct found_gang *gang,
		       enum gangs_format format)
{
	auto_close int fd = lockdir_open(gang->path, LOCKDIR_EXISTING);

	print_heading(gang, format);
	for (int rank = 0; rank < gang->leader.size; rank++) {
		struct lockfile member;
		int rc = lockdir_read_whole(fd, LOCKFILE_MEMBER, rank, &member);
		if (is_unreadable(rc))
			log_unreadable(search, gang->path, LOCKDIR_NAME(LOCKFILE_MEMBER, rank), rc);
		if (member.token != gang->leader.token || member.rank != rank)
			member = (struct lockfile){ .rank = rank };
		(format == GANGS_AS_JSON ? print_json_member : print_row)(&member);
	}
	if (format == GANGS_AS_JSON)
		printf("]}\n");
}

int gangs_print(const char *dir, const char *job, enum gangs_format format)
{
	struct gang_search search = { .job = job };
	bool any = find_gangs(&search, dir);

	for (size_t i = 0; i < search.count; i++)
		print_gang(&search, &search.gangs[i], format);
	free(search.gangs);
	return any && !search.failed && fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static bool is_one_job(const struct gang_search *search, const char *dir)
{
	const char *first = search->gangs[0].leader.job;

	for (size_t i = 1; i < search->count; i++) {
		const char *other = search->gangs[i].leader.job;
		if (strcmp(first, other) != 0) {
			log_error("%s holds more than one job (%s, %s); name one with --job",
				  ESCAPED(dir), ESCAPED(first), ESCAPED(other));
			return false;
		}
	}
	return true;
}

int gangs_evict(const char *dir, const char *job)
{
	const struct eviction eviction = eviction_here(EVICTION_REQUEST, NO_RANK);
	struct gang_search search = { .job = job };
	bool any = find_gangs(&search, dir) && is_one_job(&search, dir);

	for (size_t i = 0; any && i < search.count; i++) {
		auto_close int fd = lockdir_open(search.gangs[i].path, LOCKDIR_EXISTING);
		int rc = fd < 0 ? fd : lockdir_evict(fd, &eviction);
		if (rc != 0 && rc != -ENOENT) {
			log_error("cannot evict %s: %s", ESCAPED(search.gangs[i].path),
				  lockdir_strerror(rc));
			search.failed = true;
		}
	}
	free(search.gangs);
	return any && !search.failed ? EXIT_SUCCESS : EXIT_FAILURE;
}
