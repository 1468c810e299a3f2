/* What PBS tells a job, through its variables, its node file and qstat. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "sys/array.h"

/* Find one of PBS's commands, which a task does not have on its PATH. Returns 0 or -ENOENT. */
int pbs_find_command(char path[static PATH_MAX], const char *name);

/*
 * The node file that PBS wrote for this job on this host. PBS_NODEFILE may name another, and the
 * tasks on the first host do not have that variable. Returns PATH.
 */
char *pbs_own_node_file(char path[static PATH_MAX]);

/*
 * Add the host of each line of a node file to HOSTS. Returns 0; -ENODATA if there is none; -EBADMSG
 * and the number of a line that is not one host name; -EFBIG; or -errno. Parsing changes TEXT.
 */
int pbs_nodes_parse(struct strings *hosts, char *text, size_t length, size_t *bad_line);
int pbs_nodes_load(struct strings *hosts, const char *path, size_t *bad_line);

/* The index of the first of HOSTS that is HOST, or their count. */
size_t pbs_nodes_find(const struct strings *hosts, const char *host);

/* Whether pbsdsh started this process or an ancestor of it, which is then not the job script. */
bool pbs_is_task(void);

/* The line of the node file, from 0, that pbsdsh started this task for; or NOT_GIVEN. */
int pbs_task_rank(const struct strings *hosts);

/* Each asks the server, and returns a number of seconds, -ENOENT if it is not set, or -EIO. */
int64_t pbs_ask_kill_delay_s(void);
int64_t pbs_ask_walltime_s(void);

/* Whether PID is PBS's daemon on this host. */
bool pbs_is_mom(pid_t pid);
