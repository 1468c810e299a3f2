#include "evict/supervisor.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "evict/machine.h"
#include "evict/save.h"
#include "sys/log.h"
#include "sys/scope.h"

enum {
	SPARED_MAX = 16,
	TICK_MIN_MS = 2,
	TICK_MAX_MS = 100,
	TICK_SLOWDOWN = 8,
	OUTER_PATIENCE_MS = 1000,
	/* For the leftovers to die, and again to leave the gang: as a rule, and past the deadline.
	 */
	PARTING_MS = 2500,
	LATE_ENDING_MS = 200,
	LATE_LEAVING_MS = 900,
};

struct supervisor {
	const struct supervision *supervision;
	const struct evict_options *options;
	struct outcome *outcome;
	struct machine machine;
	struct inheritance inheritance;
	struct command command;
	struct save save;
	struct gang gang;
	struct gang_report report;
	pid_t spared[SPARED_MAX];
	int signal_fd;
	int64_t now_ms;
	int64_t limit_ms;
	int64_t stalled_ms;
	int64_t outer_due_ms; /* 0 until the outer supervisor is told, and then when to give up */
	bool impatient;	      /* the user wants out, whatever the gang is doing */
	bool failure_told;
};

static enum action feed(struct supervisor *supervisor, struct input input)
{
	input.now_ms = supervisor->now_ms;
	return machine_step(&supervisor->machine, &input);
}

static bool is_evicted(const struct supervisor *supervisor)
{
	return supervisor->machine.eviction.reason != EVICTION_NONE;
}

static void evict(struct supervisor *supervisor, const struct eviction *eviction)
{
	const struct timing *timing = &supervisor->supervision->timing;
	bool early = eviction->reason == EVICTION_LIMIT;

	(void)feed(supervisor, (struct input){ .kind = INPUT_EVICTION,
					       .eviction = *eviction,
					       .timeout_ms = early ? timing->limit_timeout_ms
								   : timing->timeout_ms });
}

/* The outer supervisor answers with its checkpoint signal, once it has stopped its script. */
static bool is_from_outer(struct supervisor *supervisor, const struct signalfd_siginfo *info)
{
	const struct outer *outer = supervisor->supervision->outer;

	if (!outer || outer->pid == 0 || (int)info->ssi_signo != outer->signal ||
	    ((pid_t)info->ssi_pid != outer->pid && supervisor->outer_due_ms == 0))
		return false;
	supervisor->outer_due_ms = supervisor->now_ms;
	return true;
}

static void tell_outer(struct supervisor *supervisor)
{
	const struct outer *outer = supervisor->supervision->outer;

	if (!outer || outer->pid == 0 || supervisor->outer_due_ms != 0 || !is_evicted(supervisor) ||
	    supervisor->gang.view.failure.wait_status != 0)
		return;
	(void)kill(outer->pid, outer->signal);
	supervisor->outer_due_ms = supervisor->now_ms + OUTER_PATIENCE_MS;
}

static void take_signal(struct supervisor *supervisor, const struct signalfd_siginfo *info)
{
	const struct evict_options *options = supervisor->options;
	int number = (int)info->ssi_signo;
	bool repeat = is_evicted(supervisor);

	if (is_from_outer(supervisor, info) || sigismember(&options->on, number) ||
	    number == options->signal) {
		struct eviction eviction =
			eviction_here(EVICTION_SIGNAL, supervisor->supervision->rank);
		eviction.signal = number;
		eviction.sender = (int)info->ssi_pid;
		/* The checkpoint signal, when it comes back to us, says nothing of the time left.
		 */
		if (!repeat || sigismember(&options->on, number))
			evict(supervisor, &eviction);
	} else if (number == SIGCONT && supervisor->machine.phase >= PHASE_SAVING) {
		/* It would wake a script that is being held. */
	} else if (supervisor->command.ended || supervisor->machine.phase == PHASE_HOLDING) {
		supervisor->impatient |= number == SIGINT || number == SIGQUIT || number == SIGHUP;
	} else if (number != SIGCHLD &&
		   !(options->all_signalled && (pid_t)info->ssi_pid == getppid())) {
		command_forward(&supervisor->command, info);
	}
}

