#include "evict/supervisor.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "evict/requeue.h"
#include "evict/snapshot.h"
#include "sys/log.h"
#include "sys/scope.h"
#include "sys/units.h"

enum {
	/* Ticks come quickly just after an eviction, and then slow down. */
	TICK_MIN_MS = 2,
	TICK_MAX_MS = 100,
	TICK_SLOWDOWN = 8,
	/* A longer wait for a tick means that the job was suspended, not that the folder stalled.
	 */
	STALL_STEP_MAX_MS = 2 * TICK_MAX_MS,
	CLOCK_SLACK_MS = 5000,
	BLOCKED_TERM_POLL_MS = 1000,
	PARENT_TIMEOUT_MS = 3000,
	LATE_TERM_MS = 500,
	/* Killing what is left, and leaving the gang, each get this long, or less past the
	 * deadline. */
	EXIT_STEP_MS = 2500,
	LATE_KILL_MS = 200,
	LATE_LEAVE_MS = 900,
};

struct supervisor {
	const struct supervisor_config *config;
	const struct evict_options *options;
	struct supervisor_outcome *outcome;
	struct supervisor_state state;
	struct saved_signals saved_signals;
	struct app app;
	struct command command;
	struct checkpoint checkpoint;
	struct gang gang;
	pid_t spared[SPARED_MAX]; /* children that are not the command's; ends in 0 */
	int signal_fd;
	int64_t now_ms;
	int64_t limit_ms;      /* when --before-limit evicts */
	int64_t term_poll_ms;  /* when to look for a blocked SIGTERM next */
	int64_t late_term_ms;  /* until when the command's exit may yet turn out to be a save */
	int64_t stalled_ms;    /* how long the gang's folder has not answered in PHASE_LEAVING */
	int64_t parent_due_ms; /* 0 until the parent is signalled, then when to stop waiting for it
				*/
	bool interrupted;      /* the user wants out, whatever the gang is doing */
	bool failure_logged;
	bool saw_blocked_term;
	bool restoring; /* the command is --before-resume, and the real one is yet to start */
	bool script_went_on;
};

bool supervisor_is_evicted(const struct supervisor_state *state)
{
	return state->eviction.reason != EVICTION_NONE;
}

static void hold(struct supervisor_state *state, enum checkpoint_result result)
{
	state->phase = PHASE_HOLDING;
	state->result = result;
}

/* A repeated eviction changes nothing, except that it may bring the deadline forward. */
static void step_eviction(struct supervisor_state *state, const struct supervisor_input *input)
{
	int64_t deadline_ms = input->now_ms + MIN(input->timeout_ms, INT64_MAX - input->now_ms);

	if (supervisor_is_evicted(state)) {
		state->deadline_ms = MIN(state->deadline_ms, deadline_ms);
		return;
	}
	state->eviction = input->eviction;
	state->evicted_ms = input->now_ms;
	state->deadline_ms = deadline_ms;
	if (state->phase == PHASE_LEAVING && !input->needs_evidence)
		hold(state, state->result ?: CHECKPOINT_FAILED);
	else
		state->phase = PHASE_REQUESTING;
}

/* Only a tick looks at the deadline, so that whatever happened before it is counted first. */
static void step_tick(struct supervisor_state *state, int64_t now_ms)
{
	if (!supervisor_is_evicted(state) || now_ms < state->deadline_ms)
		return;
	if (state->phase == PHASE_REQUESTING)
		state->result = CHECKPOINT_UNHANDLED;
	else if (state->phase == PHASE_SAVING)
		state->result = CHECKPOINT_TIMED_OUT;
	state->phase = PHASE_DONE;
}

