#include "evict/gang/gang.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "evict/gang/lockdir.h"
#include "evict/gang/member.h"
#include "evict/proctree.h"
#include "sys/child.h"
#include "sys/log.h"
#include "sys/scope.h"

enum {
	HELPER_FD = STDERR_FILENO + 1
};

static int64_t cpu_ms_of(pid_t pid)
{
	struct proc_stat stat;

	return pid_read_stat(pid, &stat) ? stat.cpu_ms : 0;
}

static void measure_usage(struct lockfile *self)
{
	auto_proctree struct proctree tree = { 0 };
	int64_t cpu_ms = cpu_ms_of(getppid());
	int64_t peak_kib = 0;

	(void)proctree_read(&tree, getppid(), (pid_t[]){ getpid(), 0 });
	for (size_t i = 0; i < tree.count; i++) {
		cpu_ms += cpu_ms_of(tree.nodes[i].status.pid);
		peak_kib += (int64_t)tree.nodes[i].status.peak_kib;
	}
	self->cpu_ms = MAX(self->cpu_ms, cpu_ms);
	self->peak_kib = MAX(self->peak_kib, peak_kib);
}

/* Wait up to DELAY_MS for reports. Returns false once the supervisor has gone. */
static bool await_reports(struct member *member, int64_t delay_ms)
{
	struct pollfd socket = { .fd = HELPER_FD, .events = POLLIN };
	struct gang_report report;
	ssize_t got;

	(void)poll(&socket, 1, (int)delay_ms);
	while ((got = recv(HELPER_FD, &report, sizeof(report), MSG_DONTWAIT)) == sizeof(report))
		member_report(member, &report, monotonic_ms());
	return got < 0 && errno == EAGAIN;
}

/* A heartbeat promises that the supervisor can act on an eviction, which a stopped one cannot. */
static bool supervisor_is_stopped(void)
{
	struct proc_status status;

	return pid_read_status(getppid(), &status) && status.state == 'T';
}

static int64_t step_and_send_view(struct member *member)
{
	int64_t now_ms = monotonic_ms();
	bool beat_due = now_ms >= member->beat_due_ms;
	bool was_waiting = member_is_waiting(member);

	if (beat_due || member->unpublished || member->report.leave_by_ms)
		measure_usage(&member->self);
	int64_t delay_ms = member_step(member, now_ms);
	if (beat_due || was_waiting || member_is_waiting(member))
		(void)send(HELPER_FD, &member->view, sizeof(member->view),
			   MSG_DONTWAIT | MSG_NOSIGNAL);
	return delay_ms;
}

/* Receive reports and send views over SOCKET_FD, until the member has left or the socket closes. */
static int run_io_helper(const struct gang_config *config, int socket_fd)
{
	struct member member;
	sigset_t all;
	int64_t delay_ms = 0;

	/* Some schedulers signal every process of a job. */
	(void)sigfillset(&all);
	(void)sigprocmask(SIG_SETMASK, &all, NULL);
	if (dup2(socket_fd, HELPER_FD) < 0)
		return -errno;
	descriptors_close_from(HELPER_FD + 1);

	member_init(&member, config, monotonic_ms());
	while (delay_ms != MEMBER_GONE && await_reports(&member, delay_ms))
		delay_ms = supervisor_is_stopped() ? member.intervals.poll_ms
						   : step_and_send_view(&member);
	member_free(&member);
	return 0;
}

int gang_configure(struct gang_config *config, const struct evict_options *options,
		   const struct scheduler *scheduler)
{
	*config = (struct gang_config){
		.rank = MAX(scheduler->rank, 0),
		.size = MAX(scheduler->size, 1),
		.attempt = scheduler->restarts,
		.heartbeat_timeout_ms = options->heartbeat_timeout_ms,
		.start_timeout_ms = options->start_timeout_ms,
	};
	(void)text_copy(config->job, sizeof(config->job), scheduler->job);

	/* The path is handed to the command, which may change its working folder. */
	const char *dir = options->lock_dir ? options->lock_dir : ".";
	auto_free char *here = dir[0] == '/' ? NULL : getcwd(NULL, 0);
	return text_format(config->folder, sizeof(config->folder),
			   "%s%s%s/" LOCKDIR_PREFIX "%s%s%s", here ? here : "", here ? "/" : "",
			   dir, scheduler->job, scheduler->step[0] ? "." : "", scheduler->step);
}

int gang_join(struct gang *gang, const struct gang_config *config)
{
	int ends[2];

	*gang = (struct gang){ .fd = -1, .view.alone = true };
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;
	auto_close int ours = ends[0];
	auto_close int theirs = ends[1];

	struct child helper;
	pid_t pid = child_fork(&helper);
	if (pid == 0)
		child_exit(run_io_helper(config, theirs));
	if (pid < 0)
		return pid;
	close_fdp(&helper.exit_fd);
	*gang = (struct gang){ .io_helper = pid, .fd = take_fd(&ours) };
	return 0;
}

static void send_report(struct gang *gang, const struct gang_report *report)
{
	gang->reported = *report;
	if (gang->fd >= 0)
		(void)send(gang->fd, report, sizeof(*report), MSG_DONTWAIT | MSG_NOSIGNAL);
}

void gang_report(struct gang *gang, struct gang_report report)
{
	if (report.state != gang->reported.state ||
	    report.eviction.reason != gang->reported.eviction.reason)
		send_report(gang, &report);
}

static void store_view(struct gang *gang, const struct gang_view *view)
{
	if (strcmp(view->error, gang->view.error) != 0)
		log_warning("%s%s", view->error, view->alone ? "; going on without the gang" : "");
	gang->view = *view;
}

bool gang_receive(struct gang *gang)
{
	struct gang_view view;
	bool received = false;

	while (gang->fd >= 0) {
		ssize_t got = recv(gang->fd, &view, sizeof(view), MSG_DONTWAIT);
		if (got < 0 && errno == EAGAIN)
			break;
		received = true;
		if (got == sizeof(view)) {
			store_view(gang, &view);
		} else {
			close_fdp(&gang->fd);
			gang->view.alone = true;
		}
	}
	return received;
}

void gang_leave(struct gang *gang, struct gang_report report, struct deadline deadline)
{
	struct child io_helper = { .pid = gang->fd >= 0 ? gang->io_helper : 0, .exit_fd = -1 };
	bool was_alone = gang->view.alone;

	report.leave_by_ms = deadline.at_ms;
	send_report(gang, &report);
	while (gang->fd >= 0 && !deadline_passed(deadline)) {
		(void)poll(&(struct pollfd){ .fd = gang->fd, .events = POLLIN }, 1,
			   deadline_left_ms(deadline));
		(void)gang_receive(gang);
	}
	(void)child_kill(&io_helper);
	close_fdp(&gang->fd);
	gang->view.alone = was_alone;
}