static void take_signals(struct supervisor *supervisor)
{
	struct signalfd_siginfo info;

	while (read(supervisor->signal_fd, &info, sizeof(info)) == sizeof(info))
		take_signal(supervisor, &info);
}

static void take_view(struct supervisor *supervisor, int64_t waited_ms)
{
	const struct gang_view *view = &supervisor->gang.view;

	if (gang_receive(&supervisor->gang))
		supervisor->stalled_ms = 0;
	else if (supervisor->machine.phase == PHASE_LEAVING)
		supervisor->stalled_ms += MIN(waited_ms, 2 * TICK_MAX_MS);

	if (view->eviction.reason != EVICTION_NONE && !is_evicted(supervisor))
		evict(supervisor, &view->eviction);
	if (view->failure_is_news && view->failure.wait_status != 0 && !supervisor->failure_told &&
	    supervisor->supervision->gang->size > 1) {
		supervisor->failure_told = true;
		log_error("first failure: rank %d on %s %s", view->failure.rank,
			  ESCAPED(view->failure.host), WAIT_STATUS_TEXT(view->failure.wait_status));
	}
}

static void watch_limit(struct supervisor *supervisor)
{
	if (is_evicted(supervisor) || supervisor->now_ms < supervisor->limit_ms)
		return;

	const struct eviction eviction = eviction_here(EVICTION_LIMIT, NO_RANK);
	evict(supervisor, &eviction);
}

static void end_command(struct supervisor *supervisor, int wait_status)
{
	const struct evict_options *options = supervisor->options;
	enum save_result save = save_judge_unasked(options, wait_status);

	if (supervisor->machine.phase >= PHASE_SAVING)
		return;
	/* After an eviction, 0 means "finished" only if there is another code for "saved". */
	if (is_evicted(supervisor) && save == SAVE_FINISHED &&
	    options->checkpoint_exit == NOT_GIVEN)
		save = SAVE_NONE;
	supervisor->outcome->wait_status = wait_status;
	(void)feed(supervisor, (struct input){ .kind = INPUT_COMMAND_ENDED, .save = save });
}

static void reap(struct supervisor *supervisor)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
		bool ended = WIFEXITED(status) || WIFSIGNALED(status);
		if (pid == supervisor->command.pid)
			command_changed(&supervisor->command, status);
		if (ended && pid == supervisor->command.pid)
			end_command(supervisor, status);
		if (ended && pid == supervisor->gang.courier)
			supervisor->gang.courier = 0;
		if (ended)
			save_reaped(&supervisor->save, pid, status);
	}
}

static void drive_save(struct supervisor *supervisor)
{
	struct machine *machine = &supervisor->machine;

	if (feed(supervisor, (struct input){ .kind = INPUT_NOTHING }) == ACTION_DELIVER &&
	    save_begin(&supervisor->save, &supervisor->command, &machine->eviction)) {
		supervisor->outcome->asked = true;
		(void)feed(supervisor, (struct input){ .kind = INPUT_DELIVERED });
	}
	reap(supervisor);
	if (machine->phase != PHASE_SAVING)
		return;

	enum save_result save =
		save_look(&supervisor->save, supervisor->now_ms, machine->deadline_ms);
	if (save != SAVE_NONE)
		(void)feed(supervisor, (struct input){ .kind = INPUT_SAVE_ENDED, .save = save });
}

static enum member_state state_of(const struct machine *machine, int wait_status)
{
	if (machine->phase == PHASE_RUNNING || machine->phase == PHASE_SEEKING)
		return MEMBER_RUNNING;
	if (machine->phase == PHASE_SAVING)
		return MEMBER_SAVING;
	if (machine->save == SAVE_CONFIRMED && machine->eviction.reason != EVICTION_NONE)
		return MEMBER_SAVED;
	return WIFSIGNALED(wait_status) ? MEMBER_KILLED : MEMBER_EXITED;
}

/* Returns whether there is anything new in it. */
static bool update_report(struct supervisor *supervisor)
{
	const struct machine *machine = &supervisor->machine;
	const struct gang_report last = supervisor->report;
	int wait_status = supervisor->outcome->wait_status;

	supervisor->report = (struct gang_report){ .state = state_of(machine, wait_status),
						   .wait_status = wait_status,
						   .save = machine->save,
						   .pid = supervisor->command.pid,
						   .eviction = machine->eviction };
	return supervisor->report.state != last.state ||
	       machine->eviction.reason != last.eviction.reason;
}

