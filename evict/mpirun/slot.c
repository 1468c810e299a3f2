#include "evict/mpirun/slot.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "evict/mpirun/trace.h"
#include "evict/proctree.h"
#include "sys/log.h"
#include "sys/scope.h"

enum {
	KILLING_MS = 1000,
	LEAVING_MS = 1000,
	/*
	 * The slots of a dead host are found lost up to a heartbeat apart, and the leader removes
	 * the folder only once it has found them all.
	 */
	LEAVING_AFTER_LOSS_MS = 3000,
	OWN_DESCRIPTORS = 3, /* polled besides those of the ranks */
};

static int slot_number(const struct slot *slot)
{
	return slot->allocation.scheduler.rank;
}

static void fail(struct slot *slot, int wait_status, const char *who, const char *what)
{
	message_post_ending(&slot->ranks.inputs.mailbox, MESSAGE_SECONDARY_FAILURE, who,
			    slot_number(slot), what);
	slot->failure = slot->failure ?: wait_status;
}

static void record_start_of(struct slot *slot, struct slot_child *child, const char *name,
			    pid_t pid)
{
	child->pid = MAX(pid, 0);
	child->ended = pid < 0;
	if (pid >= 0)
		return;

	log_error("cannot start %s: %s", name, strerror(-pid));
	child->wait_status = W_EXITCODE(EXIT_CANNOT_RUN, 0);
	fail(slot, child->wait_status, name, "failed to start");
}

static pid_t start_mpirun(struct slot *slot, struct launch launch)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -errno;

	auto_close int stderr_fd = ends[1];
	slot->relay.from_fd = ends[0];
	(void)fcntl(slot->relay.from_fd, F_SETFL, O_NONBLOCK);
	launch.stderr_fd = stderr_fd;
	return launch_mpirun(&launch);
}

static void restart_stop_watcher(struct slot *slot)
{
	if (slot->stop_watcher.pid > 0 && !slot->stop_watcher.ended)
		(void)kill(slot->stop_watcher.pid, SIGKILL);
	slot->stop_watcher = (struct slot_child){ 0 };
	record_start_of(slot, &slot->stop_watcher, "a helper",
			launch_stop_watcher(&slot->ranks.inputs.mailbox));
}

static void start_mpi(struct slot *slot)
{
	const struct launch launch = {
		.mpi = &slot->mpi,
		.session = &slot->session,
		.mailbox = &slot->ranks.inputs.mailbox,
		.slot = slot_number(slot),
		.slots = slot->allocation.scheduler.size,
		.ranks_per_slot = slot->options.ranks_per_slot,
		.daemon_per_slot = slot->options.daemon_per_slot,
		.extra = slot->options.mpirun_arguments,
		.stdout_fd = slot->stdout_fd,
	};

	trace_verbose("all %d slots have reported", slot->allocation.scheduler.size);
	slot->ranks_due = deadline_in(slot->options.start_timeout_ms);
	if (slot->state.first_slot)
		record_start_of(slot, &slot->mpirun, "mpirun", start_mpirun(slot, launch));
	record_start_of(slot, &slot->daemon, "the MPI daemon", launch_daemon(&launch));
	restart_stop_watcher(slot);
}

static void start_saving(struct slot *slot)
{
	trace_verbose("evicted; the ranks are told to save");
	local_ranks_evict(&slot->ranks);
}

static void enter_stage(struct slot *slot)
{
	if (slot->state.stage == STAGE_RUNNING)
		start_mpi(slot);
	else if (slot->state.stage == STAGE_SAVING)
		start_saving(slot);
	else if (slot->state.stage == STAGE_DRAINING)
		local_ranks_release(&slot->ranks);
	else if (slot->state.stage == STAGE_ENDING && slot->state.first_slot)
		message_post_stop(&slot->ranks.inputs.mailbox, STOP_MPIRUN_ENDED);
	else if (slot->state.ending == ENDING_EVICTED_EARLY)
		message_post_stop(&slot->ranks.inputs.mailbox, STOP_EVICTED_EARLY);
}

