#include "health/stuck.h"

#include <errno.h>
#include <limits.h>

#include "drain/store.h"
#include "ledger/state.h"
#include "sys/proc.h"
#include "sys/scope.h"

#define FOLDER STATE_RUNTIME "/probes"
#define KIND "probe"

enum {
	VERSION = 1
};

/* When the live process PID began, which tells it from a later one with its pid. Or -errno. */
static int64_t started_ms(pid_t pid)
{
	struct proc_status status;
	struct proc_stat stat;

	auto_close int proc_fd = proc_open(pid);
	if (proc_fd < 0 || proc_status_read(proc_fd, &status) < 0 || proc_is_dead(&status) ||
	    proc_stat_read(proc_fd, &stat) < 0)
		return -ESRCH;
	return stat.started_ms;
}

int stuck_remember(const char *cause, pid_t pid)
{
	struct record record;

	record_start(&record, KIND, VERSION);
	record_put_number(&record, "pid", pid);
	record_put_number(&record, "started_ms", started_ms(pid));
	return state_store(FOLDER, STORE_FILE_NAME(cause), &record, FILE_CACHED);
}

pid_t stuck_find(const char *cause)
{
	const char *name = STORE_FILE_NAME(cause);
	struct record record;
	int64_t pid = 0;
	int64_t at_ms = 0;

	if (state_load(FOLDER, name, KIND, VERSION, &record) < 0)
		return 0;
	if (record_get_number(&record, "pid", 1, INT_MAX, &pid) == 0 &&
	    record_get_number(&record, "started_ms", 0, INT64_MAX, &at_ms) == 0 &&
	    started_ms((pid_t)pid) == at_ms)
		return (pid_t)pid;
	(void)state_remove(FOLDER, name);
	return 0;
}
