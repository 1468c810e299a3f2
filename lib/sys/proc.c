#include "sys/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

#include "sys/file.h"
#include "sys/scope.h"
#include "sys/syscalls.h"
#include "sys/text.h"
#include "sys/units.h"

/* The status file lists the process's groups, of which there may be 65,536. */
enum {
	STATUS_MAX_BYTES = 1 << 20,
	STAT_MAX_BYTES = 2048,
	KERNEL_THREAD_FLAG = 0x200000
};

/* Field numbers of /proc/PID/stat, as in proc(5). */
enum {
	STAT_PARENT = 4,
	STAT_GROUP = 5,
	STAT_SESSION = 6,
	STAT_FLAGS = 9,
	STAT_FIRST_CPU_TIME = 14,
	STAT_LAST_CPU_TIME = 17,
	STAT_STARTED = 22,
};

static int gone_or(int error)
{
	return error == -ENOENT ? -ESRCH : error;
}

pid_t proc_next(DIR *proc)
{
	const char *name = NULL;
	int64_t pid;
	int rc;

	while ((rc = folder_next(proc, &name)) > 0)
		if (number_parse(name, 1, INT_MAX, &pid) == 0)
			return (pid_t)pid;
	return rc;
}

int pids_add(struct pids *pids, pid_t pid)
{
	pid_t *slot = array_push(pids->items, pids->count);

	if (slot)
		*slot = pid;
	return slot ? 0 : -ENOMEM;
}

void pids_free(struct pids *pids)
{
	free(take_pointer(pids->items));
	pids->count = 0;
}

int proc_list(struct pids *pids)
{
	auto_closedir DIR *proc = folder_open(AT_FDCWD, "/proc");
	if (!proc)
		return -errno;

	pid_t pid;
	while ((pid = proc_next(proc)) > 0)
		if (pids_add(pids, pid) < 0)
			return -ENOMEM;
	return pid;
}

int proc_open(pid_t pid)
{
	char path[32];

	(void)text_format(path, sizeof(path), "/proc/%d", pid);
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? gone_or(-errno) : fd;
}

/* The kernel writes a newline in the name as \n and a backslash as \\. */
static void parse_name(const char *text, char name[static PROC_NAME_MAX])
{
	size_t length = 0;

	for (; *text && *text != '\n' && length < PROC_NAME_MAX - 1; text++) {
		if (text[0] == '\\' && (text[1] == 'n' || text[1] == '\\'))
			name[length++] = *++text == 'n' ? '\n' : '\\';
		else
			name[length++] = *text;
	}
	name[length] = '\0';
}