enum supervisor_phase supervisor_step(struct supervisor_state *state,
				      const struct supervisor_input *input)
{
	enum supervisor_input_kind kind = input->kind;
	enum supervisor_phase phase = state->phase;

	if (phase == PHASE_DONE)
		return phase;

	if (kind == INPUT_TICK)
		step_tick(state, input->now_ms);
	else if (kind == INPUT_EVICTION)
		step_eviction(state, input);
	else if (kind == INPUT_COMMAND_ENDED && phase == PHASE_RUNNING)
		*state = (struct supervisor_state){ .phase = PHASE_LEAVING,
						    .result = input->result };
	else if (kind == INPUT_COMMAND_ENDED && phase == PHASE_REQUESTING)
		hold(state, input->result ?: CHECKPOINT_UNHANDLED);
	else if (kind == INPUT_REQUESTED && phase == PHASE_REQUESTING)
		state->phase = PHASE_SAVING;
	else if (kind == INPUT_CHECKPOINT_ENDED && phase == PHASE_SAVING)
		hold(state, input->result);
	else if (kind == INPUT_SCRIPT_GOES_ON && phase == PHASE_SAVING)
		state->phase = PHASE_REQUESTING;
	else if ((kind == INPUT_MAY_EXIT && phase == PHASE_LEAVING) ||
		 (kind == INPUT_RELEASED && phase == PHASE_HOLDING))
		state->phase = PHASE_DONE;
	return state->phase;
}

struct gang_report supervisor_report(const struct supervisor_state *state, int wait_status)
{
	struct gang_report report = { .wait_status = wait_status,
				      .result = state->result,
				      .eviction = state->eviction };

	if (state->phase == PHASE_RUNNING || state->phase == PHASE_REQUESTING)
		report.state = MEMBER_RUNNING;
	else if (state->phase == PHASE_SAVING)
		report.state = MEMBER_SAVING;
	else if (state->result == CHECKPOINT_CONFIRMED && supervisor_is_evicted(state))
		report.state = MEMBER_SAVED;
	else
		report.state = WIFSIGNALED(wait_status) ? MEMBER_KILLED : MEMBER_EXITED;
	return report;
}

/* From here on is the event loop, which turns what happens into inputs of the state machine. */

static void feed(struct supervisor *supervisor, enum supervisor_input_kind kind,
		 enum checkpoint_result result)
{
	const struct supervisor_input input = { .kind = kind,
						.now_ms = supervisor->now_ms,
						.result = result };

	(void)supervisor_step(&supervisor->state, &input);
}

/*
 * The clocks of nested supervisors differ a little. So another one may see the time limit coming,
 * and send this one the checkpoint signal, just before this one would have seen it too.
 */
static bool is_for_time_limit(const struct supervisor *supervisor, const struct eviction *eviction)
{
	return eviction->reason == EVICTION_LIMIT ||
	       (eviction->reason == EVICTION_SIGNAL &&
		!sigismember(&supervisor->options->on, eviction->signal) &&
		supervisor->limit_ms - supervisor->now_ms <= CLOCK_SLACK_MS);
}

static void evict(struct supervisor *supervisor, struct eviction eviction)
{
	const struct eviction_timing *timing = &supervisor->config->timing;
	const struct supervisor_input input = {
		.kind = INPUT_EVICTION,
		.now_ms = supervisor->now_ms,
		.eviction = eviction,
		.needs_evidence = supervisor->command.ended &&
				  checkpoint_needs_evidence(&supervisor->checkpoint,
							    supervisor->outcome->wait_status),
		.timeout_ms = is_for_time_limit(supervisor, &eviction) ? timing->limit_timeout_ms
								       : timing->timeout_ms,
	};

	(void)supervisor_step(&supervisor->state, &input);
}

/* Wait for a signal, a view of the gang or the next tick. Returns how long that took. */
static int64_t wait_for_event(struct supervisor *supervisor)
{
	const struct supervisor_state *state = &supervisor->state;
	struct pollfd sources[] = { { .fd = supervisor->signal_fd, .events = POLLIN },
				    { .fd = supervisor->gang.fd, .events = POLLIN } };
	int64_t before_ms = supervisor->now_ms;
	int64_t tick_ms = (before_ms - state->evicted_ms) / TICK_SLOWDOWN;
	int64_t wake_ms = before_ms + MAX(TICK_MIN_MS, MIN(tick_ms, TICK_MAX_MS));

	if (state->phase == PHASE_RUNNING)
		wake_ms = MIN(supervisor->limit_ms,
			      MIN(supervisor->term_poll_ms, supervisor->late_term_ms));
	else if (supervisor_is_evicted(state))
		wake_ms = MIN(wake_ms, state->deadline_ms);
	(void)poll(sources, ARRAY_SIZE(sources), deadline_left_ms((struct deadline){ wake_ms }));
	supervisor->now_ms = monotonic_ms();
	return supervisor->now_ms - before_ms;
}

