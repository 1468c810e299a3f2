#include "evict/gang/member.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>

#include "evict/gang/leader.h"
#include "evict/gang/nest.h"
#include "sys/scope.h"
#include "sys/text.h"

enum {
	/* A launcher waits for a failure, so that is not kept back long for want of a leader. */
	FAILURE_PATIENCE_MS = 2000
};

void member_init(struct member *member, const struct gang_config *config, int64_t now_ms)
{
	*member = (struct member){
		.config = config,
		.pace = pace_for(config->size, config->heartbeat_timeout_ms),
		.dir_fd = -1,
		.report = { .state = MEMBER_RUNNING },
		.self = { .rank = config->rank },
		.leader_pulse = { .read_ms = now_ms },
		.began_ms = now_ms,
		.news_ms = now_ms,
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
	member->news_ms = now_ms;
}

bool member_is_evicted(const struct member *member)
{
	return member->view.eviction.reason != EVICTION_NONE || member->posted_eviction ||
	       member->report.eviction.reason != EVICTION_NONE;
}

static bool has_settled(const struct member *member)
{
	return member->report.state >= MEMBER_SAVED;
}

bool member_has_failed(const struct member *member)
{
	return has_settled(member) && member->report.save == SAVE_NONE &&
	       member->report.wait_status != 0;
}

bool member_is_waiting(const struct member *member)
{
	return !member->view.assembled || member_is_evicted(member) || has_settled(member) ||
	       member->report.leave_by_ms;
}

int member_trouble(struct member *member, const char *verb, const char *name, int error)
{
	if (error < 0 && !member->view.trouble[0])
		(void)text_format(member->view.trouble, sizeof(member->view.trouble),
				  "cannot %s %s%s%s: %s", verb, ESCAPED(member->config->folder),
				  name[0] ? "/" : "", name, lockdir_strerror(error));
	return error;
}

static void learn_eviction(struct member *member, const struct eviction *eviction)
{
	if (member->view.eviction.reason != EVICTION_NONE || eviction->reason == EVICTION_NONE)
		return;
	member->view.eviction = *eviction;
	member->news_ms = member->now_ms;
}

void member_evict(struct member *member, const struct eviction *eviction)
{
	const struct lockfile notice = { .token = member->view.token, .eviction = *eviction };
	struct lockfile first;

	if (member->view.eviction.reason != EVICTION_NONE)
		return;
	member->posted_eviction = true;
	int rc = member->view.alone ? 0 : lockdir_post(member->dir_fd, LOCKFILE_EVICTION, &notice);
	if (rc != -EEXIST)
		(void)member_trouble(member, "write", "eviction", rc);
	else if (lockdir_read(member->dir_fd, LOCKFILE_EVICTION, 0, LOCKDIR_EXISTING, &first) ==
			 0 &&
		 first.token == notice.token)
		learn_eviction(member, &first.eviction);
	/* Whoever has the lock may die before it writes. Then the news goes by way of the leader.
	 */
	learn_eviction(member, eviction);
}

void member_mourn(struct member *member, enum eviction_reason reason, int rank, const char *host)
{
	struct eviction loss = { .reason = reason, .rank = rank };

	(void)text_copy(loss.host, sizeof(loss.host), host);
	if (member->view.loss.reason == EVICTION_NONE)
		member->view.loss = loss;
	member_evict(member, &loss);
}

/* The rest of the gang has gone on without this member, or cannot be reached any more. */
static void lose_folder(struct member *member)
{
	const struct eviction eviction = eviction_here(EVICTION_FOLDER, member->config->rank);

	member->view.alone = true;
	member_evict(member, &eviction);
}

static bool was_answered(int rc)
{
	return rc == 0 || rc == -ENODATA || rc == -EBADMSG || rc == -ENOMSG || rc == -EFBIG ||
	       rc == -EPROTONOSUPPORT || rc == -EPERM;
}

static bool poll_file(struct member *member, enum lockfile_kind kind, struct lockfile *file)
{
	int rc = lockdir_read(member->dir_fd, kind, 0, LOCKDIR_EXISTING, file);

	if (rc == 0 || rc == -ENODATA) {
		member->misreads[kind] = 0;
	} else if (++member->misreads[kind] == MISREADS_BELIEVED) {
		(void)member_trouble(member, "read", LOCKDIR_NAME(kind, 0), rc);
		if (rc == -ENOENT || rc == -ESTALE)
			lose_folder(member);
	}
	return was_answered(rc);
}

bool member_read_leader(struct member *member, struct lockfile *file)
{
	bool answered = poll_file(member, LOCKFILE_LEADER, file);

	if (file->token != 0 && file->token != member->view.token)
		lose_folder(member);
	return answered && !member->view.alone;
}

void member_read_failure(struct member *member)
{
	struct gang_failure *failure = &member->view.failure;
	struct lockfile file;

	if (failure->wait_status != 0 || !poll_file(member, LOCKFILE_FAILURE, &file) ||
	    file.token != member->view.token)
		return;
	*failure = (struct gang_failure){ .wait_status = file.wait_status, .rank = file.rank };
	memcpy(failure->host, file.host, sizeof(failure->host));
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
		if (rc == -EPERM || !was_answered(rc))
			return member_trouble(member, "use", LOCKDIR_NAME(kind, rank), rc);
		/* Until rank 0 has begun, nobody can be half way through a write. */
		if (rc != -ENODATA && (rank == 0 || kind == LOCKFILE_MEMBER))
			(void)member_trouble(member, "read", LOCKDIR_NAME(kind, rank), rc);
	}
	return 0;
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

	/* The clock will do on a machine that is too young to have random numbers. */
	(void)!getrandom(&random, sizeof(random), GRND_NONBLOCK);
	admit(member, (int64_t)(random >> 2) + 1);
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
	} else if (was_answered(rc)) {
		pulse_count(&member->leader_pulse, &member->pace, 0, member->now_ms);
		/* A torn read says nothing of what the file held before. */
		if (rc != -EBADMSG || member->leader_pulse.silent_ms >= member->pace.poll_ms) {
			member->leader = file;
			member->looked = true;
		}
	}
}

