#include "cleanup/background.h"

#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "sys/child.h"
#include "sys/log.h"
#include "sys/scope.h"
#include "sys/syscalls.h"

enum {
	LEAVE_PATIENCE_MS = 2000,
	LOWEST_CPU_PRIORITY = 19,
	IO_PRIORITY_OF_PROCESS = 1,
	/* The last of the best-effort class. The idle class could wait for ever on a busy node. */
	LOW_IO_PRIORITY = 2 << 13 | 7,
};

struct background {
	struct site *site;
	const char *name;
	void (*work)(struct site *site);
};

/* A move between cgroups waits for the kernel's RCU, so it is worth knowing that none is needed. */
static bool is_in_root_cgroups(void)
{
	char text[4096];
	if (file_read(AT_FDCWD, "/proc/self/cgroup", text, sizeof(text)) < 0)
		return false;

	for (const char *path = text; (path = strstr(path, ":/")); path++)
		if (path[2] != '\n')
			return false;
	return true;
}

static void enter_top_of(const char *hierarchy)
{
	auto_close int fd = open(hierarchy, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	/* In a container the top of cgroup v2 is no true root, and may hold no process. */
	if (fd >= 0 && file_write(fd, "cgroup.procs", "0") == -EBUSY) {
		(void)mkdirat(fd, "tidynode", 0755);
		(void)file_write(fd, "tidynode/cgroup.procs", "0");
	}
}

static int leave_cgroups(void *data)
{
	(void)data;
	FILE *mounts = is_in_root_cgroups() ? NULL : setmntent("/proc/self/mounts", "re");
	if (!mounts)
		return 0;

	for (const struct mntent *mount; (mount = getmntent(mounts));)
		if (strcmp(mount->mnt_type, "cgroup") == 0 ||
		    strcmp(mount->mnt_type, "cgroup2") == 0)
			enter_top_of(mount->mnt_dir);
	(void)endmntent(mounts);
	return 0;
}

static int run(void *data)
{
	const struct background *background = data;

	(void)prctl(PR_SET_NAME, background->name);
	(void)setpriority(PRIO_PROCESS, 0, LOWEST_CPU_PRIORITY);
	(void)syscall(SYS_ioprio_set, IO_PRIORITY_OF_PROCESS, 0, LOW_IO_PRIORITY);
	log_setup(background->name, LOG_TO_SYSLOG, LOG_LEVEL_INFO);
	background->work(background->site);
	return 0;
}

int background_start(const struct pass *pass, const char *name, void (*work)(struct site *site))
{
	return child_detach(leave_cgroups, run, &(struct background){ pass->site, name, work },
			    deadline_in(LEAVE_PATIENCE_MS));
}