/* The parent supervisor sends its checkpoint signal down once it has stopped its script. */
static bool is_from_parent(const struct supervisor *supervisor, const struct signalfd_siginfo *info)
{
	const struct parent_supervisor *parent = supervisor->config->parent;

	return parent && (int)info->ssi_signo == parent->signal &&
	       ((pid_t)info->ssi_pid == parent->pid || supervisor->parent_due_ms != 0);
}

/* SIGUSR1 is what batch scripts have Slurm send as a warning, whatever the application saves on. */
static bool is_checkpoint_signal(const struct evict_options *options, int number)
{
	return number == options->signal ||
	       (number == SIGUSR1 && options->signal != 0 && !evict_options_have(options, "on"));
}

/* This must come before the request, after which the application may requeue the job. */
static void look_for_cancel(struct supervisor *supervisor, const struct signalfd_siginfo *info)
{
	const struct scheduler *slurm = supervisor->config->slurm;

	if (slurm && info->ssi_signo == SIGTERM && (pid_t)info->ssi_pid == getppid() &&
	    !supervisor->outcome->cancelled)
		supervisor->outcome->cancelled = requeue_ask_fate(slurm) == FATE_CANCELLED;
}

static void handle_signal(struct supervisor *supervisor, const struct signalfd_siginfo *info)
{
	const struct evict_options *options = supervisor->options;
	enum supervisor_phase phase = supervisor->state.phase;
	int number = (int)info->ssi_signo;
	bool from_parent = is_from_parent(supervisor, info);
	bool sent_to_all =
		number != SIGCHLD && scheduler_signalled_all(options, (pid_t)info->ssi_pid);

	if (from_parent)
		supervisor->parent_due_ms = supervisor->now_ms;
	if (sent_to_all)
		(void)sigaddset(&supervisor->checkpoint.sent_to_all, number);

	if (from_parent || sigismember(&options->on, number) ||
	    is_checkpoint_signal(options, number)) {
		look_for_cancel(supervisor, info);
		/* A checkpoint signal that comes back to us says nothing about the time left. */
		if (!supervisor_is_evicted(&supervisor->state) || sigismember(&options->on, number))
			evict(supervisor, eviction_by_signal(info, supervisor->config->rank));
	} else if (number == SIGCONT && phase >= PHASE_SAVING) {
		/* Passing it on would wake a script that has been stopped. */
	} else if (supervisor->command.ended || phase == PHASE_HOLDING) {
		supervisor->interrupted |=
			number == SIGINT || number == SIGQUIT || number == SIGHUP;
	} else if (number != SIGCHLD && !sent_to_all) {
		command_forward(&supervisor->command, info);
	}
}

static void handle_gang_view(struct supervisor *supervisor, int64_t waited_ms)
{
	const struct gang_view *view = &supervisor->gang.view;

	if (gang_receive(&supervisor->gang))
		supervisor->stalled_ms = 0;
	else if (supervisor->state.phase == PHASE_LEAVING)
		supervisor->stalled_ms += MIN(waited_ms, STALL_STEP_MAX_MS);

	if (view->eviction.reason != EVICTION_NONE && !supervisor_is_evicted(&supervisor->state))
		evict(supervisor, view->eviction);
	if (view->logs_failure && view->failure.wait_status != 0 && !supervisor->failure_logged &&
	    supervisor->config->gang->size > 1) {
		supervisor->failure_logged = true;
		log_error("first failure: rank %d on %s %s", view->failure.rank,
			  ESCAPED(view->failure.host), WAIT_STATUS_TEXT(view->failure.wait_status));
	}
}

/*
 * Under PBS nobody has asked for the shield, so a program that ends its own child with SIGTERM must
 * not wait for ever. Such a child is killed at the second look: PBS signals children before their
 * parents, so at the first the signal may still turn out to be an eviction.
 */
