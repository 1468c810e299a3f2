#include "evict/news.h"

#include <poll.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "sys/log.h"
#include "sys/scope.h"

enum {
	TICK_MIN_MS = 2,
	TICK_MAX_MS = 100,
	TICK_SLOWDOWN = 8,
	CLOCK_SLACK_MS = 5000,
	/* A longer wait for a tick means that the job was suspended. */
	STALL_STEP_MAX_MS = 2 * TICK_MAX_MS,
};

enum action news_feed(struct supervisor *supervisor, struct input input)
{
	input.now_ms = supervisor->now_ms;
	return machine_step(&supervisor->machine, &input);
}

/*
 * The clocks of nested supervisors differ a little, so the first to see the limit coming may tell
 * this one, by the checkpoint signal, just before it would have seen for itself.
 */
static bool is_for_limit(const struct supervisor *supervisor, const struct eviction *eviction)
{
	return eviction->reason == EVICTION_LIMIT ||
	       (eviction->reason == EVICTION_SIGNAL &&
		!sigismember(&supervisor->options->on, eviction->signal) &&
		supervisor->limit_ms - supervisor->now_ms <= CLOCK_SLACK_MS);
}

static void evict(struct supervisor *supervisor, const struct eviction *eviction)
{
	const struct timing *timing = &supervisor->supervision->timing;
	bool early = is_for_limit(supervisor, eviction);

	(void)news_feed(supervisor, (struct input){ .kind = INPUT_EVICTION,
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

static void take_signal(struct supervisor *supervisor, const struct signalfd_siginfo *info)
{
	const struct evict_options *options = supervisor->options;
	int number = (int)info->ssi_signo;
	bool repeat = machine_is_evicted(&supervisor->machine);

	if (is_from_outer(supervisor, info) || sigismember(&options->on, number) ||
	    number == options->signal) {
		struct eviction eviction =
			eviction_here(EVICTION_SIGNAL, supervisor->supervision->rank);
		eviction.signal = number;
		eviction.sender = (int)info->ssi_pid;
		/*
		 * The checkpoint signal, when it comes back to us, says nothing of the time left.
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
		supervisor->stalled_ms += MIN(waited_ms, STALL_STEP_MAX_MS);

	if (view->eviction.reason != EVICTION_NONE && !machine_is_evicted(&supervisor->machine))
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
	if (machine_is_evicted(&supervisor->machine) || supervisor->now_ms < supervisor->limit_ms)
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
	if (machine_is_evicted(&supervisor->machine) && save == SAVE_FINISHED &&
	    options->checkpoint_exit == NOT_GIVEN)
		save = SAVE_NONE;
	supervisor->outcome->wait_status = wait_status;
	(void)news_feed(supervisor, (struct input){ .kind = INPUT_COMMAND_ENDED, .save = save });
}

void news_reap(struct supervisor *supervisor)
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
	else if (machine_is_evicted(&supervisor->machine))
		wake_ms = MIN(wake_ms, machine->deadline_ms);
	(void)poll(sources, ARRAY_SIZE(sources), deadline_left_ms((struct deadline){ wake_ms }));
	supervisor->now_ms = monotonic_ms();
	return supervisor->now_ms - before_ms;
}

void news_gather(struct supervisor *supervisor)
{
	int64_t waited_ms = await_news(supervisor);

	take_signals(supervisor);
	take_view(supervisor, waited_ms);
	watch_limit(supervisor);
}
