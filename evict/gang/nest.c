#include "evict/gang/nest.h"

#include "sys/scope.h"
#include "sys/text.h"

enum {
	OUTER_PATIENCE_MS = 10000
};

bool nest_is_pending(const struct member *member)
{
	/*
	 * After a failure the launcher is only ending the step. What follows is up to the script.
	 */
	return member->config->outer_folder && !member->outer_answered &&
	       member_is_evicted(member) && member->view.failure.wait_status == 0;
}

static void ask(struct member *member, int outer_fd, const struct lockfile *leader)
{
	struct lockfile outer;

	if (member->outer_due_ms == 0)
		member->outer_due_ms = member->now_ms + OUTER_PATIENCE_MS;
	if (leader->token != 0 && leader->eviction.reason == EVICTION_NONE)
		(void)lockdir_request(outer_fd, &member->view.eviction);

	member->outer_answered =
		lockdir_read(outer_fd, LOCKFILE_MEMBER, 0, LOCKDIR_EXISTING, &outer) == 0 &&
		outer.token == leader->token && outer.state >= MEMBER_SAVING;
	if (!member->outer_answered && member->now_ms >= member->outer_due_ms) {
		(void)text_format(member->view.trouble, sizeof(member->view.trouble),
				  "the outer supervisor does not answer in %s",
				  ESCAPED(member->config->outer_folder));
		member->outer_answered = true;
	}
}

void nest_step(struct member *member)
{
	struct lockfile leader;

	if (!member->config->outer_folder || member->outer_answered)
		return;
	auto_close int fd = lockdir_open(member->config->outer_folder, LOCKDIR_EXISTING);
	if (lockdir_read(fd, LOCKFILE_LEADER, 0, LOCKDIR_EXISTING, &leader) < 0 ||
	    leader.attempt != member->config->attempt)
		leader = (struct lockfile){ 0 };

	if (leader.eviction.reason != EVICTION_NONE)
		member_evict(member, &leader.eviction);
	if (member_is_evicted(member))
		member_read_failure(member);
	if (nest_is_pending(member))
		ask(member, fd, &leader);
}
