#include "evict/parent.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "evict/proctree.h"
#include "sys/scope.h"
#include "sys/text.h"
#include "sys/units.h"

/*
 * Its value is JOB:PID:STARTED:SIGNAL:FOLDER. The start time tells the supervisor from a process
 * with the same pid on another host.
 */
static const char variable[] = "TIDYNODE_OUTER";

static int64_t started_ms_of(pid_t pid)
{
	struct proc_stat stat;

	return pid_read_stat(pid, &stat) ? stat.started_ms : -1;
}

static bool take_number(char **rest, int64_t min, int64_t max, int64_t *number)
{
	const char *text = strsep(rest, ":");

	return *rest && number_parse(text, min, max, number) == 0;
}

bool parent_supervisor_find(struct parent_supervisor *parent, const char *job)
{
	const char *value = getenv(variable);
	auto_free char *copy = value ? strdup(value) : NULL;
	char *rest = copy;
	int64_t pid;
	int64_t started_ms;
	int64_t number;

	/* A job that was submitted from inside another inherits its environment. */
	*parent = (struct parent_supervisor){ 0 };
	if (!rest || strcmp(strsep(&rest, ":"), job) != 0 ||
	    !take_number(&rest, 1, INT_MAX, &pid) ||
	    !take_number(&rest, -1, INT64_MAX, &started_ms) ||
	    !take_number(&rest, 1, NSIG - 1, &number))
		return false;

	parent->signal = (int)number;
	(void)text_copy(parent->folder, sizeof(parent->folder), rest);
	if (pid_is_ancestor((pid_t)pid) && started_ms_of((pid_t)pid) == started_ms)
		parent->pid = (pid_t)pid;
	return parent->pid != 0 || job[0];
}

int parent_supervisor_announce(const char *job, int signal_number, const char *folder)
{
	auto_free char *value = NULL;

	if (asprintf(&value, "%s:%d:%lld:%d:%s", job, getpid(), (long long)started_ms_of(getpid()),
		     signal_number, folder) < 0) {
		value = NULL;
		return -ENOMEM;
	}
	return setenv(variable, value, 1) < 0 ? -errno : 0;
}