static void join(struct member *member)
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
		(void)lockdir_remove(member->config->folder);
	}
}

static void publish(struct member *member)
{
	const struct gang_report *report = &member->report;
	struct lockfile *self = &member->self;

	self->beat++;
	self->state = report->state;
	self->pid = report->pid;
	self->wait_status = report->wait_status;
	self->save = report->save;
	self->left = report->leave_by_ms != 0;
	self->eviction = member->view.eviction;
	int rc = lockdir_write(member->dir_fd, LOCKFILE_MEMBER, LOCKDIR_EXISTING, self);
	member->unpublished = rc < 0;
	if (rc != -ENOENT)
		(void)member_trouble(member, "write", LOCKDIR_NAME(LOCKFILE_MEMBER, self->rank),
				     rc);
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
		member->view.failure_is_news = true;
	member_read_failure(member);
}

/* The lock settles who leads next. If the winner dies too, its silence opens the term after. */
static void seek_office(struct member *member)
{
	member->leader.term++;
	member->leader.resigned = false;
	member->leader_pulse.silent_ms = 0;
	if (lockdir_lock(member->dir_fd, LOCKFILE_LEADER, member->view.token,
			 member->leader.term) == 0)
		(void)member_trouble(member, "write", "leader", leader_begin(member));
}

static void follow(struct member *member)
{
	struct gang_view *view = &member->view;
	struct lockfile file;

	if (!member_read_leader(member, &file))
		return;
	bool current = file.token != 0 && file.term >= member->leader.term;
	pulse_count(&member->leader_pulse, &member->pace, current ? file.beat : 0, member->now_ms);
	if (current) {
		member->leader = file;
		view->assembled = file.assembled;
		view->settled = file.settled;
		view->save = file.save;
		learn_eviction(member, &file.eviction);
		if (view->loss.reason == EVICTION_NONE)
			view->loss = file.loss;
	}

	bool lost = member->leader_pulse.silent_ms >= member->pace.lost_ms;
	if (lost)
		member_mourn(member, EVICTION_LOST, member->leader.rank, member->leader.host);
	if (lost || member->leader.resigned)
		seek_office(member);
}

/* The order matters: a member says that it has ended before its last look for an eviction. */
static void take_part(struct member *member)
{
	struct gang_view *view = &member->view;
	bool beat_due = member->now_ms >= member->beat_due_ms;

	if (member->report.eviction.reason != EVICTION_NONE)
		member_evict(member, &member->report.eviction);
	if (beat_due)
		member->beat_due_ms =
			member->now_ms +
			pace_beat_ms(&member->pace, member->now_ms - member->began_ms);
	if (beat_due || member->unpublished)
		publish(member);
	poll_eviction(member);
	if (member_has_failed(member) && !member_is_evicted(member) && !member->posted_failure)
		post_failure(member);

	bool due = beat_due || member_is_waiting(member);
	if (!view->leading && due)
		follow(member);
	if (view->leading)
		nest_step(member);
	if (view->leading && (due || leader_is_busy(member)))
		leader_step(member);
	if (member_is_evicted(member) && !member->gone)
		member_read_failure(member);
	if (!view->leading)
		view->may_exit = has_settled(member);
}

int64_t member_step(struct member *member, int64_t now_ms)
{
	struct gang_view *view = &member->view;

	member->now_ms = now_ms;
	if (!view->token && !view->alone)
		join(member);
	if (view->token && !view->alone)
		take_part(member);
	else
		view->may_exit = member_has_failed(member) &&
				 now_ms - member->began_ms >= FAILURE_PATIENCE_MS;
	view->may_exit = view->may_exit && !member_is_evicted(member);

	if (member->gone || (member->report.leave_by_ms && (!view->leading || view->alone)))
		return MEMBER_GONE;
	return leader_is_busy(member) ? 0 : pace_delay_ms(&member->pace, now_ms - member->news_ms);
}
