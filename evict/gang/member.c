#include "evict/gang/member.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <unistd.h>

#include "sys/deadline.h"
#include "sys/scope.h"
#include "sys/text.h"

enum {
	/*
	 * A launcher must hear of a failure, so a member that has no leader yet holds its exit only
	 * this long.
	 */
	FAILURE_HOLD_MS = 2000,
	PARENT_TIMEOUT_MS = 10000,
	/* The leader reads this many files at a time, so that it can beat and poll in between. */
	SLICE_FILES = 256,
	/* One or two failed reads may have met a write, or a file server's failover. */
	FAILED_READS_MAX = 3,
	/*
	 * The time that the leader needs to resign or remove the folder, before its I/O helper is
	 * killed.
	 */
	RESIGN_MS = 300,
	/* The token of a file that only reserves its space. An attempt's token is higher. */
	PLACEHOLDER_TOKEN = 1,
};

struct peer {
	struct heartbeat heartbeat;
	enum member_state state;
	enum checkpoint_result result;
	int failed_reads;
	bool joined;
	bool left;
	char host[EVICTION_HOST_MAX];
};

struct peer_table {
	int next;
	int64_t written_ms;
	struct peer items[];
};

struct tally {
	bool assembled;
	bool settled;
	bool others_left;
	enum checkpoint_result result;
};

bool member_is_evicted(const struct member *member)
{
	return member->view.eviction.reason != EVICTION_NONE || member->posted_eviction ||
	       member->report.eviction.reason != EVICTION_NONE;
}

static bool has_settled(const struct member *member)
{
	return member->report.state >= MEMBER_SAVED;
}

static bool has_failed(const struct member *member)
{
	return has_settled(member) && member->report.result == CHECKPOINT_NONE &&
	       member->report.wait_status != 0;
}

bool member_is_waiting(const struct member *member)
{
	return !member->view.assembled || member_is_evicted(member) || has_settled(member) ||
	       member->report.leave_by_ms;
}

/* Keep the first ERROR with the folder for the view, unless it is 0. Returns ERROR. */
static int record_error(struct member *member, const char *verb, const char *name, int error)
{
	if (error != 0 && !member->view.error[0])
		(void)text_format(member->view.error, sizeof(member->view.error),
				  "cannot %s %s%s%s: %s", verb, ESCAPED(member->config->folder),
				  name[0] ? "/" : "", name, lockdir_strerror(error));
	return error;
}

/* Record an EVICTION that the gang already knows of, if it is the first. */
static void learn_eviction(struct member *member, const struct eviction *eviction)
{
	if (member->view.eviction.reason != EVICTION_NONE || eviction->reason == EVICTION_NONE)
		return;
	member->view.eviction = *eviction;
	member->changed_ms = member->now_ms;
}

/* Evict the gang because of something that this member has found out or been told. */
static void evict_gang(struct member *member, const struct eviction *eviction)
{
	const struct lockfile notice = { .token = member->view.token, .eviction = *eviction };
	struct lockfile first;

	if (member->view.eviction.reason != EVICTION_NONE)
		return;
	member->posted_eviction = true;
	int rc = member->view.alone ? 0 : lockdir_post(member->dir_fd, LOCKFILE_EVICTION, &notice);
	if (rc != -EEXIST)
		(void)record_error(member, "write", "eviction", rc);
	else if (lockdir_read(member->dir_fd, LOCKFILE_EVICTION, 0, LOCKDIR_EXISTING, &first) ==
			 LOCKFILE_VALID &&
		 first.token == notice.token)
		learn_eviction(member, &first.eviction);
	/*
	 * The member that has the lock may die before it writes. The others then learn of the
	 * eviction from this member's file, by way of the leader.
	 */
	learn_eviction(member, eviction);
}

static void record_loss(struct member *member, enum eviction_reason reason, int rank,
			const char *host)
{
	struct eviction loss = { .reason = reason, .rank = rank };

	(void)text_copy(loss.host, sizeof(loss.host), host);
	if (member->view.loss.reason == EVICTION_NONE)
		member->view.loss = loss;
	evict_gang(member, &loss);
}

/* The rest of the gang has gone on without this member, or cannot be reached any more. */
static void lose_folder(struct member *member)
{
	const struct eviction eviction = eviction_here(EVICTION_FOLDER, member->config->rank);

	member->view.alone = true;
	evict_gang(member, &eviction);
}

