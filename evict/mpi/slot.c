#include "evict/mpi/slot.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "evict/family.h"
#include "evict/mpi/launch.h"
#include "sys/log.h"
#include "sys/scope.h"

enum {
	KILLING_MS = 1000,
	PARTING_MS = 1000,
	OWN_DESCRIPTORS = 3, /* polled besides the crew's */
};

static int slot_number(const struct slot *slot)
{
	return slot->job.scheduler.rank;
}

static void fail(struct slot *slot, int wait_status, const char *who, const char *what)
{
	note_ending(&slot->crew.orders.notes, NOTE_CASUALTY, who, slot_number(slot), what);
	slot->failure = slot->failure ?: wait_status;
}

static void started(struct slot *slot, struct process *process, const char *name, pid_t pid)
{
	process->pid = MAX(pid, 0);
	process->ended = pid < 0;
	if (pid >= 0)
		return;

	log_error("cannot start %s: %s", name, strerror(-pid));
	process->wait_status = W_EXITCODE(EXIT_CANNOT_START, 0);
	fail(slot, process->wait_status, name, "failed to start");
}

static pid_t start_mpirun(struct slot *slot)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -errno;

	auto_close int stderr_fd = ends[1];
	slot->relay.from_fd = ends[0];
	(void)fcntl(slot->relay.from_fd, F_SETFL, O_NONBLOCK);
	return launch_mpirun(&(struct launch){
		.mpi = &slot->mpi,
		.scratch = &slot->scratch,
		.notes = &slot->crew.orders.notes,
		.slots = slot->job.scheduler.size,
		.ranks_per_slot = slot->request.ranks_per_slot,
		.extra = slot->request.mpirun_arguments,
		.stdout_fd = slot->stdout_fd,
		.stderr_fd = stderr_fd,
	});
}

static void post_lookout(struct slot *slot)
{
	if (slot->lookout.pid > 0 && !slot->lookout.ended)
		(void)kill(slot->lookout.pid, SIGKILL);
	slot->lookout = (struct process){ 0 };
	started(slot, &slot->lookout, "a helper", launch_lookout(&slot->crew.orders.notes));
}

static void start_mpi(struct slot *slot)
{
	trace_verbose("all %d slots have reported", slot->job.scheduler.size);
	slot->ranks_due = deadline_in(slot->request.evict.start_timeout_ms);
	if (slot->course.first_slot)
		started(slot, &slot->mpirun, "mpirun", start_mpirun(slot));
	started(slot, &slot->daemon, "the MPI daemon",
		launch_daemon(&slot->scratch, &slot->crew.orders.notes, slot_number(slot)));
	post_lookout(slot);
}

static void start_saving(struct slot *slot)
{
	trace_verbose("evicted; the ranks are told to save");
	crew_evict(&slot->crew);
}

static void enter_stage(struct slot *slot)
{
	if (slot->course.stage == STAGE_RUNNING)
		start_mpi(slot);
	else if (slot->course.stage == STAGE_SAVING)
		start_saving(slot);
	else if (slot->course.stage == STAGE_DRAINING)
		crew_release(&slot->crew);
	else if (slot->course.stage == STAGE_ENDING && slot->course.first_slot)
		note_post_stop(&slot->crew.orders.notes, STOP_MPIRUN_ENDED);
	else if (slot->course.verdict == VERDICT_CALLED_OFF)
		note_post_stop(&slot->crew.orders.notes, STOP_CALLED_OFF);
}

static void evict(struct slot *slot, const struct signalfd_siginfo *signal_info)
{
	if (slot->report.eviction.reason != EVICTION_NONE)
		return;

	slot->report.eviction = eviction_here(EVICTION_SIGNAL, slot_number(slot));
	slot->report.eviction.signal = (int)signal_info->ssi_signo;
	slot->report.eviction.sender = (int)signal_info->ssi_pid;
}

