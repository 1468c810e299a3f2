#include "evict/gang/leader.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "evict/gang/nest.h"
#include "sys/scope.h"
#include "sys/text.h"

enum {
	/* Between slices the leader beats and polls, like any member. */
	SLICE_FILES = 256,
	/* What it takes to hand on the lead or remove the folder, before the courier is ended. */
	PARTING_MS = 300,
};

struct seat {
	struct pulse pulse;
	enum member_state state;
	enum save_result save;
	int misreads;
	bool joined;
	bool left;
	char host[EVICTION_HOST_MAX];
};

struct roster {
	int next;
	int64_t written_ms;
	struct seat seats[];
};

static int write_leader(struct member *member)
{
	struct lockfile *leader = &member->leader;

	leader->beat++;
	leader->assembled = member->view.assembled;
	leader->settled = member->view.settled;
	leader->save = member->view.save;
	leader->eviction = member->view.eviction;
	leader->loss = member->view.loss;
	member->roster->written_ms = member->now_ms;
	return lockdir_write(member->dir_fd, LOCKFILE_LEADER, LOCKDIR_EXISTING, leader);
}

int leader_begin(struct member *member)
{
	size_t size = (size_t)member->config->size;

	member->roster = calloc(1, sizeof(struct roster) + size * sizeof(struct seat));
	if (!member->roster)
		return -ENOMEM;
	for (size_t rank = 0; rank < size; rank++)
		member->roster->seats[rank].pulse.read_ms = member->now_ms;

	member->view.leading = true;
	member->view.may_exit = false;
	member->leader.rank = member->config->rank;
	memcpy(member->leader.host, member->self.host, sizeof(member->leader.host));
	return write_leader(member);
}

void leader_end(struct member *member)
{
	free(take_pointer(member->roster));
	member->view.leading = false;
}

bool leader_is_busy(const struct member *member)
{
	return member->roster && member->roster->next != 0 && !member->view.alone;
}

static enum save_result save_of(const struct lockfile *file)
{
	if (file->save != SAVE_NONE || file->state < MEMBER_SAVED)
		return file->save;
	return file->state == MEMBER_LOST || file->wait_status != 0 ? SAVE_FAILED : SAVE_FINISHED;
}

static void believe(struct member *member, struct seat *seat, const struct lockfile *file)
{
	if (seat->state != file->state)
		member->news_ms = member->now_ms;
	seat->joined = true;
	seat->state = file->state;
	seat->save = save_of(file);
	seat->left = file->left || file->state == MEMBER_LOST;
	memcpy(seat->host, file->host, sizeof(seat->host));

	if (file->eviction.reason != EVICTION_NONE)
		member_evict(member, &file->eviction);
	if (seat->save == SAVE_FAILED && !member_is_evicted(member)) {
		member_read_failure(member);
		member->view.failure_is_news |= member->config->rank == 0;
	}
}

/* FILE is what the member last wrote, if anything. The mark is for --status and later leaders. */
static void give_up_on(struct member *member, int rank, struct lockfile *file)
{
	struct seat *seat = &member->roster->seats[rank];
	char *missing = member->view.missing;

	if (!seat->joined)
		(void)text_append(missing, sizeof(member->view.missing), "%s%d",
				  missing[0] ? ", " : "", rank);
	member_mourn(member, seat->joined ? EVICTION_LOST : EVICTION_ABSENT, rank, seat->host);
	file->token = member->view.token;
	file->rank = rank;
	file->state = seat->state = MEMBER_LOST;
	file->save = seat->save = seat->save == SAVE_NONE ? SAVE_FAILED : seat->save;
	seat->left = true;
	(void)lockdir_write(member->dir_fd, LOCKFILE_MEMBER, LOCKDIR_EXISTING, file);
}

static bool is_overdue(const struct member *member, int rank)
{
	const struct seat *seat = &member->roster->seats[rank];
	const struct eviction *loss = &member->view.loss;

	if (rank == member->config->rank)
		return false;
	/* A leader's silence was counted by the member that followed it. */
	if (loss->reason == EVICTION_LOST && loss->rank == rank)
		return true;
	return seat->pulse.silent_ms >=
	       (seat->joined ? member->pace.lost_ms : member->config->start_timeout_ms);
}

