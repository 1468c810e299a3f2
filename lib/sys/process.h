/* A process that still runs, although its main thread may have ended. */
#pragma once

#include "sys/array.h"
#include "sys/proc.h"

struct process {
	pid_t pid;
	int fd;			   /* its folder in /proc */
	int thread_fd;		   /* a live thread if the main one has ended, or -1 */
	struct proc_status status; /* that thread's, if there is one */
};

#define PROCESS_CLOSED(its_pid) ((struct process){ .pid = (its_pid), .fd = -1, .thread_fd = -1 })

/* PROCESS starts as PROCESS_CLOSED(). Returns 0, -ESRCH if it no longer runs, or -errno. */
int process_open(struct process *process);

void process_close(struct process *process);
#define auto_process __attribute__((cleanup(process_close)))

/* The folder in /proc that shows its cgroups, its memory and its descriptors. */
int process_live_fd(const struct process *process);

/* The first of DEVICES, paths without links, that any of its threads has open or mapped; or NULL.
 */
const char *process_find_device(const struct process *process, const struct strings *devices);
