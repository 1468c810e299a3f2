/*
 * Whole gangs in one process: the real state machine and protocol on real files, with a made-up
 * clock and made-up applications. A seed picks who starts, is signalled, fails or dies, and when.
 */
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "dice.h"
#include "evict/gang/member.h"
#include "evict/supervisor.h"
#include "fake_root.h"

enum {
	SEEDS = 250,
	RANKS_MAX = 5,
	TICK_MS = 20,
	STORY_MS = 2000,
	HEARTBEAT_TIMEOUT_MS = 1000,
	START_TIMEOUT_MS = 3000,
	SAVE_TIMEOUT_MS = 6000,
	LEAVING_MS = 900,
	END_MS = 20000,
	NEVER = 1 << 30,
};

struct rank {
	struct gang_config config;
	struct member member;
	struct supervisor_state state;
	int starts_ms, ends_ms, term_ms, dies_ms, save_takes_ms, wait_status;
	int64_t due_ms, requested_ms;
	int signals;
	bool started, exiting, gone, died;
};

struct story {
	int seed;
	struct dice dice;
	int size;
	int suspend_ms;
	int elapsed_ms; /* in which the job has run */
	int64_t now_ms; /* with the time that it was suspended */
	bool anyone_dies, anyone_signalled;
	struct rank ranks[RANKS_MAX];
};

TestSuite(gang_protocol, .init = fake_root_make, .fini = fake_root_remove);

static int sometime(struct story *story, int one_in)
{
	return dice_one_in(&story->dice, one_in) ? dice_roll(&story->dice, STORY_MS) : NEVER;
}

static void invent(struct story *story, int seed)
{
	struct dice *dice = &story->dice;

	*story = (struct story){ .seed = seed, .dice = { seed }, .now_ms = 1 };
	story->size = 1 + dice_roll(dice, RANKS_MAX);
	for (int number = 0; number < story->size; number++) {
		struct rank *rank = &story->ranks[number];
		rank->config = (struct gang_config){ .job = "story",
						     .rank = number,
						     .size = story->size,
						     .attempt = NOT_GIVEN,
						     .heartbeat_timeout_ms = HEARTBEAT_TIMEOUT_MS,
						     .start_timeout_ms = START_TIMEOUT_MS };
		(void)text_copy(rank->config.folder, PATH_MAX, fake_path("/gang"));
		rank->starts_ms = dice_roll(dice, STORY_MS / 4);
		rank->ends_ms = rank->starts_ms + dice_roll(dice, STORY_MS);
		rank->term_ms = sometime(story, 4);
		rank->dies_ms = sometime(story, 12);
		rank->save_takes_ms = sometime(story, 1) + (dice_one_in(dice, 20) ? NEVER : 0);
		rank->wait_status = dice_one_in(dice, 12) ? W_EXITCODE(3, 0) : 0;
		story->anyone_dies |= rank->dies_ms != NEVER;
		story->anyone_signalled |= rank->term_ms != NEVER;
	}
	story->suspend_ms =
		story->anyone_signalled || story->anyone_dies ? NEVER : sometime(story, 1);
}

static enum supervisor_phase feed(const struct story *story, struct rank *rank,
				  struct supervisor_input input)
{
	input.now_ms = story->now_ms;
	input.timeout_ms = SAVE_TIMEOUT_MS;
	return supervisor_step(&rank->state, &input);
}

static void report(const struct story *story, struct rank *rank)
{
	const struct supervisor_state *state = &rank->state;
	struct gang_report next = supervisor_report(state, rank->signals ? 0 : rank->wait_status);
	const struct gang_report *last = &rank->member.report;

	next.leave_by_ms = rank->exiting ? story->now_ms + LEAVING_MS : 0;
	if (rank->exiting || next.state != last->state ||
	    next.eviction.reason != last->eviction.reason) {
		member_report(&rank->member, &next, story->now_ms);
		rank->due_ms = 0;
	}
}