static uint64_t status_number(const char *text, const char *label, int base)
{
	const char *line = strstr(text, label);

	return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

int proc_status_parse(const char *text, struct proc_status *status)
{
	static const char state_label[] = "\nState:\t";
	const char *name = text_after(text, "Name:\t");
	const char *state = strstr(text, state_label);
	if (!name || !state || !strstr(state, "\nUid:\t"))
		return -EBADMSG;

	*status = (struct proc_status){
		.state = state[strlen(state_label)],
		.pid = (pid_t)status_number(state, "\nPid:", 10),
		.parent = (pid_t)status_number(state, "\nPPid:", 10),
		.uid = (uid_t)status_number(state, "\nUid:", 10),
		.threads = (unsigned int)status_number(state, "\nThreads:", 10),
		.peak_kib = status_number(state, "\nVmHWM:", 10),
		.blocked = status_number(state, "\nSigBlk:", 16),
		.ignored = status_number(state, "\nSigIgn:", 16),
		.caught = status_number(state, "\nSigCgt:", 16),
		.pending = status_number(state, "\nShdPnd:", 16),
	};
	parse_name(name, status->name);
	return 0;
}

int proc_status_read(int proc_fd, struct proc_status *status)
{
	auto_free char *text = NULL;
	ssize_t length = file_load(proc_fd, "status", STATUS_MAX_BYTES, &text);

	return length < 0 ? gone_or((int)length) : proc_status_parse(text, status);
}

int proc_open_status(pid_t pid, struct proc_status *status)
{
	auto_close int fd = proc_open(pid);
	int rc = fd < 0 ? fd : proc_status_read(fd, status);

	return rc < 0 ? rc : take_fd(&fd);
}

static int64_t ticks_to_ms(uint64_t ticks)
{
	return (int64_t)(ticks * 1000 / (uint64_t)sysconf(_SC_CLK_TCK));
}

int proc_stat_parse(const char *text, struct proc_stat *stat)
{
	/* The name before it may hold anything, spaces and brackets too. */
	const char *at = strrchr(text, ')');
	if (!at || strnlen(at, 3) < 3)
		return -EBADMSG;
	at += strlen(") S");

	uint64_t fields[STAT_STARTED + 1];
	uint64_t cpu_ticks = 0;
	for (int field = STAT_PARENT; field <= STAT_STARTED; field++) {
		char *end;
		fields[field] = strtoull(at, &end, 10);
		if (end == at)
			return -EBADMSG;
		if (field >= STAT_FIRST_CPU_TIME && field <= STAT_LAST_CPU_TIME)
			cpu_ticks += fields[field];
		at = end;
	}
	*stat = (struct proc_stat){
		.group = (pid_t)fields[STAT_GROUP],
		.session = (pid_t)fields[STAT_SESSION],
		.kernel_thread = fields[STAT_FLAGS] & KERNEL_THREAD_FLAG,
		.cpu_ms = ticks_to_ms(cpu_ticks),
		.started_ms = ticks_to_ms(fields[STAT_STARTED]),
	};
	return 0;
}

int proc_stat_read(int proc_fd, struct proc_stat *stat)
{
	char text[STAT_MAX_BYTES];
	ssize_t length = file_read(proc_fd, "stat", text, sizeof(text));

	return length < 0 ? gone_or((int)length) : proc_stat_parse(text, stat);
}

bool proc_is_dead(const struct proc_status *status)
{
	return (status->state == 'Z' || status->state == 'X') && status->threads <= 1;
}

/* The mode of a link in /proc/PID/fd tells how the file was opened. */
static bool is_open_for(DIR *fds, const char *name, mode_t access)
{
	struct stat link;

	return !access || (fstatat(dirfd(fds), name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
			   (link.st_mode & access));
}

const char *proc_find_open_file(int proc_fd, char *const paths[], size_t count, mode_t access)
{
	auto_closedir DIR *fds = folder_open(proc_fd, "fd");
	char target[PATH_MAX];
	const char *name = NULL;

	while (fds && folder_next(fds, &name) > 0) {
		ssize_t length = readlinkat(dirfd(fds), name, target, sizeof(target) - 1);

		target[length < 0 ? 0 : length] = '\0';
		for (size_t i = 0; i < count; i++)
			if (strcmp(target, paths[i]) == 0 && is_open_for(fds, name, access))
				return paths[i];
	}
	return NULL;
}

bool proc_user_has_any(uid_t uid)
{
	errno = 0;
	(void)getpriority(PRIO_USER, uid);
	return errno != ESRCH;
}

int proc_signal(int proc_fd, pid_t pid, int signal_number)
{
	if (syscall(SYS_pidfd_send_signal, proc_fd, signal_number, NULL, 0) == 0)
		return 0;
	if (errno != ENOSYS && errno != EPERM)
		return -errno;

	if (pid <= 0)
		return -EINVAL;
	if (faccessat(proc_fd, "stat", F_OK, 0) < 0 || kill(pid, signal_number) < 0)
		return gone_or(-errno);
	return 0;
}

int64_t proc_uptime_ms(void)
{
	struct timespec now;

	(void)clock_gettime(CLOCK_BOOTTIME, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
