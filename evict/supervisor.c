#include "evict/supervisor.h"

#include <sys/param.h>
#include <sys/wait.h>

#include "evict/ask.h"
#include "evict/news.h"
#include "sys/log.h"
#include "sys/scope.h"

enum {
	OUTER_PATIENCE_MS = 3000,
	/*
	 * For the leftovers to die, and again to leave the gang: as a rule, and past the deadline.
	 */
	PARTING_MS = 2500,
	LATE_ENDING_MS = 200,
	LATE_LEAVING_MS = 900,
};

static void tell_outer(struct supervisor *supervisor)
{
	const struct outer *outer = supervisor->supervision->outer;

	if (!outer || outer->pid == 0 || supervisor->outer_due_ms != 0 ||
	    !machine_is_evicted(&supervisor->machine) ||
	    supervisor->gang.view.failure.wait_status != 0)
		return;
	(void)kill(outer->pid, outer->signal);
	supervisor->outer_due_ms = supervisor->now_ms + OUTER_PATIENCE_MS;
}

static void drive_save(struct supervisor *supervisor)
{
	struct machine *machine = &supervisor->machine;

	if (news_feed(supervisor, (struct input){ .kind = INPUT_NOTHING }) == ACTION_DELIVER &&
	    ask_to_save(&supervisor->save, &supervisor->command, &machine->eviction)) {
		supervisor->outcome->asked = true;
		(void)news_feed(supervisor, (struct input){ .kind = INPUT_DELIVERED });
	}
	news_reap(supervisor);
	if (machine->phase != PHASE_SAVING)
		return;

	enum save_result save =
		save_look(&supervisor->save, supervisor->now_ms, machine->deadline_ms);
	if (save != SAVE_NONE)
		(void)news_feed(supervisor,
				(struct input){ .kind = INPUT_SAVE_ENDED, .save = save });
}

/* Returns whether there is anything new in it. */
static bool update_report(struct supervisor *supervisor)
{
	const struct gang_report last = supervisor->report;
	struct gang_report *report = &supervisor->report;

	*report = machine_report(&supervisor->machine, supervisor->outcome->wait_status);
	report->pid = supervisor->command.pid;
	return report->state != last.state || report->eviction.reason != last.eviction.reason;
}

static void consult_gang(struct supervisor *supervisor)
{
	const struct gang_view *view = &supervisor->gang.view;
	bool unbound = view->alone || supervisor->impatient;

	if (update_report(supervisor))
		gang_report(&supervisor->gang, &supervisor->report);
	if (supervisor->stalled_ms >= supervisor->options->heartbeat_timeout_ms + PARTING_MS) {
		log_warning("%s does not answer; leaving without a last look for an eviction",
			    ESCAPED(supervisor->supervision->gang->folder));
		unbound = true;
	}
	if (unbound || view->may_exit)
		(void)news_feed(supervisor, (struct input){ .kind = INPUT_MAY_EXIT });
	if ((unbound || view->settled) && supervisor->now_ms >= supervisor->outer_due_ms)
		(void)news_feed(supervisor, (struct input){ .kind = INPUT_RELEASED });
}

static void run(struct supervisor *supervisor)
{
	consult_gang(supervisor);
	do {
		news_gather(supervisor);
		/* The gang hears first, as the application may tell its other ranks itself. */
		if (update_report(supervisor))
			gang_report(&supervisor->gang, &supervisor->report);
		drive_save(supervisor);
		tell_outer(supervisor);
		consult_gang(supervisor);
	} while (news_feed(supervisor, (struct input){ .kind = INPUT_TICK }) != ACTION_EXIT);
}

static struct deadline parting_deadline(const struct supervisor *supervisor, int64_t late_ms)
{
	int64_t left_ms = supervisor->machine.deadline_ms - monotonic_ms();

	return deadline_in(machine_is_evicted(&supervisor->machine)
				   ? MIN(PARTING_MS, MAX(left_ms, 0) + late_ms)
				   : PARTING_MS);
}

static void finish(struct supervisor *supervisor)
{
	const struct machine *machine = &supervisor->machine;
	struct outcome *outcome = supervisor->outcome;

	outcome->eviction = machine->eviction;
	outcome->save = machine->save;
	if (machine_is_evicted(&supervisor->machine)) {
		if (!supervisor->command.ended && machine->save >= SAVE_UNHANDLED)
			outcome->wait_status = W_EXITCODE(0, SIGKILL);
		outcome->took_ms = supervisor->now_ms - machine->evicted_ms;
		if (!supervisor->supervision->caller_ends_family)
			outcome->survivors = family_end(
				supervisor->spared, parting_deadline(supervisor, LATE_ENDING_MS));
	}
	command_release(&supervisor->command);
	save_free(&supervisor->save);

	(void)update_report(supervisor);
	gang_leave(&supervisor->gang, &supervisor->report,
		   parting_deadline(supervisor, LATE_LEAVING_MS));
	outcome->gang = supervisor->gang.view;
}

/*
 * The courier, and what the script that became this process had started, such as a tee for its log.
 */
static void spare_present_children(struct supervisor *supervisor)
{
	auto_family struct family family = { 0 };
	siginfo_t info;
	size_t count = 0;

	if (supervisor->gang.courier != 0)
		supervisor->spared[count++] = supervisor->gang.courier;
	if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0)
		(void)family_read(&family, getpid(), supervisor->spared);
	for (size_t i = 0; i < family.count && count < SPARED_MAX - 1; i++)
		if (family.members[i].parent < 0)
			supervisor->spared[count++] = family.members[i].status.pid;
}

static int start(struct supervisor *supervisor)
{
	const struct supervision *supervision = supervisor->supervision;
	const struct evict_options *options = supervisor->options;
	bool shield =
		options->shield_term || (options->all_signalled && options->signal != SIGTERM);
	int rc = family_adopt_orphans();

	if (rc == 0 && supervision->gang)
		rc = gang_join(&supervisor->gang, supervision->gang);
	if (rc < 0)
		return rc;
	spare_present_children(supervisor);
	rc = command_start(&supervisor->command,
			   supervision->program ? supervision->program : supervision->argv[0],
			   supervision->argv, &supervisor->inheritance,
			   shield ? SHIELD_TERM : SHIELD_NONE);
	supervisor->outcome->start_error = -rc;
	return supervisor->command.pid != 0 ? 0 : rc;
}

int supervise(const struct supervision *supervision, struct outcome *outcome)
{
	int64_t limit_in_ms = supervision->timing.limit_in_ms;
	struct supervisor supervisor = {
		.supervision = supervision,
		.options = supervision->options,
		.outcome = outcome,
		.save = { .supervision = supervision,
			  .inheritance = &supervisor.inheritance,
			  .spared = supervisor.spared,
			  .outcome = outcome },
		.gang = { .fd = -1, .view.alone = true },
		.now_ms = monotonic_ms(),
		.limit_ms = deadline_in(limit_in_ms == NOT_GIVEN ? INT64_MAX : limit_in_ms).at_ms,
	};
	auto_close int signal_fd = inheritance_take(&supervisor.inheritance);

	*outcome = (struct outcome){ 0 };
	supervisor.signal_fd = signal_fd;
	if (supervision->mask)
		supervisor.inheritance.mask = *supervision->mask;
	int rc = signal_fd < 0 ? signal_fd : start(&supervisor);
	if (rc < 0)
		return rc;
	run(&supervisor);
	finish(&supervisor);
	return 0;
}
