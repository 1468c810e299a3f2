#include "ledger/mark.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "ledger/state.h"
#include "sys/scope.h"

#define MARKS STATE_RUNTIME "/marks"

int mark_set(const char *name)
{
	auto_close int dir_fd = state_open(MARKS, STATE_CREATE);
	if (dir_fd < 0)
		return dir_fd;

	auto_close int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	return fd < 0 || futimens(fd, NULL) < 0 ? -errno : 0;
}

int mark_clear(const char *name)
{
	return state_remove(MARKS, name);
}

static bool look_up(const char *name, struct stat *status)
{
	auto_close int dir_fd = state_open(MARKS, STATE_EXISTING);

	return dir_fd >= 0 && fstatat(dir_fd, name, status, AT_SYMLINK_NOFOLLOW) == 0;
}

bool mark_is_set(const char *name)
{
	struct stat status;

	return look_up(name, &status);
}

bool mark_is_fresh(const char *name, int64_t duration_ms)
{
	struct stat status;
	struct timespec now;

	if (!look_up(name, &status) || clock_gettime(CLOCK_REALTIME, &now) < 0)
		return false;

	/* A time in the future means that the clock was set back. */
	int64_t age_ms = (int64_t)(now.tv_sec - status.st_mtim.tv_sec) * 1000 +
			 (now.tv_nsec - status.st_mtim.tv_nsec) / 1000000;
	return age_ms >= 0 && age_ms < duration_ms;
}
