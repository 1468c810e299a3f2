#include "state/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "state/state.h"
#include "sys/scope.h"

#define LOCKS STATE_RUNTIME "/locks"

static void interrupt_wait(int signal_number)
{
	(void)signal_number;
}

static int await_lock(int fd, struct flock *range, struct deadline deadline)
{
	/* The timer repeats, in case it first fires before the wait has begun. */
	int left_ms = deadline_left_ms(deadline);
	struct itimerval timer = {
		.it_value = { .tv_sec = left_ms / 1000, .tv_usec = left_ms % 1000 * 1000 + 1 },
		.it_interval = { .tv_usec = 10000 },
	};
	struct sigaction interrupt = { .sa_handler = interrupt_wait };
	sigset_t alarm;

	(void)sigemptyset(&alarm);
	(void)sigaddset(&alarm, SIGALRM);
	if (sigaction(SIGALRM, &interrupt, NULL) < 0 ||
	    sigprocmask(SIG_UNBLOCK, &alarm, NULL) < 0 || setitimer(ITIMER_REAL, &timer, NULL) < 0)
		return -errno;

	int rc;
	do
		rc = fcntl(fd, F_SETLKW, range) < 0 ? -errno : 0;
	while (rc == -EINTR && !deadline_passed(deadline));
	(void)setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	return rc == -EINTR ? -ETIMEDOUT : rc;
}

/* POSIX record locks, because flock() and OFD locks would pass to forked workers. */
static int acquire(int fd, enum lock_mode mode, struct deadline deadline)
{
	struct flock range = { .l_type = mode == LOCK_SHARED ? F_RDLCK : F_WRLCK };

	if (fcntl(fd, F_SETLK, &range) == 0)
		return 0;
	if (errno != EAGAIN && errno != EACCES)
		return -errno;
	return deadline_passed(deadline) ? -ETIMEDOUT : await_lock(fd, &range, deadline);
}

int lock_take(const char *name, enum lock_mode mode, struct deadline deadline)
{
	auto_close int dir_fd = state_open(LOCKS, STATE_CREATE);
	if (dir_fd < 0)
		return dir_fd;

	for (;;) {
		auto_close int fd =
			openat(dir_fd, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
		if (fd < 0)
			return -errno;

		int rc = acquire(fd, mode, deadline);
		if (rc < 0)
			return rc;

		/* The last holder may have removed the file while we waited. */
		struct stat status;
		if (fstat(fd, &status) < 0)
			return -errno;
		if (status.st_nlink > 0)
			return take_fd(&fd);
	}
}

bool lock_is_held(const char *name)
{
	struct flock range = { .l_type = F_WRLCK };
	auto_close int dir_fd = state_open(LOCKS, STATE_EXISTING);
	auto_close int fd =
		dir_fd < 0 ? -1 : openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);

	return fd >= 0 && fcntl(fd, F_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

void lock_remove(const char *name)
{
	(void)state_remove(LOCKS, name);
}
