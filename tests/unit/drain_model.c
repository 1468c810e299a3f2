/*
 * The drain planner against a model of Slurm's controller, of administrators, of reboots and of a
 * lost disk. After every check these must hold:
 *
 *   - a node with a fault takes no job;
 *   - a node that an administrator has taken out, or that had a fault with resume = no, stays out;
 *   - a sound node that nobody else wants out takes jobs.
 */
#include <criterion/criterion.h>

#include "dice.h"
#include "drain/plan.h"

#define FAULT_OF(number) TEXT(REASON_MARK "job %d left pid 5", (number))

enum {
	SEEDS = 2000,
	STEPS = 40,
	MAX_UPDATES = 3, /* as in drain.c */
};

struct world {
	struct config config;
	int64_t now_s;

	struct controller_state node;
	char reason[4 * REASON_MAX];
	bool reboot_issued;
	bool undrain_after_reboot;

	struct drain_record stored;
	int fault; /* 0 for none */
	bool hold;

	/* What the test knows, and tidynode does not. */
	bool admin_wants_out;
	bool held;
	bool may_stay_out; /* tidynode has no way to tell that the drain is its own */
};

static bool takes_jobs(const struct world *world)
{
	const struct controller_state *node = &world->node;

	return !node->drained && !node->failed && !node->down && !node->invalid;
}

static void set_reason(struct world *world, const char *text)
{
	if (strcmp(text, world->reason) != 0)
		world->node.reason_time_s = world->now_s;
	(void)text_copy(world->reason, sizeof(world->reason), text);
}

static void slurm_adds(struct world *world, const char *words)
{
	char text[sizeof(world->reason)];

	(void)text_format(text, sizeof(text), "%s%s%s", world->reason,
			  world->reason[0] ? " : " : "", words);
	set_reason(world, text);
}

static void send(struct world *world, const struct plan *plan)
{
	char *reason = reason_replace(plan->reason, world->stored.ours, plan->ours);

	plan_note(&world->stored, plan, &world->node, world->now_s);
	if (plan->step == PLAN_RESUME) {
		cr_assert(!world->fault && !world->admin_wants_out && !world->held);
		cr_assert(!world->node.rebooting && !world->node.powering_down &&
			  !world->node.down && !world->node.invalid);
		world->node.drained = false;
		set_reason(world, "");
	} else if (plan->step == PLAN_WRITE) {
		world->node.drained |= plan->change == CONTROLLER_DRAIN;
		world->node.failed |= plan->change == CONTROLLER_FAIL;
		if (reason[0])
			set_reason(world, reason);
	} else if (plan->step == PLAN_LEAVE) {
		world->hold = false;
	}
	free(reason);
}

static void check(struct world *world)
{
	const struct drain_undelivered none = { 0 };

	for (int update = 0; update < MAX_UPDATES; update++) {
		world->node.reason = world->reason;
		plan_read_back(&world->stored, &world->node);

		const char *wanted = world->fault || world->hold ? FAULT_OF(world->fault) : "";
		struct plan plan = plan_next(&(struct plan_facts){
			&world->config, &world->node, &world->stored, &none, wanted, world->now_s,
			world->hold, .checks_pass = !world->fault });
		world->held |= world->hold && plan.step == PLAN_LEAVE;
		send(world, &plan);
		if (plan.step != PLAN_WRITE)
			return;
	}
}

static void return_to_service(struct world *world)
{
	world->node.drained = world->node.failed = world->node.down = false;
	world->node.rebooting = world->node.powering_down = world->reboot_issued = false;
	world->admin_wants_out = world->held = world->may_stay_out = false;
	world->undrain_after_reboot = false;
	set_reason(world, "");
}

static void administer(struct world *world, struct dice *dice)
{
	struct controller_state *node = &world->node;
	int command = dice_roll(dice, 7);

	if (command < 3) {
		node->drained = command == 0 || (node->drained && command == 2);
		node->failed = command == 1 || (node->failed && command == 2);
		node->down |= command == 2;
		world->admin_wants_out = true;
		world->undrain_after_reboot = false;
		set_reason(world, dice_one_in(dice, 2) || !world->reason[0]
					  ? TEXT("ticket %d", (int)world->now_s)
					  : TEXT("%.300s; ticket", world->reason));
	} else if (command == 3 && takes_jobs(world)) {
		node->drained = node->rebooting = world->undrain_after_reboot = true;
		set_reason(world, "Reboot ASAP");
	} else if (command == 3 && !node->down && !world->admin_wants_out) {
		node->rebooting = true;
		world->undrain_after_reboot |= dice_one_in(dice, 2); /* nextstate=RESUME */
	} else if (command == 4 && node->drained) {
		node->powering_down = true;
	} else if (command > 4) {
		return_to_service(world);
	}
}

static void let_slurm_work(struct world *world, struct dice *dice)
{
	struct controller_state *node = &world->node;

	if (node->rebooting && !world->reboot_issued && !world->admin_wants_out) {
		node->down = world->reboot_issued = true;
		slurm_adds(world, "reboot issued");
	} else if (world->reboot_issued && !world->admin_wants_out) {
		node->down = node->rebooting = world->reboot_issued = false;
		if (world->undrain_after_reboot)
			return_to_service(world);
	} else if (takes_jobs(world) && dice_one_in(dice, 2)) {
		node->down = true;
		set_reason(world, "Not responding");
	} else if (node->down && strcmp(world->reason, "Not responding") == 0) {
		node->down = false; /* ReturnToService=1 */
		set_reason(world, "");
	} else if (node->drained || node->invalid) {
		node->invalid = !node->invalid;
	}
}

static void lose_disk(struct world *world)
{
	world->stored = (struct drain_record){ 0 };
	world->hold = false;
	world->may_stay_out |= !takes_jobs(world) && (!world->config.drain.adopt ||
						      !text_after(world->reason, REASON_MARK) ||
						      strstr(world->reason, " : "));
}

static void assert_promise(const struct world *world, int seed)
{
	const struct controller_state *node = &world->node;
	bool slurm_holds_it = node->down || node->rebooting || node->powering_down ||
			      node->invalid || world->undrain_after_reboot;

	if (world->fault || world->admin_wants_out || world->held)
		cr_assert_not(takes_jobs(world), "seed %d: it takes jobs", seed);
	else if (!slurm_holds_it && !world->may_stay_out && !world->hold)
		cr_assert(takes_jobs(world), "seed %d: it stays out for '%s'", seed, world->reason);
	if (node->down && !world->admin_wants_out && !node->rebooting)
		cr_assert_str_eq(world->reason, "Not responding", "seed %d: Slurm cannot return it",
				 seed);
}

Test(drain_model, a_broken_node_takes_no_job_and_a_sound_one_comes_back)
{
	for (int seed = 0; seed < SEEDS; seed++) {
		struct dice dice = { (uint64_t)seed };
		struct world world = {
			.config.drain = { .resume = true, .adopt = seed % 2, .max_resumes = STEPS }
		};

		for (world.now_s = 1; world.now_s <= STEPS; world.now_s++) {
			int event = dice_roll(&dice, 12);

			if (event < 3) {
				world.fault = dice_roll(&dice, 3);
				world.hold |= world.fault && dice_one_in(&dice, 8);
			} else if (event < 5) {
				administer(&world, &dice);
			} else if (event < 7) {
				let_slurm_work(&world, &dice);
			} else if (event == 7 && dice_one_in(&dice, 3)) {
				lose_disk(&world);
			} else {
				check(&world);
				assert_promise(&world, seed);
			}
		}
	}
}