static void visit(struct member *member, int rank)
{
	struct seat *seat = &member->roster->seats[rank];
	enum lockdir_mode mode = seat->joined ? LOCKDIR_EXISTING : LOCKDIR_CREATE;
	struct lockfile file;
	int rc = lockdir_read(member->dir_fd, LOCKFILE_MEMBER, rank, mode, &file);

	seat->misreads = rc == 0 || rc == -ENODATA ? 0 : seat->misreads + 1;
	if (seat->misreads == MISREADS_BELIEVED)
		(void)member_trouble(member, "read", LOCKDIR_NAME(LOCKFILE_MEMBER, rank), rc);
	if (rc == -EIO || rc == -ETIMEDOUT)
		return;

	if (file.token == member->view.token && file.rank == rank)
		believe(member, seat, &file);
	else
		file = (struct lockfile){ 0 };
	pulse_count(&seat->pulse, &member->pace, file.beat, member->now_ms);
	if (!seat->left && is_overdue(member, rank))
		give_up_on(member, rank, &file);
}

struct tally {
	bool assembled;
	bool settled;
	bool others_left;
	enum save_result save;
};

static struct tally count_seats(const struct member *member)
{
	struct tally tally = { true, true, true, SAVE_NONE };

	for (int rank = 0; rank < member->config->size; rank++) {
		const struct seat *seat = &member->roster->seats[rank];
		tally.assembled &= seat->joined;
		tally.settled &= seat->state >= MEMBER_SAVED || seat->left;
		tally.others_left &= seat->left || rank == member->config->rank;
		tally.save = MAX(tally.save, seat->save);
	}
	return tally;
}

static void remove_folder(struct member *member)
{
	const struct gang_config *config = member->config;

	(void)member_trouble(member, "remove", "", lockdir_remove(config->folder));
	if (config->ends_job)
		lockdir_remove_steps(config->folder, config->job);
	member->gone = true;
}

/*
 * A member that leaves writes its own file and then reads the leader's; a leader that resigns does
 * the same the other way round. So one of the two sees the other, and the last out removes the
 * folder.
 */
static void leave(struct member *member, const struct tally *tally)
{
	bool others_follow = tally->settled || !tally->assembled || member_is_evicted(member);

	if (tally->others_left) {
		remove_folder(member);
	} else if (member->leader.resigned) {
		member->gone = true;
	} else if (!others_follow || member->now_ms >= member->report.leave_by_ms - PARTING_MS) {
		member->leader.resigned = true;
		(void)write_leader(member);
	}
}

static void conclude_round(struct member *member)
{
	struct gang_view *view = &member->view;
	const struct tally tally = count_seats(member);

	view->assembled = tally.assembled;
	view->settled |= tally.settled && !nest_is_pending(member);
	view->save = tally.save;
	view->may_exit = member->report.state >= MEMBER_SAVED &&
			 (tally.others_left || member_has_failed(member));
	if (!member->leader.resigned)
		(void)member_trouble(member, "write", "leader", write_leader(member));
	if (member->report.leave_by_ms)
		leave(member, &tally);
}

/* A leader that was only cut off for a while finds another in its place. */
static bool is_deposed(struct member *member)
{
	struct lockfile file;

	return member_read_leader(member, &file) && file.term > member->leader.term;
}

void leader_step(struct member *member)
{
	struct roster *roster = member->roster;
	int size = member->config->size;

	if (is_deposed(member) || member->view.alone) {
		leader_end(member);
		return;
	}
	for (int end = MIN(size, roster->next + SLICE_FILES); roster->next < end; roster->next++)
		if (!roster->seats[roster->next].left)
			visit(member, roster->next);

	if (roster->next == size) {
		roster->next = 0;
		conclude_round(member);
	} else if (!member->leader.resigned &&
		   member->now_ms - roster->written_ms >= member->pace.beat_ms) {
		(void)write_leader(member);
	}
}