static void reap_children(struct slot *slot)
{
	struct slot_child *known[] = { &slot->mpirun, &slot->daemon, &slot->stop_watcher };
	int status = 0;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
		for (size_t i = 0; i < ARRAY_SIZE(known); i++)
			if (known[i]->pid == pid && !known[i]->ended)
				*known[i] = (struct slot_child){ pid, true, status };
}

static void handle_signals(struct slot *slot, int signal_fd)
{
	struct signalfd_siginfo info;

	while (read(signal_fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGCHLD)
			reap_children(slot);
		else if (info.ssi_signo != SIGPIPE && slot->report.eviction.reason == EVICTION_NONE)
			slot->report.eviction = eviction_by_signal(&info, slot_number(slot));
	}
}

static void look_for_failure(struct slot *slot)
{
	const struct slot_child *mpirun = &slot->mpirun;
	bool ranks_missing = slot->ranks.started < slot->ranks.size;

	slot->failure = slot->ranks.failure ?: slot->daemon.wait_status;
	if (slot->failure)
		return;

	if (mpirun->ended && mpirun->wait_status != 0)
		fail(slot, mpirun->wait_status, "mpirun", WAIT_STATUS_TEXT(mpirun->wait_status));
	else if (mpirun->ended && ranks_missing)
		fail(slot, W_EXITCODE(1, 0), "mpirun", "ended without starting the ranks");
	else if (deadline_passed(slot->ranks_due) && ranks_missing)
		fail(slot, W_EXITCODE(EXIT_CANNOT_RUN, 0), "the ranks",
		     "failed to start within --start-timeout");
}

static struct slot_inputs gather_inputs(struct slot *slot)
{
	const struct slot_child *launcher = slot->state.first_slot ? &slot->mpirun : &slot->daemon;

	if (slot->state.stage == STAGE_RUNNING && !slot->failure)
		look_for_failure(slot);
	return (struct slot_inputs){
		.now_ms = monotonic_ms(),
		.gang = &slot->gang.view,
		.evicted_here = slot->report.eviction.reason != EVICTION_NONE,
		.failed_here = slot->failure != 0,
		.stop = (enum stop_reason)WEXITSTATUS(slot->stop_watcher.wait_status),
		.ranks_started = slot->ranks.started == slot->ranks.size,
		.result_here = local_ranks_result(&slot->ranks),
		.launcher_ended = launcher->ended,
	};
}

static void update_report(struct slot *slot)
{
	struct gang_report *report = &slot->report;
	enum slot_stage stage = slot->state.stage;

	if (stage == STAGE_ENDING) {
		report->state = MEMBER_EXITED;
		report->wait_status = slot->failure;
	} else if ((stage == STAGE_SAVING || stage == STAGE_DRAINING) &&
		   local_ranks_result(&slot->ranks) != CHECKPOINT_NONE) {
		report->state = MEMBER_SAVED;
		report->result = local_ranks_result(&slot->ranks);
	} else if (stage == STAGE_SAVING) {
		report->state = MEMBER_SAVING;
	}
}

static void advance(struct slot *slot)
{
	for (;;) {
		const struct slot_inputs inputs = gather_inputs(slot);

		if (!slot_state_step(&slot->state, &inputs))
			return;
		enter_stage(slot);
	}
}

static void wait_for_event(struct slot *slot, int signal_fd, struct pollfd *watched)
{
	struct deadline next = deadline_passed(slot->ranks_due) ? DEADLINE_NEVER : slot->ranks_due;

	watched[0] = (struct pollfd){ .fd = signal_fd, .events = POLLIN };
	watched[1] = (struct pollfd){ .fd = slot->gang.fd, .events = POLLIN };
	watched[2] = (struct pollfd){ .fd = slot->relay.from_fd, .events = POLLIN };
	local_ranks_watch(&slot->ranks, watched + OWN_DESCRIPTORS);
	(void)poll(watched, OWN_DESCRIPTORS + (nfds_t)slot->ranks.size + 1,
		   deadline_left_ms(deadline_earlier(next, slot_state_deadline(&slot->state))));
}