static void reap_children(struct slot *slot)
{
	struct process *known[] = { &slot->mpirun, &slot->daemon, &slot->lookout };
	int status = 0;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
		for (size_t i = 0; i < ARRAY_SIZE(known); i++)
			if (known[i]->pid == pid && !known[i]->ended)
				*known[i] = (struct process){ pid, true, status };
}

static void take_signals(struct slot *slot, int signal_fd)
{
	struct signalfd_siginfo info;

	while (read(signal_fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGCHLD)
			reap_children(slot);
		else if (info.ssi_signo != SIGPIPE)
			evict(slot, &info);
	}
}

static void look_for_failure(struct slot *slot)
{
	const struct process *mpirun = &slot->mpirun;
	bool ranks_missing = slot->crew.started < slot->crew.size;

	slot->failure = slot->crew.failure ?: slot->daemon.wait_status;
	if (slot->failure)
		return;

	if (mpirun->ended && mpirun->wait_status != 0)
		fail(slot, mpirun->wait_status, "mpirun", WAIT_STATUS_TEXT(mpirun->wait_status));
	else if (mpirun->ended && ranks_missing)
		fail(slot, W_EXITCODE(1, 0), "mpirun", "ended without starting the ranks");
	else if (deadline_passed(slot->ranks_due) && ranks_missing)
		fail(slot, W_EXITCODE(EXIT_CANNOT_START, 0), "the ranks",
		     "failed to start within --start-timeout");
}

static struct facts gather_facts(struct slot *slot)
{
	const struct process *launcher = slot->course.first_slot ? &slot->mpirun : &slot->daemon;

	if (slot->course.stage == STAGE_RUNNING && !slot->failure)
		look_for_failure(slot);
	return (struct facts){
		.now_ms = monotonic_ms(),
		.gang = &slot->gang.view,
		.evicted_here = slot->report.eviction.reason != EVICTION_NONE,
		.failed_here = slot->failure != 0,
		.stop = (enum stop_reason)WEXITSTATUS(slot->lookout.wait_status),
		.ranks_started = slot->crew.started == slot->crew.size,
		.save_here = crew_save(&slot->crew),
		.launcher_ended = launcher->ended,
	};
}

static void update_report(struct slot *slot)
{
	struct gang_report *report = &slot->report;
	enum stage stage = slot->course.stage;

	if (stage == STAGE_ENDING) {
		report->state = MEMBER_EXITED;
		report->wait_status = slot->failure;
	} else if ((stage == STAGE_SAVING || stage == STAGE_DRAINING) &&
		   crew_save(&slot->crew) != SAVE_NONE) {
		report->state = MEMBER_SAVED;
		report->save = crew_save(&slot->crew);
	} else if (stage == STAGE_SAVING) {
		report->state = MEMBER_SAVING;
	}
}

static void advance(struct slot *slot)
{
	for (;;) {
		const struct facts facts = gather_facts(slot);

		if (!course_step(&slot->course, &facts))
			return;
		enter_stage(slot);
	}
}

static void await_news(struct slot *slot, int signal_fd, struct pollfd *watched)
{
	struct deadline next = deadline_passed(slot->ranks_due) ? DEADLINE_NEVER : slot->ranks_due;

	watched[0] = (struct pollfd){ .fd = signal_fd, .events = POLLIN };
	watched[1] = (struct pollfd){ .fd = slot->gang.fd, .events = POLLIN };
	watched[2] = (struct pollfd){ .fd = slot->relay.from_fd, .events = POLLIN };
	crew_watch(&slot->crew, watched + OWN_DESCRIPTORS);
	(void)poll(watched, OWN_DESCRIPTORS + (nfds_t)slot->crew.size + 1,
		   deadline_left_ms(deadline_earlier(next, course_deadline(&slot->course))));
}

