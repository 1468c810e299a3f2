#include "evict/inspect.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

#include "evict/gang/lockdir.h"
#include "sys/array.h"
#include "sys/log.h"
#include "sys/scope.h"
#include "sys/signals.h"
#include "sys/units.h"

struct found {
	char path[PATH_MAX];
	struct lockfile leader;
};

struct findings {
	struct found *gangs;
	size_t count;
	const char *job;
	bool troubled;
};

static void complain(struct findings *findings, const char *path, const char *name, int error)
{
	log_error("cannot read %s/%s: %s", ESCAPED(path), name, lockdir_strerror(error));
	findings->troubled = true;
}

/* A Slurm job may be named by its id alone. */
static bool is_wanted(const struct findings *findings, const char *job)
{
	char name[JOB_NAME_MAX];
	const char *id = strchr(job, '-');

	if (!findings->job)
		return true;
	scheduler_name(name, sizeof(name), findings->job);
	return strcmp(job, name) == 0 || (id && strcmp(id + 1, name) == 0);
}

/* Returns whether PATH has a leader's file at all. */
static bool consider(struct findings *findings, const char *path)
{
	struct lockfile leader;
	auto_close int fd = lockdir_open(path, LOCKDIR_EXISTING);
	int rc = fd < 0 ? -ENOENT : lockdir_read_whole(fd, LOCKFILE_LEADER, 0, &leader);

	if (rc == 0 && is_wanted(findings, leader.job)) {
		struct found *found = array_push(findings->gangs, findings->count);
		if (found) {
			(void)text_copy(found->path, sizeof(found->path), path);
			found->leader = leader;
		}
		rc = found ? 0 : -ENOMEM;
	}
	if (rc < 0 && rc != -ENOENT && rc != -ENODATA)
		complain(findings, path, "leader", rc);
	return rc != -ENOENT;
}

static int by_path(const void *one, const void *other)
{
	return strverscmp(((const struct found *)one)->path, ((const struct found *)other)->path);
}

static bool find_gangs(struct findings *findings, const char *dir)
{
	auto_closedir DIR *listing = folder_open(AT_FDCWD, dir);
	const char *name = NULL;
	char path[PATH_MAX];

	if (!listing) {
		log_error("cannot read %s: %s", ESCAPED(dir), strerror(errno));
		return false;
	}
	if (!consider(findings, dir))
		while (folder_next(listing, &name) > 0)
			if (text_after(name, LOCKDIR_PREFIX) &&
			    text_format(path, sizeof(path), "%s/%s", dir, name) == 0)
				(void)consider(findings, path);

	if (findings->count > 0)
		qsort(findings->gangs, findings->count, sizeof(struct found), by_path);
	else if (!findings->troubled)
		log_error("no gang of yours%s is in %s", findings->job ? " with that name" : "",
			  ESCAPED(dir));
	return findings->count > 0;
}

/* Of the UTF-8 character at AT, or 0 if that is ASCII or malformed. */
static int wide_length(const unsigned char *at)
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
		if (wide_length(at) > 0)
			for (int left = wide_length(at); left > 0; left--)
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

static void print_heading(const struct found *gang, enum inspect_format format)
{
	const struct eviction *eviction = &gang->leader.eviction;
	bool evicted = eviction->reason != EVICTION_NONE;

	if (format == INSPECT_TABLE) {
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

static void print_gang(struct findings *findings, const struct found *gang,
		       enum inspect_format format)
{
	auto_close int fd = lockdir_open(gang->path, LOCKDIR_EXISTING);

	print_heading(gang, format);
	for (int rank = 0; rank < gang->leader.size; rank++) {
		struct lockfile member;
		int rc = lockdir_read_whole(fd, LOCKFILE_MEMBER, rank, &member);
		if (rc < 0 && rc != -ENOENT && rc != -ENODATA)
			complain(findings, gang->path, LOCKDIR_NAME(LOCKFILE_MEMBER, rank), rc);
		if (member.token != gang->leader.token || member.rank != rank)
			member = (struct lockfile){ .rank = rank };
		(format == INSPECT_JSON ? print_json_member : print_row)(&member);
	}
	if (format == INSPECT_JSON)
		printf("]}\n");
}

int inspect_status(const char *dir, const char *job, enum inspect_format format)
{
	struct findings findings = { .job = job };
	bool any = find_gangs(&findings, dir);

	for (size_t i = 0; i < findings.count; i++)
		print_gang(&findings, &findings.gangs[i], format);
	free(findings.gangs);
	return any && !findings.troubled && fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static bool is_one_job(const struct findings *findings, const char *dir)
{
	const char *first = findings->gangs[0].leader.job;

	for (size_t i = 1; i < findings->count; i++) {
		const char *other = findings->gangs[i].leader.job;
		if (strcmp(first, other) != 0) {
			log_error("%s holds more than one job (%s, %s); name one with --job",
				  ESCAPED(dir), ESCAPED(first), ESCAPED(other));
			return false;
		}
	}
	return true;
}

int inspect_request(const char *dir, const char *job)
{
	const struct eviction eviction = eviction_here(EVICTION_REQUEST, NO_RANK);
	struct findings findings = { .job = job };
	bool any = find_gangs(&findings, dir) && is_one_job(&findings, dir);

	for (size_t i = 0; any && i < findings.count; i++) {
		auto_close int fd = lockdir_open(findings.gangs[i].path, LOCKDIR_EXISTING);
		int rc = fd < 0 ? fd : lockdir_request(fd, &eviction);
		if (rc < 0 && rc != -ENOENT) {
			log_error("cannot evict %s: %s", ESCAPED(findings.gangs[i].path),
				  lockdir_strerror(rc));
			findings.troubled = true;
		}
	}
	free(findings.gangs);
	return any && !findings.troubled ? EXIT_SUCCESS : EXIT_FAILURE;
}