static bool poll_file(struct member *member, enum lockfile_kind kind, struct lockfile *file)
{
	int rc = lockdir_read(member->dir_fd, kind, 0, LOCKDIR_EXISTING, file);

	if (rc == LOCKFILE_VALID || rc == LOCKFILE_EMPTY) {
		member->failed_reads[kind] = 0;
	} else if (++member->failed_reads[kind] == FAILED_READS_MAX) {
		(void)record_error(member, "read", LOCKDIR_NAME(kind, 0), rc);
		if (rc == -ENOENT || rc == -ESTALE)
			lose_folder(member);
	}
	return rc >= 0;
}

/* Returns whether the file server answered. FILE is zeroed unless it is valid. */
static bool read_leader(struct member *member, struct lockfile *file)
{
	bool answered = poll_file(member, LOCKFILE_LEADER, file);

	if (file->token != 0 && file->token != member->view.token)
		lose_folder(member);
	return answered && !member->view.alone;
}

static void read_failure(struct member *member)
{
	struct gang_failure *failure = &member->view.failure;
	struct lockfile file;

	if (failure->wait_status != 0 || !poll_file(member, LOCKFILE_FAILURE, &file) ||
	    file.token != member->view.token)
		return;
	*failure = (struct gang_failure){ .wait_status = file.wait_status, .rank = file.rank };
	memcpy(failure->host, file.host, sizeof(failure->host));
}

/* A step's gang and the gang of the batch script above it are evicted together. */

/* Whether the parent supervisor has yet to stop its script. Until then nobody here may exit. */
static bool awaits_parent(const struct member *member)
{
	/*
	 * An eviction after a failure is only the launcher ending the step. The script decides what
	 * follows.
	 */
	return member->config->parent_folder && !member->parent_answered &&
	       member_is_evicted(member) && member->view.failure.wait_status == 0;
}

static void evict_parent_gang(struct member *member, int parent_fd, const struct lockfile *leader)
{
	struct lockfile parent;

	if (member->parent_due_ms == 0)
		member->parent_due_ms = member->now_ms + PARENT_TIMEOUT_MS;
	if (leader->token != 0 && leader->eviction.reason == EVICTION_NONE)
		(void)lockdir_evict(parent_fd, &member->view.eviction);

	member->parent_answered = lockdir_read(parent_fd, LOCKFILE_MEMBER, 0, LOCKDIR_EXISTING,
					       &parent) == LOCKFILE_VALID &&
				  parent.token == leader->token && parent.state >= MEMBER_SAVING;
	if (!member->parent_answered && member->now_ms >= member->parent_due_ms) {
		(void)text_format(member->view.error, sizeof(member->view.error),
				  "the parent supervisor does not answer in %s",
				  ESCAPED(member->config->parent_folder));
		member->parent_answered = true;
	}
}

static void sync_with_parent_gang(struct member *member)
{
	struct lockfile leader;

	if (!member->config->parent_folder || member->parent_answered)
		return;
	auto_close int fd = lockdir_open(member->config->parent_folder, LOCKDIR_EXISTING);
	if (lockdir_read(fd, LOCKFILE_LEADER, 0, LOCKDIR_EXISTING, &leader) != LOCKFILE_VALID ||
	    leader.attempt != member->config->attempt)
		leader = (struct lockfile){ 0 };

	if (leader.eviction.reason != EVICTION_NONE)
		evict_gang(member, &leader.eviction);
	if (member_is_evicted(member))
		read_failure(member);
	if (awaits_parent(member))
		evict_parent_gang(member, fd, &leader);
}

/* The leader is the one member that reads every member's file, and writes what it has found. */

static int write_leader(struct member *member)
{
	struct lockfile *leader = &member->leader;

	leader->beat++;
	leader->assembled = member->view.assembled;
	leader->settled = member->view.settled;
	leader->result = member->view.result;
	leader->eviction = member->view.eviction;
	leader->loss = member->view.loss;
	member->peers->written_ms = member->now_ms;
	return lockdir_write(member->dir_fd, LOCKFILE_LEADER, LOCKDIR_EXISTING, leader);
}