static void enforce_blocked_term(struct supervisor *supervisor)
{
	auto_proctree struct proctree tree = { 0 };
	bool is_second_look = supervisor->saw_blocked_term;

	if (supervisor->now_ms < supervisor->term_poll_ms)
		return;
	supervisor->term_poll_ms = supervisor->now_ms + BLOCKED_TERM_POLL_MS;
	supervisor->saw_blocked_term = false;
	if (supervisor_is_evicted(&supervisor->state) ||
	    sigismember(&supervisor->checkpoint.sent_to_all, SIGTERM))
		return;

	(void)proctree_read(&tree, getpid(), supervisor->spared);
	for (size_t i = 0; i < tree.count; i++) {
		const struct proc_status *status = &tree.nodes[i].status;

		if (!(status->pending >> (SIGTERM - 1) & 1) || proc_is_dead(status))
			continue;
		supervisor->saw_blocked_term = !is_second_look;
		if (is_second_look)
			(void)kill(status->pid, SIGKILL);
	}
}

static void handle_events(struct supervisor *supervisor)
{
	int64_t waited_ms = wait_for_event(supervisor);
	struct signalfd_siginfo info;

	while (read(supervisor->signal_fd, &info, sizeof(info)) == sizeof(info))
		handle_signal(supervisor, &info);
	handle_gang_view(supervisor, waited_ms);
	enforce_blocked_term(supervisor);
	if (!supervisor_is_evicted(&supervisor->state) &&
	    supervisor->now_ms >= supervisor->limit_ms)
		evict(supervisor, eviction_here(EVICTION_LIMIT, NO_RANK));
}

static enum term_shield choose_shield(const struct evict_options *options)
{
	if (options->shield_term || (options->all_signalled && options->signal != SIGTERM))
		return SHIELD_TERM;
	/* The application needs the signal, but a script above it must not die of it. */
	return options->under_pbs ? SHIELD_UNTIL_HANDLED : SHIELD_NONE;
}

static int run(struct supervisor *supervisor, const char *program, char *const argv[])
{
	enum term_shield shield = choose_shield(&supervisor->app.options);
	int rc = command_start(&supervisor->command, program, argv, &supervisor->saved_signals,
			       shield);

	supervisor->app.shielded = shield == SHIELD_TERM;
	if (supervisor->app.shielded && supervisor->options->under_pbs)
		supervisor->term_poll_ms = supervisor->now_ms + BLOCKED_TERM_POLL_MS;
	supervisor->outcome->start_error = -rc;
	return supervisor->command.pid != 0 ? 0 : rc;
}

static int start_application(struct supervisor *supervisor)
{
	const struct supervisor_config *config = supervisor->config;
	auto_strings struct strings words = { 0 };
	int rc = config->restarts > 0 ? app_resume_command(&supervisor->app, &words) : 0;

	supervisor->app.started_ns = snapshot_now_ns();
	return rc ?: run(supervisor, config->program, words.items ?: config->options->command);
}

/* A rerun that starts without its checkpoint would begin again, and then write over it. */
static void handle_restore_end(struct supervisor *supervisor, int wait_status)
{
	supervisor->restoring = false;
	command_release(&supervisor->command);
	if (wait_status != 0)
		log_error("--before-resume %s, so the command is not run",
			  WAIT_STATUS_TEXT(wait_status));
	else if (start_application(supervisor) == 0)
		return;
	supervisor->command.ended = true;
	supervisor->outcome->wait_status = W_EXITCODE(EXIT_CANNOT_RUN, 0);
	feed(supervisor, INPUT_COMMAND_ENDED, CHECKPOINT_NONE);
}

static void judge_command_end(struct supervisor *supervisor)
{
	const struct supervisor_config *config = supervisor->config;
	const struct checkpoint *checkpoint = &supervisor->checkpoint;
	int wait_status = supervisor->outcome->wait_status;
	bool evicted = supervisor_is_evicted(&supervisor->state);
	/* Where nobody else can have asked it to save, the command has simply run to its end. */
	bool unasked = supervisor->script_went_on || (!config->gang && config->rank == NO_RANK &&
						      !config->options->all_signalled);

	if (!evicted || !checkpoint_needs_evidence(checkpoint, wait_status))
		feed(supervisor, INPUT_COMMAND_ENDED,
		     checkpoint_judge_exit(checkpoint->options, wait_status,
					   evicted && !unasked ? BEFORE_REQUEST : BEFORE_EVICTION));
	if (!evicted && config->job_is_evicted &&
	    checkpoint_needs_evidence(checkpoint, wait_status) &&
	    config->job_is_evicted(config->job))
		evict(supervisor, eviction_here(EVICTION_REQUEST, config->rank));
}

