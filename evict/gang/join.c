#include "evict/gang/join.h"

#include <errno.h>
#include <sys/random.h>

#include "evict/gang/leader.h"
#include "sys/scope.h"
#include "sys/text.h"

enum {
	/* The token of a file that only holds its place. An attempt's is higher. */
	NOBODYS_TOKEN = 1
};

/* On a full disk this fails at once, and not when there is news to write. */
static int reserve(struct member *member, enum lockfile_kind kind)
{
	const struct lockfile blank = { .token = NOBODYS_TOKEN, .rank = member->config->rank };
	int rc = lockdir_write(member->dir_fd, kind, LOCKDIR_EXISTING, &blank);

	return member_trouble(member, "write", LOCKDIR_NAME(kind, blank.rank), rc);
}

/* Every name that is polled later is made now, and what an earlier attempt left is looked over. */
static int open_folder(struct member *member)
{
	struct lockfile file;

	member->dir_fd = lockdir_open(member->config->folder, LOCKDIR_CREATE);
	if (member->dir_fd < 0)
		return member_trouble(member, "use the folder", "", member->dir_fd);

	for (enum lockfile_kind kind = LOCKFILE_MEMBER; kind <= LOCKFILE_FAILURE; kind++) {
		int rank = member->config->rank;
		int rc = lockdir_read(member->dir_fd, kind, rank, LOCKDIR_CREATE, &file);
		if (rc == -EPERM || !lockdir_answered(rc))
			return member_trouble(member, "use", LOCKDIR_NAME(kind, rank), rc);
		/* Until rank 0 has begun, nobody can be half way through a write. */
		if (rc != -ENODATA && (rank == 0 || kind == LOCKFILE_MEMBER))
			(void)member_trouble(member, "read", LOCKDIR_NAME(kind, rank), rc);
	}
	return reserve(member, LOCKFILE_MEMBER);
}

static void admit(struct member *member, int64_t token)
{
	member->view.token = member->self.token = token;
	member->unpublished = true;
	member->news_ms = member->now_ms;
}

static int found_gang(struct member *member)
{
	const struct gang_config *config = member->config;
	uint64_t random = (uint64_t)monotonic_us() * (uint64_t)getpid();

	if (reserve(member, LOCKFILE_EVICTION) < 0 || reserve(member, LOCKFILE_FAILURE) < 0)
		return -EIO;
	/* The clock will do on a machine that is too young to have random numbers. */
	(void)!getrandom(&random, sizeof(random), GRND_NONBLOCK);
	admit(member, (int64_t)(random >> 2) + NOBODYS_TOKEN + 1);
	member->leader = (struct lockfile){ .token = member->view.token,
					    .size = config->size,
					    .attempt = config->attempt };
	(void)text_copy(member->leader.job, sizeof(member->leader.job), config->job);
	return member_trouble(member, "write", "leader", leader_begin(member));
}

/*
 * What a dead attempt left does not change. So the leader's file is believed once it has, or if it
 * is known to be of this attempt and its writer left before this member came.
 */
static bool is_this_attempts(const struct member *member, const struct lockfile *file)
{
	const struct gang_config *config = member->config;
	bool numbered = config->attempt != NOT_GIVEN && file->attempt != NOT_GIVEN;

	if (file->token == 0 || file->size != config->size ||
	    (numbered && file->attempt != config->attempt))
		return false;
	return (numbered && file->resigned && !file->assembled) ||
	       (member->looked &&
		(file->token != member->leader.token || file->beat != member->leader.beat));
}

static void seek_leader(struct member *member)
{
	struct lockfile file;
	int rc = lockdir_read(member->dir_fd, LOCKFILE_LEADER, 0, LOCKDIR_EXISTING, &file);

	if (rc == -ENOENT || rc == -ESTALE) {
		close_fdp(&member->dir_fd);
	} else if (is_this_attempts(member, &file)) {
		admit(member, file.token);
		member->leader = file;
		member->leader_pulse = (struct pulse){ .read_ms = member->now_ms };
	} else if (lockdir_answered(rc)) {
		pulse_count(&member->leader_pulse, &member->pace, 0, member->now_ms);
		/* A torn read says nothing of what the file held before. */
		if (rc != -EBADMSG || member->leader_pulse.silent_ms >= member->pace.poll_ms) {
			member->leader = file;
			member->looked = true;
		}
	}
}

void join_step(struct member *member)
{
	if ((member->dir_fd < 0 && open_folder(member) < 0) ||
	    (member->config->rank == 0 && found_gang(member) < 0)) {
		member->view.alone = true;
		return;
	}
	if (member->config->rank != 0)
		seek_leader(member);
	if (!member->view.token &&
	    member->leader_pulse.silent_ms >= member->config->start_timeout_ms) {
		member->view.alone = true;
		member_mourn(member, EVICTION_ABSENT, 0, "");
	}
}
