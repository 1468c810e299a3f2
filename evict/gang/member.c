#include "evict/gang/member.h"

#include <errno.h>
#include <string.h>

#include "evict/gang/follower.h"
#include "evict/gang/join.h"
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

void member_learn(struct member *member, const struct eviction *eviction)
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
		member_learn(member, &first.eviction);
	/*
	 * Whoever has the lock may die before it writes. Then the news goes by way of the leader.
	 */
	member_learn(member, eviction);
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
	return lockdir_answered(rc);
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
		member_learn(member, &file.eviction);
}

static void post_failure(struct member *member)
{
	member->posted_failure = true;
	if (lockdir_post(member->dir_fd, LOCKFILE_FAILURE, &member->self) == 0)
		member->view.failure_is_news = true;
	member_read_failure(member);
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
		follower_step(member);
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
		join_step(member);
	if (view->token && !view->alone)
		take_part(member);
	else
		view->may_exit = member_has_failed(member) &&
				 now_ms - member->began_ms >= FAILURE_PATIENCE_MS;
	view->may_exit = view->may_exit && !member_is_evicted(member);

	/* Where no gang has formed, there is no leader to tidy up. */
	if (member->report.leave_by_ms && view->alone && !view->token && member->dir_fd >= 0)
		(void)lockdir_remove(member->config->folder);
	if (member->gone || (member->report.leave_by_ms && (!view->leading || view->alone)))
		return MEMBER_GONE;
	return leader_is_busy(member) ? 0 : pace_delay_ms(&member->pace, now_ms - member->news_ms);
}
