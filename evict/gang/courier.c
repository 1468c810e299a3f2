#include "evict/gang/courier.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "evict/family.h"
#include "evict/gang/member.h"
#include "sys/child.h"
#include "sys/scope.h"

enum {
	COURIER_FD = STDERR_FILENO + 1
};

struct errand {
	const struct gang_config *config;
	int fd;
};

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

/* A heartbeat says that the member can act on an eviction, which a stopped one cannot. */
static bool member_is_stopped(void)
{
	struct proc_status status;
	auto_close int fd = proc_open(getppid());

	return fd >= 0 && proc_status_read(fd, &status) == 0 && status.state == 'T';
}

static int64_t take_step(struct member *member)
{
	int64_t now_ms = monotonic_ms();
	bool beat_due = now_ms >= member->beat_due_ms;
	bool was_waiting = member_is_waiting(member);

	if (member->view.token && (beat_due || member->report.leave_by_ms))
		measure_usage(&member->self);
	int64_t delay_ms = member_step(member, now_ms);
	if (beat_due || was_waiting || member_is_waiting(member))
		(void)send(COURIER_FD, &member->view, sizeof(member->view),
			   MSG_DONTWAIT | MSG_NOSIGNAL);
	return delay_ms;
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
	while (delay_ms != MEMBER_GONE && await_reports(&member, delay_ms))
		delay_ms = member_is_stopped() ? member.pace.poll_ms : take_step(&member);
	member_free(&member);
	return 0;
}

pid_t courier_start(const struct gang_config *config, int socket_fd)
{
	struct child child;
	int rc = child_start(&child, run_courier, &(struct errand){ config, socket_fd });

	close_fdp(&child.exit_fd);
	return rc < 0 ? rc : child.pid;
}