/* Lead in the term that MEMBER->leader names. Returns 0 or -errno. */
static int leader_begin(struct member *member)
{
	size_t size = (size_t)member->config->size;

	member->peers = calloc(1, sizeof(struct peer_table) + size * sizeof(struct peer));
	if (!member->peers)
		return -ENOMEM;
	for (size_t rank = 0; rank < size; rank++)
		member->peers->items[rank].heartbeat.read_ms = member->now_ms;

	member->view.leading = true;
	member->view.may_exit = false;
	member->leader.rank = member->config->rank;
	memcpy(member->leader.host, member->self.host, sizeof(member->leader.host));
	return write_leader(member);
}

static void leader_end(struct member *member)
{
	free(take_pointer(member->peers));
	member->view.leading = false;
}

/* Whether a round through the members' files is under way. */
static bool leader_is_busy(const struct member *member)
{
	return member->peers && member->peers->next != 0 && !member->view.alone;
}

static enum checkpoint_result result_of(const struct lockfile *file)
{
	if (file->result != CHECKPOINT_NONE || file->state < MEMBER_SAVED)
		return file->result;
	return file->state == MEMBER_LOST || file->wait_status != 0 ? CHECKPOINT_FAILED
								    : CHECKPOINT_FINISHED;
}

static void update_peer(struct member *member, struct peer *peer, const struct lockfile *file)
{
	if (peer->state != file->state)
		member->changed_ms = member->now_ms;
	peer->joined = true;
	peer->state = file->state;
	peer->result = result_of(file);
	peer->left = file->left || file->state == MEMBER_LOST;
	memcpy(peer->host, file->host, sizeof(peer->host));

	if (file->eviction.reason != EVICTION_NONE)
		evict_gang(member, &file->eviction);
	if (peer->result == CHECKPOINT_FAILED && !member_is_evicted(member)) {
		read_failure(member);
		member->view.logs_failure |= member->config->rank == 0;
	}
}

/*
 * FILE is what that member last wrote, if anything. It is marked as lost for --status and for later
 * leaders.
 */
static void mark_lost(struct member *member, int rank, struct lockfile *file)
{
	struct peer *peer = &member->peers->items[rank];
	char *missing = member->view.missing;

	if (!peer->joined)
		(void)text_append(missing, sizeof(member->view.missing), "%s%d",
				  missing[0] ? ", " : "", rank);
	record_loss(member, peer->joined ? EVICTION_LOST : EVICTION_ABSENT, rank, peer->host);
	file->token = member->view.token;
	file->rank = rank;
	file->state = peer->state = MEMBER_LOST;
	file->result = peer->result =
		peer->result == CHECKPOINT_NONE ? CHECKPOINT_FAILED : peer->result;
	peer->left = true;
	(void)lockdir_write(member->dir_fd, LOCKFILE_MEMBER, LOCKDIR_EXISTING, file);
}

static bool is_overdue(const struct member *member, int rank)
{
	const struct peer *peer = &member->peers->items[rank];
	const struct eviction *loss = &member->view.loss;

	if (rank == member->config->rank)
		return false;
	/* A lost leader's silence was already counted while this member was following it. */
	if (loss->reason == EVICTION_LOST && loss->rank == rank)
		return true;
	return peer->heartbeat.silent_ms >=
	       (peer->joined ? member->intervals.lost_ms : member->config->start_timeout_ms);
}

static void poll_peer(struct member *member, int rank)
{
	struct peer *peer = &member->peers->items[rank];
	enum lockdir_mode mode = peer->joined ? LOCKDIR_EXISTING : LOCKDIR_CREATE;
	struct lockfile file;
	int rc = lockdir_read(member->dir_fd, LOCKFILE_MEMBER, rank, mode, &file);

	peer->failed_reads =
		rc == LOCKFILE_VALID || rc == LOCKFILE_EMPTY ? 0 : peer->failed_reads + 1;
	if (peer->failed_reads == FAILED_READS_MAX)
		(void)record_error(member, "read", LOCKDIR_NAME(LOCKFILE_MEMBER, rank), rc);
	if (rc == -EIO || rc == -ETIMEDOUT)
		return;

	if (file.token == member->view.token && file.rank == rank)
		update_peer(member, peer, &file);
	else
		file = (struct lockfile){ 0 };
	heartbeat_observe(&peer->heartbeat, &member->intervals, file.beat, member->now_ms);
	if (!peer->left && is_overdue(member, rank))
		mark_lost(member, rank, &file);
}

static struct tally count_peers(const struct member *member)
{
	struct tally tally = { true, true, true, CHECKPOINT_NONE };