static void handle_events(struct slot *slot, int signal_fd)
{
	(void)gang_receive(&slot->gang);
	if (slot->gang.view.token != 0)
		slot->ranks.inputs.mailbox.token = slot->gang.view.token;
	local_ranks_serve(&slot->ranks);
	stderr_relay_pump(&slot->relay);
	handle_signals(slot, signal_fd);
}

static void run_event_loop(struct slot *slot, int signal_fd, struct pollfd *watched)
{
	restart_stop_watcher(slot);
	while (slot->state.stage != STAGE_DONE) {
		wait_for_event(slot, signal_fd, watched);
		handle_events(slot, signal_fd);
		advance(slot);
		update_report(slot);
		gang_report(&slot->gang, slot->report);
	}
}

static void fill_rank_inputs(struct slot *slot)
{
	struct rank_inputs *inputs = &slot->ranks.inputs;
	int64_t attempt = slot->allocation.scheduler.restarts;

	*inputs = (struct rank_inputs){
		.options = &slot->options,
		.slot = slot_number(slot),
		.restarts = slot->attempts.restarts,
		.timeout_ms = slot->checkpoint_timeout_ms,
		.executable = &slot->executable,
		/*
		 * With this token, a slot that is evicted before slot 0 has started can leave it a
		 * message.
		 */
		.mailbox.token = attempt == NOT_GIVEN ? 0 : -1 - attempt,
	};
	(void)text_copy(inputs->mailbox.folder, PATH_MAX, slot->gang_config.folder);
}

static int begin(struct slot *slot)
{
	slot->state = (struct slot_state){
		.first_slot = slot_number(slot) == 0,
		.checkpoint_timeout_ms = slot->checkpoint_timeout_ms,
	};
	slot->report = (struct gang_report){ .state = MEMBER_RUNNING, .pid = getpid() };
	slot->ranks_due = DEADLINE_NEVER;
	fill_rank_inputs(slot);

	int rc = proctree_adopt_orphans();
	if (rc == 0)
		rc = gang_join(&slot->gang, &slot->gang_config);
	/* A job script may have started a tee for its log before it ran `exec`. */
	slot->spared[0] = slot->gang.io_helper;
	proctree_spare_children(slot->spared);
	return rc < 0 ? rc
		      : local_ranks_open(&slot->ranks, &slot->session,
					 slot->options.ranks_per_slot);
}

sigset_t slot_block_signals(const struct evict_options *options)
{
	sigset_t signals = options->on;

	(void)sigaddset(&signals, options->signal);
	(void)sigaddset(&signals, SIGCHLD);
	(void)sigaddset(&signals, SIGPIPE);
	(void)signal(SIGCHLD, SIG_DFL);
	(void)sigprocmask(SIG_BLOCK, &signals, NULL);
	return signals;
}

static void kill_remaining(struct slot *slot)
{
	size_t survivors = proctree_kill(slot->spared, deadline_in(KILLING_MS));
	if (survivors > 0)
		log_warning("%zu process(es) of slot %d would not die", survivors,
			    slot_number(slot));
	stderr_relay_pump(&slot->relay);
	close_fdp(&slot->relay.from_fd);
	local_ranks_close(&slot->ranks);
}

int slot_run(struct slot *slot)
{
	sigset_t signals = slot_block_signals(&slot->options);
	auto_free struct pollfd *watched = calloc(
		OWN_DESCRIPTORS + (size_t)slot->options.ranks_per_slot + 1, sizeof(*watched));

	auto_close int signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);

	int rc = watched ? 0 : -ENOMEM;
	if (rc == 0)
		rc = signal_fd < 0 ? -errno : begin(slot);
	if (rc == 0)
		run_event_loop(slot, signal_fd, watched);
	kill_remaining(slot);
	return rc;
}

void slot_leave(struct slot *slot)
{
	bool after_loss = slot->state.ending == ENDING_SLOT_LOST;

	if (slot->report.state < MEMBER_SAVED) {
		slot->report.state = MEMBER_SAVED;
		slot->report.result = MAX(slot->state.result, CHECKPOINT_FAILED);
	}
	if (slot->gang.io_helper > 0)
		gang_leave(&slot->gang, slot->report,
			   deadline_in(after_loss ? LEAVING_AFTER_LOSS_MS : LEAVING_MS));
}