/*
 * A scheduler that sends SIGTERM to every process does so one by one, and PBS begins with the
 * children. So an application that saves on it can have exited 0 before the signal arrives here.
 */
static bool may_have_saved_unseen(const struct supervisor *supervisor, int wait_status)
{
	const struct evict_options *options = supervisor->checkpoint.options;

	return options->all_signalled && !supervisor->app.shielded && wait_status == 0 &&
	       checkpoint_judge_exit(options, wait_status, AFTER_REQUEST) == CHECKPOINT_CONFIRMED;
}

/* Once the checkpoint has been requested, checkpoint_poll() decides whose exit status counts. */
static void handle_command_end(struct supervisor *supervisor, int wait_status)
{
	struct checkpoint *checkpoint = &supervisor->checkpoint;
	bool evicted = supervisor_is_evicted(&supervisor->state);

	if (supervisor->state.phase >= PHASE_SAVING || (supervisor->restoring && evicted))
		return;
	if (supervisor->restoring) {
		handle_restore_end(supervisor, wait_status);
		return;
	}
	if (evicted && !checkpoint->options->described && !supervisor->app.supervised &&
	    !supervisor->script_went_on)
		app_recognise_command(&supervisor->app);
	supervisor->outcome->wait_status = checkpoint->wait_status = wait_status;
	if (!evicted && may_have_saved_unseen(supervisor, wait_status))
		supervisor->late_term_ms = supervisor->now_ms + LATE_TERM_MS;
	else
		judge_command_end(supervisor);
}

static void reap_children(struct supervisor *supervisor)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
		if (pid == supervisor->command.pid)
			command_changed(&supervisor->command, status);
		if (!WIFEXITED(status) && !WIFSIGNALED(status))
			continue;
		if (pid == supervisor->command.pid)
			handle_command_end(supervisor, status);
		if (pid == supervisor->gang.io_helper)
			supervisor->gang.io_helper = 0;
		checkpoint_reaped(&supervisor->checkpoint, pid, status);
	}
}

static void advance_checkpoint(struct supervisor *supervisor)
{
	const struct supervisor_state *state = &supervisor->state;
	struct checkpoint *checkpoint = &supervisor->checkpoint;

	if (state->phase == PHASE_REQUESTING && supervisor->restoring)
		feed(supervisor, INPUT_COMMAND_ENDED, CHECKPOINT_NONE);
	if (state->phase == PHASE_REQUESTING && checkpoint_request(checkpoint)) {
		supervisor->outcome->requested = true;
		feed(supervisor, INPUT_REQUESTED, CHECKPOINT_NONE);
	}
	reap_children(supervisor);
	if (state->phase == PHASE_RUNNING && supervisor->now_ms >= supervisor->late_term_ms)
		judge_command_end(supervisor);
	if (state->phase != PHASE_SAVING)
		return;

	enum checkpoint_result result =
		checkpoint_poll(checkpoint, supervisor->now_ms, state->deadline_ms);
	if (result == CHECKPOINT_FINISHED && checkpoint_continue_scripts(checkpoint)) {
		supervisor->script_went_on = true;
		feed(supervisor, INPUT_SCRIPT_GOES_ON, CHECKPOINT_NONE);
	} else if (result != CHECKPOINT_NONE) {
		supervisor->outcome->wait_status = MAX(checkpoint->wait_status, 0);
		feed(supervisor, INPUT_CHECKPOINT_ENDED, result);
	}
}

static void signal_parent(struct supervisor *supervisor)
{
	const struct parent_supervisor *parent = supervisor->config->parent;

	if (!parent || supervisor->parent_due_ms != 0 ||
	    !supervisor_is_evicted(&supervisor->state) ||
	    supervisor->gang.view.failure.wait_status != 0)
		return;
	(void)kill(parent->pid, parent->signal);
	supervisor->parent_due_ms = supervisor->now_ms + PARENT_TIMEOUT_MS;
}