	for (int rank = 0; rank < member->config->size; rank++) {
		const struct peer *peer = &member->peers->items[rank];
		tally.assembled &= peer->joined;
		tally.settled &= peer->state >= MEMBER_SAVED || peer->left;
		tally.others_left &= peer->left || rank == member->config->rank;
		tally.result = MAX(tally.result, peer->result);
	}
	return tally;
}

static void remove_folder(struct member *member)
{
	const struct gang_config *config = member->config;

	(void)record_error(member, "remove", "", lockdir_remove(config->folder));
	if (config->ends_job)
		lockdir_remove_steps(config->folder, config->job);
	member->gone = true;
}

/*
 * A member that leaves writes its own file and then reads the leader's. A leader that resigns
 * writes its file and then reads the members'. So one of the two sees the other, and the last one
 * out removes the folder.
 */
static void leave_as_leader(struct member *member, const struct tally *tally)
{
	bool others_follow = tally->settled || !tally->assembled || member_is_evicted(member);

	if (tally->others_left) {
		remove_folder(member);
	} else if (member->leader.resigned) {
		member->gone = true;
	} else if (!others_follow || member->now_ms >= member->report.leave_by_ms - RESIGN_MS) {
		member->leader.resigned = true;
		(void)write_leader(member);
	}
}

static void finish_round(struct member *member)
{
	struct gang_view *view = &member->view;
	const struct tally tally = count_peers(member);

	view->assembled = tally.assembled;
	view->settled |= tally.settled && !awaits_parent(member);
	view->result = tally.result;
	view->may_exit =
		member->report.state >= MEMBER_SAVED && (tally.others_left || has_failed(member));
	if (!member->leader.resigned)
		(void)record_error(member, "write", "leader", write_leader(member));
	if (member->report.leave_by_ms)
		leave_as_leader(member, &tally);
}

/* A leader that was cut off for a while may find that another has been elected. */
static bool is_replaced(struct member *member)
{
	struct lockfile file;

	return read_leader(member, &file) && file.term > member->leader.term;
}

/* Read a slice of the members' files, and after the last slice act on what they say. */
static void leader_step(struct member *member)
{
	struct peer_table *peers = member->peers;
	int size = member->config->size;

	if (is_replaced(member) || member->view.alone) {
		leader_end(member);
		return;
	}
	for (int end = MIN(size, peers->next + SLICE_FILES); peers->next < end; peers->next++)
		if (!peers->items[peers->next].left)
			poll_peer(member, peers->next);

	if (peers->next == size) {
		peers->next = 0;
		finish_round(member);
	} else if (!member->leader.resigned &&
		   member->now_ms - peers->written_ms >= member->intervals.beat_ms) {
		(void)write_leader(member);
	}
}

/* Every other member follows the leader's file, and takes over if the leader is gone. */

/*
 * Whoever gets the lock leads next. If that member dies too, its silence starts the next election.
 */
static void run_for_leader(struct member *member)
{
	member->leader.term++;
	member->leader.resigned = false;
	member->leader_heartbeat.silent_ms = 0;
	if (lockdir_lock(member->dir_fd, LOCKFILE_LEADER, member->view.token,
			 member->leader.term) == 0)
		(void)record_error(member, "write", "leader", leader_begin(member));
}

static void follower_step(struct member *member)
{
	struct gang_view *view = &member->view;
	struct lockfile file;

	if (!read_leader(member, &file))
		return;
	bool current = file.token != 0 && file.term >= member->leader.term;
	heartbeat_observe(&member->leader_heartbeat, &member->intervals, current ? file.beat : 0,
			  member->now_ms);
	if (current) {
		member->leader = file;
		view->assembled = file.assembled;
		view->settled = file.settled;
		view->result = file.result;
		learn_eviction(member, &file.eviction);
		if (view->loss.reason == EVICTION_NONE)
			view->loss = file.loss;
	}

	bool lost = member->leader_heartbeat.silent_ms >= member->intervals.lost_ms;
	if (lost)
		record_loss(member, EVICTION_LOST, member->leader.rank, member->leader.host);
	if (lost || member->leader.resigned)
		run_for_leader(member);
}

/* To join, rank 0 starts the attempt, and the others find its leader's file. */

