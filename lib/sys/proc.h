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
	uint64_t pending; /* for the process as a whole */
};

struct proc_stat {
	pid_t group;
	pid_t session;
	bool kernel_thread;
	int64_t cpu_ms;	    /* its own, and that of the children it has reaped */
	int64_t started_ms; /* since boot, rounded down to a clock tick */
};

/* A list of pids, which starts zeroed. */
struct pids {
	pid_t *items;
	size_t count;
};

/* Returns 0 or -ENOMEM. */
int pids_add(struct pids *pids, pid_t pid);

void pids_free(struct pids *pids);
#define auto_pids __attribute__((cleanup(pids_free)))

/* Add the pid of every process to PIDS. Returns 0 or -errno. */
int proc_list(struct pids *pids);

/* The next pid in PROC, an open /proc. Returns 0 at the end, or -errno. */
pid_t proc_next(DIR *proc);

/* Open /proc/PID. Returns a descriptor that the caller owns, or -errno. */
int proc_open(pid_t pid);

/* proc_open(), and then proc_status_read(). */
int proc_open_status(pid_t pid, struct proc_status *status);

int proc_status_read(int proc_fd, struct proc_status *status);
int proc_stat_read(int proc_fd, struct proc_stat *stat);

/* The parsers behind those two. Each returns 0 or -EBADMSG. */
int proc_status_parse(const char *text, struct proc_status *status);
int proc_stat_parse(const char *text, struct proc_stat *stat);

/* Whether only its exit status is left. A zombie leader with other threads still runs. */
bool proc_is_dead(const struct proc_status *status);

/*
 * The first of the COUNT PATHS that the process has open, or NULL. With S_IWUSR as ACCESS it must
 * be open for writing. Only names are compared, since a stat() could hang on a dead mount.
 */
const char *proc_find_open_file(int proc_fd, char *const paths[], size_t count, mode_t access);

/* Whether any process has the real uid UID, or that cannot be told. It costs one system call. */
bool proc_user_has_any(uid_t uid);

/*
 * Signal the process behind PROC_FD, whose pid is PID. Before Linux 5.1 that is a last look and a
 * kill(), and the pid could be reused between the two.
 */
int proc_signal(int proc_fd, pid_t pid, int signal_number);

/* Now, on the clock of proc_stat.started_ms. */
int64_t proc_uptime_ms(void);