static struct gang_report current_report(const struct supervisor *supervisor)
{
	struct gang_report report =
		supervisor_report(&supervisor->state, supervisor->outcome->wait_status);

	report.pid = supervisor->command.pid;
	return report;
}

/* Tell the gang what has changed here, and tell the state machine whether the gang lets it exit. */
static void sync_with_gang(struct supervisor *supervisor)
{
	const struct gang_view *view = &supervisor->gang.view;
	bool without_gang = view->alone || supervisor->interrupted;

	gang_report(&supervisor->gang, current_report(supervisor));
	if (supervisor->stalled_ms >= supervisor->options->heartbeat_timeout_ms + EXIT_STEP_MS) {
		log_warning("%s does not answer; leaving without a last look for an eviction",
			    ESCAPED(supervisor->config->gang->folder));
		without_gang = true;
	}
	if (without_gang || view->may_exit)
		feed(supervisor, INPUT_MAY_EXIT, CHECKPOINT_NONE);
	if ((without_gang || view->settled) && supervisor->now_ms >= supervisor->parent_due_ms)
		feed(supervisor, INPUT_RELEASED, CHECKPOINT_NONE);
}

static void run_event_loop(struct supervisor *supervisor)
{
	sync_with_gang(supervisor);
	while (supervisor->state.phase != PHASE_DONE) {
		handle_events(supervisor);
		/* The gang must know before the application, which may tell its other ranks. */
		gang_report(&supervisor->gang, current_report(supervisor));
		advance_checkpoint(supervisor);
		signal_parent(supervisor);
		sync_with_gang(supervisor);
		feed(supervisor, INPUT_TICK, CHECKPOINT_NONE);
	}
}

/* After an eviction, a step of the exit may run LATE_MS past the checkpoint's deadline. */
static struct deadline exit_step_deadline(const struct supervisor_state *state, int64_t late_ms)
{
	int64_t left_ms = MAX(state->deadline_ms - monotonic_ms(), 0);

	return deadline_in(supervisor_is_evicted(state) ? MIN(EXIT_STEP_MS, left_ms + late_ms)
							: EXIT_STEP_MS);
}

static int remove_stop_file(void *app)
{
	char path[PATH_MAX];

	return app_remove_stop_file(app, path);
}

/* Gather what is to be said of the checkpoint, and leave nothing that would stop the rerun. */
static void conclude_checkpoint(struct supervisor *supervisor)
{
	const struct supervisor_state *state = &supervisor->state;
	struct supervisor_outcome *outcome = supervisor->outcome;
	struct checkpoint *checkpoint = &supervisor->checkpoint;
	const struct evict_options *options = checkpoint->options;

	checkpoint_describe_request(checkpoint, outcome->request);
	checkpoint_describe_evidence(checkpoint, state->result, outcome->evidence);
	if (state->result > CHECKPOINT_CONFIRMED && !supervisor->restoring)
		outcome->progressed = checkpoint_has_progressed(
			checkpoint, exit_step_deadline(state, LATE_KILL_MS));
	if (state->result != CHECKPOINT_FINISHED && app_cannot_resume(&supervisor->app))
		(void)text_format(outcome->warning, sizeof(outcome->warning),
				  "to resume, the application needs the arguments '%s'",
				  ESCAPED(options->resume_args));

	watcher_stop(&checkpoint->watcher);
	int rc = options->stop_file ? child_call(remove_stop_file, &supervisor->app,
						 exit_step_deadline(state, LATE_KILL_MS))
				    : 0;
	if (rc < 0)
		(void)text_format(outcome->warning, sizeof(outcome->warning),
				  "cannot remove the stop file: %s", strerror(-rc));
}

