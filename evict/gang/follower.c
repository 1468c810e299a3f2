#include "evict/gang/follower.h"

#include "evict/gang/leader.h"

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

void follower_step(struct member *member)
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
		member_learn(member, &file.eviction);
		if (view->loss.reason == EVICTION_NONE)
			view->loss = file.loss;
	}

	bool lost = member->leader_pulse.silent_ms >= member->pace.lost_ms;
	if (lost)
		member_mourn(member, EVICTION_LOST, member->leader.rank, member->leader.host);
	if (lost || member->leader.resigned)
		seek_office(member);
}
