/*
 * Processes, through /proc. An open /proc/PID folder names one process for good: once that is
 * reaped, every call here gives -ESRCH, whoever has the pid by then.
 */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
	PROC_NAME_MAX = 64
};

struct proc_status {
	char name[PROC_NAME_MAX]; /* as the process chose it: escape before showing */
	char state;
	pid_t pid;
	pid_t parent;
	uid_t uid; /* the real one */
	unsigned int threads;
	uint64_t peak_kib;
	uint64_t blocked; /* signal N is bit N - 1 */
	uint64_t ignored;
	uint64_t caught;
};

struct proc_stat {
	pid_t group;
	pid_t session;
	bool kernel_thread;
	int64_t cpu_ms;	    /* its own, and that of the children it has reaped */
	int64_t started_ms; /* since boot, rounded down to a clock tick */
};

/* The next pid in PROC, an open /proc. Returns 0 at the end, or -errno. */
pid_t proc_next(DIR *proc);

/* Open /proc/PID. Returns a descriptor that the caller owns, or -errno. */
int proc_open(pid_t pid);

int proc_status_read(int proc_fd, struct proc_status *status);
int proc_stat_read(int proc_fd, struct proc_stat *stat);

/* The parsers behind those two. Each returns 0 or -EBADMSG. */
int proc_status_parse(const char *text, struct proc_status *status);
int proc_stat_parse(const char *text, struct proc_stat *stat);

/* Whether only its exit status is left. A zombie leader with other threads still runs. */
bool proc_is_dead(const struct proc_status *status);

/*
 * Signal the process behind PROC_FD, whose pid is PID. Before Linux 5.1 that is a last look and a
 * kill(), and the pid could be reused between the two.
 */
int proc_signal(int proc_fd, pid_t pid, int signal_number);

/* Now, on the clock of proc_stat.started_ms. */
int64_t proc_uptime_ms(void);