/* Write the file now, so that a full disk shows at once and not during an eviction. */
static int reserve(struct member *member, enum lockfile_kind kind)
{
	const struct lockfile blank = { .token = PLACEHOLDER_TOKEN, .rank = member->config->rank };
	int rc = lockdir_write(member->dir_fd, kind, LOCKDIR_EXISTING, &blank);

	return record_error(member, "write", LOCKDIR_NAME(kind, blank.rank), rc);
}

/*
 * Create every name that will be polled later, and report any damaged file that an earlier attempt
 * has left.
 */
static int open_folder(struct member *member)
{
	struct lockfile file;

	member->dir_fd = lockdir_open(member->config->folder, LOCKDIR_CREATE);
	if (member->dir_fd < 0)
		return record_error(member, "use the folder", "", member->dir_fd);

	for (enum lockfile_kind kind = LOCKFILE_MEMBER; kind <= LOCKFILE_FAILURE; kind++) {
		int rank = member->config->rank;
		int rc = lockdir_read(member->dir_fd, kind, rank, LOCKDIR_CREATE, &file);
		if (rc == LOCKFILE_NOT_OWNED || rc < 0)
			return record_error(member, "use", LOCKDIR_NAME(kind, rank), rc);
		/* Until rank 0 has begun, nobody can be half way through a write. */
		if (rc != LOCKFILE_EMPTY && (rank == 0 || kind == LOCKFILE_MEMBER))
			(void)record_error(member, "read", LOCKDIR_NAME(kind, rank), rc);
	}
	return reserve(member, LOCKFILE_MEMBER);
}

static void set_token(struct member *member, int64_t token)
{
	member->view.token = member->self.token = token;
	member->unpublished = true;
	member->changed_ms = member->now_ms;
}

static int start_gang(struct member *member)
{
	const struct gang_config *config = member->config;
	uint64_t random = (uint64_t)monotonic_us() * (uint64_t)getpid();

	if (reserve(member, LOCKFILE_EVICTION) < 0 || reserve(member, LOCKFILE_FAILURE) < 0)
		return -EIO;
	/*
	 * The clock will do on a machine that has only just booted and has no random numbers yet.
	 */
	(void)!getrandom(&random, sizeof(random), GRND_NONBLOCK);
	set_token(member, (int64_t)(random >> 2) + PLACEHOLDER_TOKEN + 1);
	member->leader = (struct lockfile){ .token = member->view.token,
					    .size = config->size,
					    .attempt = config->attempt };
	(void)text_copy(member->leader.job, sizeof(member->leader.job), config->job);
	return record_error(member, "write", "leader", leader_begin(member));
}

/*
 * The files of a dead attempt never change, so the leader's file is accepted once it has been seen
 * to change. It is also accepted if it has this attempt's number, and its writer resigned before
 * this member came.
 */
static bool is_this_attempts(const struct member *member, const struct lockfile *file)
{
	const struct gang_config *config = member->config;
	bool numbered = config->attempt != NOT_GIVEN && file->attempt != NOT_GIVEN;

	if (file->token == 0 || file->size != config->size ||
	    (numbered && file->attempt != config->attempt))
		return false;
	return (numbered && file->resigned && !file->assembled) ||
	       (member->has_read_leader &&
		(file->token != member->leader.token || file->beat != member->leader.beat));
}

static void find_leader(struct member *member)
{
	struct lockfile file;
	int rc = lockdir_read(member->dir_fd, LOCKFILE_LEADER, 0, LOCKDIR_EXISTING, &file);

	if (rc == -ENOENT || rc == -ESTALE) {
		close_fdp(&member->dir_fd);
	} else if (is_this_attempts(member, &file)) {
		set_token(member, file.token);
		member->leader = file;
		member->leader_heartbeat = (struct heartbeat){ .read_ms = member->now_ms };
	} else if (rc >= 0) {
		heartbeat_observe(&member->leader_heartbeat, &member->intervals, 0, member->now_ms);
		/* A torn read says nothing of what the file held before. */
		if (rc != LOCKFILE_TORN ||
		    member->leader_heartbeat.silent_ms >= member->intervals.poll_ms) {
			member->leader = file;
			member->has_read_leader = true;
		}
	}
}

/* Try once. This sets the view's token, or "alone" if there is no use in trying again. */
static void join_step(struct member *member)
{
	if ((member->dir_fd < 0 && open_folder(member) != 0) ||
	    (member->config->rank == 0 && start_gang(member) < 0)) {
		member->view.alone = true;
		return;
	}
	if (member->config->rank != 0)
		find_leader(member);
	if (!member->view.token &&
	    member->leader_heartbeat.silent_ms >= member->config->start_timeout_ms) {
		member->view.alone = true;
		record_loss(member, EVICTION_ABSENT, 0, "");
	}
}

