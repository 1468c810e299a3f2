#include "evict/gang/gang.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "evict/gang/courier.h"
#include "evict/gang/lockdir.h"
#include "sys/child.h"
#include "sys/log.h"
#include "sys/scope.h"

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

	pid_t courier = courier_start(config, theirs);
	if (courier < 0)
		return courier;
	*gang = (struct gang){ .courier = courier, .fd = take_fd(&ours) };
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