static void finish(struct supervisor *supervisor)
{
	const struct supervisor_state *state = &supervisor->state;
	struct supervisor_outcome *outcome = supervisor->outcome;

	outcome->eviction = state->eviction;
	outcome->result = state->result;
	if (supervisor_is_evicted(state)) {
		if (!supervisor->command.ended && state->result >= CHECKPOINT_UNHANDLED)
			outcome->wait_status = W_EXITCODE(0, SIGKILL);
		outcome->took_ms = supervisor->now_ms - state->evicted_ms;
		conclude_checkpoint(supervisor);
		if (!supervisor->config->caller_kills_descendants)
			outcome->survivors = proctree_kill(supervisor->spared,
							   exit_step_deadline(state, LATE_KILL_MS));
	}
	command_release(&supervisor->command);
	checkpoint_free(&supervisor->checkpoint);
	gang_leave(&supervisor->gang, current_report(supervisor),
		   exit_step_deadline(state, LATE_LEAVE_MS));
	outcome->gang = supervisor->gang.view;
}

/*
 * The children that exist before the command starts are never signalled or killed. They are the
 * gang's I/O helper, and whatever a script started before it ran `exec`, such as a tee for its log.
 */
static void spare_existing_children(struct supervisor *supervisor)
{
	supervisor->spared[0] = supervisor->gang.io_helper;
	proctree_spare_children(supervisor->spared);
}

static int start(struct supervisor *supervisor)
{
	const struct supervisor_config *config = supervisor->config;
	const struct evict_options *options = &supervisor->app.options;
	char path[PATH_MAX];
	int rc = app_open(&supervisor->app, config->options, config->rank)
			 ?: proctree_adopt_orphans();
	if (rc < 0)
		return rc;

	rc = app_remove_stop_file(&supervisor->app, path);
	if (rc < 0) {
		log_error("cannot remove the stop file %s: %s", ESCAPED(path),
			  rc == -EFBIG ? "it holds data" : strerror(-rc));
		return rc;
	}
	rc = config->gang ? gang_join(&supervisor->gang, config->gang) : 0;
	if (rc < 0)
		return rc;
	spare_existing_children(supervisor);
	supervisor->outcome->counts_restarts = options->resume_args || options->before_resume;
	supervisor->restoring = options->before_resume && config->restarts > 0;
	if (!supervisor->restoring)
		return start_application(supervisor);
	return run(supervisor, "/bin/sh",
		   (char *[]){ "sh", "-c", (char *)options->before_resume, NULL });
}

int supervise(const struct supervisor_config *config, struct supervisor_outcome *outcome)
{
	int64_t limit_in_ms = config->timing.limit_in_ms;
	struct supervisor supervisor = {
		.config = config,
		.options = config->options,
		.outcome = outcome,
		.saved_signals.mask = config->mask,
		.checkpoint = { .app = &supervisor.app,
				.options = &supervisor.app.options,
				.wait_status = STATUS_UNKNOWN,
				.command = &supervisor.command,
				.saved_signals = &supervisor.saved_signals,
				.spared = supervisor.spared,
				.rank = config->rank,
				.in_gang = config->gang != NULL },
		.gang = { .fd = -1, .view.alone = true },
		.now_ms = monotonic_ms(),
		.term_poll_ms = INT64_MAX,
		.late_term_ms = INT64_MAX,
		.limit_ms = deadline_in(limit_in_ms == NOT_GIVEN ? INT64_MAX : limit_in_ms).at_ms,
	};
	auto_close int signal_fd = command_take_signals(&supervisor.saved_signals);

	*outcome = (struct supervisor_outcome){ 0 };
	supervisor.signal_fd = signal_fd;
	int rc = signal_fd < 0 ? signal_fd : start(&supervisor);
	if (rc == 0) {
		run_event_loop(&supervisor);
		finish(&supervisor);
	}
	app_free(&supervisor.app);
	return rc;
}

void supervisor_describe(char *line, size_t size, const struct supervisor_outcome *outcome)
{
	(void)text_append(line, size, "%s; save %s after %s", outcome->request,
			  checkpoint_result_name(outcome->result), DURATION_TEXT(outcome->took_ms));
	if (outcome->evidence[0])
		(void)text_append(line, size, " (%s)", outcome->evidence);
	if (outcome->progressed)
		(void)text_append(line, size,
				  "; the attempt has written a checkpoint all the same");
	if (outcome->warning[0])
		(void)text_append(line, size, "; %s", outcome->warning);
}