static void check_exit(const struct story *story, const struct rank *rank)
{
	const struct supervisor_state *state = &rank->state;

	if (!supervisor_is_evicted(state) || story->now_ms >= state->deadline_ms)
		return;
	/* Only a member that never got into the gang, as its leader died, cannot wait for it. */
	if (rank->member.view.alone && story->anyone_dies)
		return;
	for (int number = 0; number < story->size; number++) {
		const struct rank *other = &story->ranks[number];
		enum supervisor_phase phase = other->state.phase;
		cr_assert(other->died || (other->started &&
					  (phase >= PHASE_HOLDING || phase == PHASE_LEAVING)),
			  "seed %d: rank %d exits before rank %d has saved", story->seed,
			  rank->config.rank, number);
	}
}

static void act(struct story *story, struct rank *rank)
{
	const struct gang_view *view = &rank->member.view;
	const struct eviction term = { .reason = EVICTION_SIGNAL, .rank = rank->config.rank };

	if (story->elapsed_ms >= rank->term_ms)
		(void)feed(story, rank,
			   (struct supervisor_input){ .kind = INPUT_EVICTION, .eviction = term });
	if (view->eviction.reason != EVICTION_NONE)
		(void)feed(story, rank,
			   (struct supervisor_input){ .kind = INPUT_EVICTION,
						      .eviction = view->eviction });
	if (rank->state.phase == PHASE_REQUESTING) {
		rank->signals++;
		rank->requested_ms = story->now_ms;
		(void)feed(story, rank, (struct supervisor_input){ .kind = INPUT_REQUESTED });
	}
	if (rank->signals && story->now_ms >= rank->requested_ms + rank->save_takes_ms)
		(void)feed(story, rank,
			   (struct supervisor_input){ .kind = INPUT_CHECKPOINT_ENDED,
						      .result = CHECKPOINT_CONFIRMED });
	if (!rank->signals && story->elapsed_ms >= rank->ends_ms)
		(void)feed(story, rank,
			   (struct supervisor_input){ .kind = INPUT_COMMAND_ENDED,
						      .result = rank->wait_status
									? CHECKPOINT_NONE
									: CHECKPOINT_FINISHED });
	if (view->alone || view->may_exit)
		(void)feed(story, rank, (struct supervisor_input){ .kind = INPUT_MAY_EXIT });
	if (view->alone || view->settled)
		(void)feed(story, rank, (struct supervisor_input){ .kind = INPUT_RELEASED });

	rank->exiting =
		feed(story, rank, (struct supervisor_input){ .kind = INPUT_TICK }) == PHASE_DONE;
	if (rank->exiting)
		check_exit(story, rank);
	report(story, rank);
}

static void take_turn(struct story *story, struct rank *rank)
{
	if (rank->gone || story->elapsed_ms < rank->starts_ms)
		return;
	if (!rank->started)
		member_init(&rank->member, &rank->config, story->now_ms);
	rank->started = true;
	rank->gone = rank->died = story->elapsed_ms >= rank->dies_ms;

	if (!rank->gone && !rank->exiting && !dice_one_in(&story->dice, 4))
		act(story, rank);
	if (!rank->gone && story->now_ms >= rank->due_ms && !dice_one_in(&story->dice, 4)) {
		int64_t delay_ms = member_step(&rank->member, story->now_ms);
		rank->due_ms = story->now_ms + delay_ms;
		rank->gone = delay_ms == MEMBER_GONE;
	}
}

