#include "evict/gang/gang.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "evict/family.h"
#include "evict/gang/member.h"
#include "sys/child.h"
#include "sys/log.h"
#include "sys/scope.h"

enum {
	COURIER_FD = STDERR_FILENO + 1
};

struct errand {
	const struct gang_config *config;
	int fd;
};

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

static int64_t cpu_ms_of(pid_t pid)
{
	struct proc_stat stat;
	auto_close int fd = proc_open(pid);

	return fd >= 0 && proc_stat_read(fd, &stat) == 0 ? stat.cpu_ms : 0;
}

static void measure_usage(struct lockfile *self)
{
	auto_family struct family family = { 0 };
	int64_t cpu_ms = cpu_ms_of(getppid());
	int64_t peak_kib = 0;

	(void)family_read(&family, getppid(), (pid_t[]){ getpid(), 0 });
	for (size_t i = 0; i < family.count; i++) {
		cpu_ms += cpu_ms_of(family.members[i].status.pid);
		peak_kib += (int64_t)family.members[i].status.peak_kib;
	}
	self->cpu_ms = MAX(self->cpu_ms, cpu_ms);
	self->peak_kib = MAX(self->peak_kib, peak_kib);
}

/* Returns false once the member has gone. */
static bool await_reports(struct member *member, int64_t delay_ms)
{
	struct pollfd socket = { .fd = COURIER_FD, .events = POLLIN };
	struct gang_report report;
	ssize_t got;

	(void)poll(&socket, 1, (int)delay_ms);
	while ((got = recv(COURIER_FD, &report, sizeof(report), MSG_DONTWAIT)) == sizeof(report))
		member_report(member, &report, monotonic_ms());
	return got < 0 && errno == EAGAIN;
}

static int run_courier(void *data)
{
	const struct errand *errand = data;
	struct member member;
	sigset_t all;
	int64_t delay_ms = 0;

	/* Some schedulers signal every process of a job. */
	(void)sigfillset(&all);
	(void)sigprocmask(SIG_SETMASK, &all, NULL);
	if (dup2(errand->fd, COURIER_FD) < 0)
		return -errno;
	descriptors_close_from(COURIER_FD + 1);

	member_init(&member, errand->config, monotonic_ms());
	while (delay_ms != MEMBER_GONE && await_reports(&member, delay_ms)) {
		int64_t now_ms = monotonic_ms();
		bool beat_due = now_ms >= member.beat_due_ms;
		bool was_waiting = member_is_waiting(&member);

		if (member.view.token && (beat_due || member.report.leave_by_ms))
			measure_usage(&member.self);
		delay_ms = member_step(&member, now_ms);
		if (beat_due || was_waiting || member_is_waiting(&member))
			(void)send(COURIER_FD, &member.view, sizeof(member.view),
				   MSG_DONTWAIT | MSG_NOSIGNAL);
	}
	member_free(&member);
	return 0;
}

int gang_join(struct gang *gang, const struct gang_config *config)
{
	struct child child;
	int ends[2];

	*gang = (struct gang){ .fd = -1, .view.alone = true };
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;
	auto_close int ours = ends[0];
	auto_close int theirs = ends[1];

	int rc = child_start(&child, run_courier, &(struct errand){ config, theirs });
	if (rc < 0)
		return rc;
	close_fdp(&child.exit_fd);
	*gang = (struct gang){ .courier = child.pid, .fd = take_fd(&ours) };
	return 0;
}

void gang_report(struct gang *gang, const struct gang_report *report)
{
	if (gang->fd >= 0)
		(void)send(gang->fd, report, sizeof(*report), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void take_view(struct gang *gang, const struct gang_view *view)
{
	if (strcmp(view->trouble, gang->view.trouble) != 0)
		log_warning("%s%s", view->trouble,
			    view->alone ? "; going on without the gang" : "");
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
			take_view(gang, &view);
		} else {
			close_fdp(&gang->fd);
			gang->view.alone = true;
		}
	}
	return received;
}

void gang_leave(struct gang *gang, const struct gang_report *report, struct deadline deadline)
{
	struct child courier = { .pid = gang->fd >= 0 ? gang->courier : 0, .exit_fd = -1 };
	struct gang_report last = *report;
	bool was_alone = gang->view.alone;

	last.leave_by_ms = deadline.at_ms;
	gang_report(gang, &last);
	while (gang->fd >= 0 && !deadline_passed(deadline)) {
		(void)poll(&(struct pollfd){ .fd = gang->fd, .events = POLLIN }, 1,
			   deadline_left_ms(deadline));
		(void)gang_receive(gang);
	}
	(void)child_kill(&courier);
	close_fdp(&gang->fd);
	gang->view.alone = was_alone;
}