static void consult_gang(struct supervisor *supervisor)
{
	const struct gang_view *view = &supervisor->gang.view;
	bool free = view->alone || supervisor->impatient;

	if (update_report(supervisor))
		gang_report(&supervisor->gang, &supervisor->report);
	if (supervisor->stalled_ms >= supervisor->options->heartbeat_timeout_ms + PARTING_MS) {
		log_warning("%s does not answer; leaving without a last look for an eviction",
			    ESCAPED(supervisor->supervision->gang->folder));
		free = true;
	}
	if (free || view->may_exit)
		(void)feed(supervisor, (struct input){ .kind = INPUT_MAY_EXIT });
	if ((free || view->settled) && supervisor->now_ms >= supervisor->outer_due_ms)
		(void)feed(supervisor, (struct input){ .kind = INPUT_RELEASED });
}

/* Returns how long it waited. */
static int64_t await_news(struct supervisor *supervisor)
{
	const struct machine *machine = &supervisor->machine;
	struct pollfd sources[] = { { .fd = supervisor->signal_fd, .events = POLLIN },
				    { .fd = supervisor->gang.fd, .events = POLLIN } };
	int64_t before_ms = supervisor->now_ms;
	int64_t tick_ms = (before_ms - machine->evicted_ms) / TICK_SLOWDOWN;
	int64_t wake_ms = before_ms + MAX(TICK_MIN_MS, MIN(tick_ms, TICK_MAX_MS));

	if (machine->phase == PHASE_RUNNING)
		wake_ms = supervisor->limit_ms;
	else if (is_evicted(supervisor))
		wake_ms = MIN(wake_ms, machine->deadline_ms);
	(void)poll(sources, ARRAY_SIZE(sources), deadline_left_ms((struct deadline){ wake_ms }));
	supervisor->now_ms = monotonic_ms();
	return supervisor->now_ms - before_ms;
}

static void run(struct supervisor *supervisor)
{
	consult_gang(supervisor);
	do {
		int64_t waited_ms = await_news(supervisor);
		take_signals(supervisor);
		take_view(supervisor, waited_ms);
		watch_limit(supervisor);
		/* The gang hears first, as the application may tell its other ranks itself. */
		if (update_report(supervisor))
			gang_report(&supervisor->gang, &supervisor->report);
		drive_save(supervisor);
		tell_outer(supervisor);
		consult_gang(supervisor);
	} while (feed(supervisor, (struct input){ .kind = INPUT_TICK }) != ACTION_EXIT);
}

static struct deadline parting_deadline(const struct supervisor *supervisor, int64_t late_ms)
{
	int64_t left_ms = supervisor->machine.deadline_ms - monotonic_ms();

	return deadline_in(is_evicted(supervisor) ? MIN(PARTING_MS, MAX(left_ms, 0) + late_ms)
						  : PARTING_MS);
}

static void finish(struct supervisor *supervisor)
{
	const struct machine *machine = &supervisor->machine;
	struct outcome *outcome = supervisor->outcome;

	outcome->eviction = machine->eviction;
	outcome->save = machine->save;
	if (is_evicted(supervisor)) {
		if (!supervisor->command.ended && machine->save >= SAVE_UNHANDLED)
			outcome->wait_status = W_EXITCODE(0, SIGKILL);
		outcome->took_ms = supervisor->now_ms - machine->evicted_ms;
		outcome->survivors = family_end(supervisor->spared,
						parting_deadline(supervisor, LATE_ENDING_MS));
	}
	command_release(&supervisor->command);
	save_free(&supervisor->save);

	(void)update_report(supervisor);
	gang_leave(&supervisor->gang, &supervisor->report,
		   parting_deadline(supervisor, LATE_LEAVING_MS));
	outcome->gang = supervisor->gang.view;
}

/* The courier, and what the script that became this process had started, such as a tee for its log.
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
	int rc = signal_fd < 0 ? signal_fd : start(&supervisor);
	if (rc < 0)
		return rc;
	run(&supervisor);
	finish(&supervisor);
	return 0;
}