/* The rest puts these parts together into one step. */

void member_init(struct member *member, const struct gang_config *config, int64_t now_ms)
{
	*member = (struct member){
		.config = config,
		.intervals = heartbeat_intervals_for(config->size, config->heartbeat_timeout_ms),
		.dir_fd = -1,
		.report = { .state = MEMBER_RUNNING },
		.self = { .rank = config->rank },
		.leader_heartbeat = { .read_ms = now_ms },
		.began_ms = now_ms,
		.changed_ms = now_ms,
	};
	(void)gethostname(member->self.host, sizeof(member->self.host) - 1);
}

void member_free(struct member *member)
{
	leader_end(member);
	close_fdp(&member->dir_fd);
}

void member_report(struct member *member, const struct gang_report *report, int64_t now_ms)
{
	member->report = *report;
	member->unpublished = true;
	member->changed_ms = now_ms;
}

static void publish(struct member *member)
{
	const struct gang_report *report = &member->report;
	struct lockfile *self = &member->self;

	self->beat++;
	self->state = report->state;
	self->pid = report->pid;
	self->wait_status = report->wait_status;
	self->result = report->result;
	self->left = report->leave_by_ms != 0;
	self->eviction = member->view.eviction;
	int rc = lockdir_write(member->dir_fd, LOCKFILE_MEMBER, LOCKDIR_EXISTING, self);
	member->unpublished = rc < 0;
	if (rc != -ENOENT)
		(void)record_error(member, "write", LOCKDIR_NAME(LOCKFILE_MEMBER, self->rank), rc);
}

static void poll_eviction(struct member *member)
{
	struct lockfile file;

	if (member->view.eviction.reason == EVICTION_NONE &&
	    poll_file(member, LOCKFILE_EVICTION, &file) && file.token == member->view.token)
		learn_eviction(member, &file.eviction);
}

static void post_failure(struct member *member)
{
	member->posted_failure = true;
	if (lockdir_post(member->dir_fd, LOCKFILE_FAILURE, &member->self) == 0)
		member->view.logs_failure = true;
	read_failure(member);
}

/*
 * The order matters: a member writes that it has ended before it looks for an eviction for the last
 * time.
 */
static void step_in_gang(struct member *member)
{
	struct gang_view *view = &member->view;
	bool beat_due = member->now_ms >= member->beat_due_ms;

	if (member->report.eviction.reason != EVICTION_NONE)
		evict_gang(member, &member->report.eviction);
	if (beat_due)
		member->beat_due_ms =
			member->now_ms + heartbeat_next_beat_ms(&member->intervals,
								member->now_ms - member->began_ms);
	if (beat_due || member->unpublished)
		publish(member);
	poll_eviction(member);
	if (has_failed(member) && !member_is_evicted(member) && !member->posted_failure)
		post_failure(member);

	bool due = beat_due || member_is_waiting(member);
	if (!view->leading && due)
		follower_step(member);
	if (view->leading)
		sync_with_parent_gang(member);
	if (view->leading && (due || leader_is_busy(member)))
		leader_step(member);
	if (member_is_evicted(member) && !member->gone)
		read_failure(member);
	if (!view->leading)
		view->may_exit = has_settled(member);
}

int64_t member_step(struct member *member, int64_t now_ms)
{
	struct gang_view *view = &member->view;

	member->now_ms = now_ms;
	if (!view->token && !view->alone)
		join_step(member);
	if (view->token && !view->alone)
		step_in_gang(member);
	else
		view->may_exit = has_failed(member) && now_ms - member->began_ms >= FAILURE_HOLD_MS;
	view->may_exit = view->may_exit && !member_is_evicted(member);

	/* If no gang has formed, there is no leader to remove the folder. */
	if (member->report.leave_by_ms && view->alone && !view->token && member->dir_fd >= 0)
		(void)lockdir_remove(member->config->folder);
	if (member->gone || (member->report.leave_by_ms && (!view->leading || view->alone)))
		return MEMBER_GONE;
	return leader_is_busy(member)
		       ? 0
		       : heartbeat_next_poll_ms(&member->intervals, now_ms - member->changed_ms);
}