/* Returns whether all had gone by UNTIL_MS. */
static bool tell(struct story *story, int until_ms)
{
	int gone = 0;

	for (; gone < story->size && story->elapsed_ms < until_ms; story->elapsed_ms += TICK_MS) {
		int first = dice_roll(&story->dice, story->size);
		gone = 0;
		for (int turn = 0; turn < story->size; turn++) {
			struct rank *rank = &story->ranks[(first + turn) % story->size];
			take_turn(story, rank);
			gone += rank->gone;
		}
		bool suspended = story->elapsed_ms / TICK_MS == story->suspend_ms / TICK_MS;
		story->now_ms += suspended ? 100 * HEARTBEAT_TIMEOUT_MS : TICK_MS;
	}
	for (int number = 0; number < story->size; number++)
		if (story->ranks[number].started)
			member_free(&story->ranks[number].member);
	return gone == story->size;
}

static void check_end(const struct story *story)
{
	for (int number = 0; number < story->size; number++) {
		const struct rank *rank = &story->ranks[number];
		cr_assert_leq(rank->signals, 1, "seed %d", story->seed);
		cr_assert(story->anyone_signalled || story->anyone_dies ||
				  !supervisor_is_evicted(&rank->state),
			  "seed %d: rank %d was evicted for nothing", story->seed, number);
		cr_assert(story->anyone_dies || rank->member.view.loss.reason == EVICTION_NONE,
			  "seed %d: a live member was taken for lost", story->seed);
	}
	cr_assert(story->anyone_dies || access(fake_path("/gang"), F_OK) < 0,
		  "seed %d: the folder is left", story->seed);
}

Test(gang_protocol, signals_each_rank_once_waits_for_all_and_ends_whatever_came_before)
{
	static struct story story;
	int evictions = 0;

	for (int seed = 0; seed < SEEDS; seed++) {
		/* Every other attempt finds the files of one that was cut off. */
		invent(&story, SEEDS + seed);
		if (seed % 2)
			(void)tell(&story, dice_roll(&story.dice, STORY_MS));

		invent(&story, seed);
		cr_assert(tell(&story, END_MS), "seed %d: no end", seed);
		check_end(&story);
		evictions += story.ranks[0].signals;
	}
	cr_assert_gt(evictions, SEEDS / 10);
}

Test(gang_protocol, ignores_an_eviction_of_another_attempt)
{
	struct gang_config config = { .job = "stale", .size = 1 };
	struct lockfile notice = { .eviction.reason = EVICTION_REQUEST };
	struct member member;

	(void)text_copy(config.folder, PATH_MAX, fake_path("/gang"));
	member_init(&member, &config, 1);
	(void)member_step(&member, 1);

	for (int64_t distance = 1; distance >= 0; distance--) {
		notice.token = member.view.token + distance;
		cr_assert_eq(lockdir_post(member.dir_fd, LOCKFILE_EVICTION, &notice), 0);
		(void)member_step(&member, 2);
		cr_assert_eq(member_is_evicted(&member), distance == 0);
	}
	member_free(&member);
}

Test(gang_protocol, polls_less_often_in_a_larger_gang)
{
	const struct heartbeat_intervals small = heartbeat_intervals_for(64, 60000);
	const struct heartbeat_intervals large = heartbeat_intervals_for(640, 60000);

	cr_assert_eq(small.poll_ms, 100);
	cr_assert_eq(large.poll_ms, 10 * small.poll_ms);
	cr_assert_gt(large.beat_ms, small.beat_ms);
	cr_assert_geq(heartbeat_intervals_for(10000, 1000).lost_ms,
		      4 * heartbeat_intervals_for(10000, 1000).beat_ms);
}

Test(gang_protocol, a_leader_reads_a_large_gang_in_slices)
{
	struct gang_config config = { .job = "large", .size = 600, .start_timeout_ms = 1000 };
	struct member leader;
	int slices = 1;

	(void)text_copy(config.folder, PATH_MAX, fake_path("/gang"));
	member_init(&leader, &config, 1);
	while (member_step(&leader, 1) == 0)
		slices++;
	member_free(&leader);

	cr_assert_eq(slices, 3);
	cr_assert_eq(access(fake_path("/gang/member.599"), F_OK), 0);
}