static void take_news(struct slot *slot, int signal_fd)
{
	(void)gang_receive(&slot->gang);
	if (slot->gang.view.token != 0)
		slot->crew.orders.notes.token = slot->gang.view.token;
	crew_serve(&slot->crew);
	relay_pump(&slot->relay);
	take_signals(slot, signal_fd);
}

static void run_course(struct slot *slot, int signal_fd, struct pollfd *watched)
{
	post_lookout(slot);
	while (slot->course.stage != STAGE_DONE) {
		const struct gang_report before = slot->report;

		await_news(slot, signal_fd, watched);
		take_news(slot, signal_fd);
		advance(slot);
		update_report(slot);
		if (slot->report.state != before.state ||
		    slot->report.eviction.reason != before.eviction.reason)
			gang_report(&slot->gang, &slot->report);
	}
}

static void write_orders(struct slot *slot)
{
	struct rank_orders *orders = &slot->crew.orders;
	int64_t attempt = slot->job.scheduler.restarts;

	*orders = (struct rank_orders){
		.wrapper = getpid(),
		.slot = slot_number(slot),
		.restarts = slot->attempts.restarts,
		.umask = umask(0),
		.timeout_ms = slot->job.timing.timeout_ms,
		.program = slot->program,
		/* So that a slot which is evicted before slot 0 has started can leave word. */
		.notes.token = attempt == NOT_GIVEN ? 0 : -1 - attempt,
	};
	(void)umask(orders->umask);
	(void)text_copy(orders->notes.folder, PATH_MAX, slot->gang_config.folder);
	(void)text_copy(orders->tmpdir, PATH_MAX, getenv("TMPDIR") ?: "");
}

static int begin(struct slot *slot)
{
	slot->course = (struct course){
		.first_slot = slot_number(slot) == 0,
		.save_timeout_ms = slot->job.timing.timeout_ms,
	};
	slot->report = (struct gang_report){ .state = MEMBER_RUNNING, .pid = getpid() };
	slot->ranks_due = DEADLINE_NEVER;
	write_orders(slot);

	int rc = family_adopt_orphans();
	if (rc == 0)
		rc = gang_join(&slot->gang, &slot->gang_config);
	return rc < 0 ? rc : crew_open(&slot->crew, &slot->scratch, slot->request.ranks_per_slot);
}

sigset_t slot_block_signals(const struct request *request)
{
	sigset_t signals = request->evict.on;

	(void)sigaddset(&signals, request->evict.signal);
	(void)sigaddset(&signals, SIGCHLD);
	(void)sigaddset(&signals, SIGPIPE);
	(void)signal(SIGCHLD, SIG_DFL);
	(void)sigprocmask(SIG_BLOCK, &signals, NULL);
	return signals;
}

int slot_run(struct slot *slot)
{
	sigset_t signals = slot_block_signals(&slot->request);
	auto_free struct pollfd *watched = calloc(
		OWN_DESCRIPTORS + (size_t)slot->request.ranks_per_slot + 1, sizeof(*watched));

	auto_close int signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
	if (!watched || signal_fd < 0)
		return -errno;

	int rc = begin(slot);
	if (rc == 0)
		run_course(slot, signal_fd, watched);
	return rc;
}

void slot_end(struct slot *slot)
{
	size_t survivors = family_end((pid_t[]){ slot->gang.courier, 0 }, deadline_in(KILLING_MS));
	if (survivors > 0)
		log_warning("%zu process(es) of slot %d would not die", survivors,
			    slot_number(slot));
	relay_pump(&slot->relay);
	close_fdp(&slot->relay.from_fd);
	crew_close(&slot->crew);
}

void slot_leave(struct slot *slot)
{
	if (slot->report.state < MEMBER_SAVED) {
		slot->report.state = MEMBER_SAVED;
		slot->report.save = MAX(slot->course.save, SAVE_FAILED);
	}
	if (slot->gang.courier > 0)
		gang_leave(&slot->gang, &slot->report, deadline_in(PARTING_MS));
}
