#include "evict/pbs_job.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "evict/eviction.h"
#include "evict/proctree.h"
#include "sys/child.h"
#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"
#include "sys/units.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define HOST_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

enum {
	SETTINGS_MAX_BYTES = 1 << 16,
	NODE_FILE_MAX_BYTES = 64 << 20,
	QSTAT_OUTPUT_BYTES = 1 << 20,
	QSTAT_TIMEOUT_MS = 15000,
};

/* The value of KEY in pbs.conf, which a variable overrides. Returns VALUE, or NULL. */
static char *read_setting(char value[static PATH_MAX], const char *key)
{
	auto_free char *text = NULL;
	const char *found = getenv(key);

	if (!found)
		(void)file_load(AT_FDCWD, getenv("PBS_CONF_FILE") ?: "/etc/pbs.conf",
				SETTINGS_MAX_BYTES, &text);
	for (char *rest = text; rest;)
		found = text_after(text_trim(strsep(&rest, "\n")), TEXT("%s=", key)) ?: found;
	return found && text_copy(value, PATH_MAX, found) == 0 ? value : NULL;
}

int pbs_find_command(char path[static PATH_MAX], const char *name)
{
	char folder[PATH_MAX];

	if (read_setting(folder, "PBS_EXEC") && text_append(folder, sizeof(folder), "/bin") == 0 &&
	    file_search_path(path, folder, name) == 0)
		return 0;
	return file_search_path(path, getenv("PATH"), name);
}

char *pbs_own_node_file(char path[static PATH_MAX])
{
	if (read_setting(path, "PBS_MOM_HOME") || read_setting(path, "PBS_HOME"))
		(void)text_append(path, PATH_MAX, "/aux/%s", getenv("PBS_JOBID") ?: "");
	else
		(void)text_copy(path, PATH_MAX, getenv("PBS_NODEFILE") ?: "");
	return path;
}

int pbs_nodes_parse(struct strings *hosts, char *text, size_t length, size_t *bad_line)
{
	char *end = text + length;
	char *line = text + (text_after(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);

	for (*bad_line = 1; line < end; ++*bad_line) {
		char *line_end = line + strcspn(line, "\r\n");
		char *next = line_end + (text_after(line_end, "\r\n") ? 2 : 1);

		if (*line_end == '\0' && line_end != end)
			return -EBADMSG;
		line[strcspn(line, "#\r\n")] = '\0';

		const char *host = text_trim(line);
		if (host[strspn(host, HOST_LETTERS)] != '\0')
			return -EBADMSG;
		if (host[0] && hosts->count == GANG_SIZE_MAX)
			return -EFBIG;
		if (host[0] && strings_add(hosts, host) < 0)
			return -ENOMEM;
		line = next;
	}
	return hosts->count > 0 ? 0 : -ENODATA;
}

int pbs_nodes_load(struct strings *hosts, const char *path, size_t *bad_line)
{
	auto_free char *text = NULL;
	ssize_t length = file_load(AT_FDCWD, path, NODE_FILE_MAX_BYTES, &text);

	return length < 0 ? (int)length : pbs_nodes_parse(hosts, text, (size_t)length, bad_line);
}

size_t pbs_nodes_find(const struct strings *hosts, const char *host)
{
	size_t line = 0;

	while (line < hosts->count && strcasecmp(hosts->items[line], host) != 0)
		line++;
	return line;
}

/* PBS_NODENUM counts the job's hosts, each once. */
static const char *find_this_host(const struct strings *hosts)
{
	int64_t left;

	if (number_parse(getenv("PBS_NODENUM") ?: "", 0, INT_MAX, &left) < 0)
		return NULL;
	for (size_t line = 0; line < hosts->count; line++) {
		const char *host = hosts->items[line];
		bool repeated = line > 0 && strcasecmp(host, hosts->items[line - 1]) == 0;

		if (!repeated && pbs_nodes_find(hosts, host) == line && left-- == 0)
			return host;
	}
	return NULL;
}

/*
 * PBS_TASKNUM is hexadecimal. Its low bits count the job's tasks on this host, from 1, and the
 * first task of the first host is the job script.
 */
static uint32_t task_number(void)
{
	return (uint32_t)strtoul(getenv("PBS_TASKNUM") ?: "1", NULL, 16);
}

bool pbs_is_task(void)
{
	return task_number() != 1;
}

/*
 * PBS does not say which of its host's lines a task is for. But one pbsdsh starts as many tasks in
 * a row as there are such lines, so their numbers leave different remainders.
 */
int pbs_task_rank(const struct strings *hosts)
{
	const char *host = find_this_host(hosts);
	uint32_t counter_mask = UINT32_MAX;
	size_t lines_here = 0;

	for (size_t line = 0; host && line < hosts->count; line++)
		lines_here += strcasecmp(hosts->items[line], host) == 0;
	if (lines_here == 0)
		return NOT_GIVEN;
	for (size_t rest = hosts->count; rest > 0; rest >>= 1)
		counter_mask >>= 1;

	size_t earlier = (task_number() & counter_mask) - 1 - (host == hosts->items[0]);
	size_t line = 0;
	for (size_t skipped = 0;; line++)
		if (strcasecmp(hosts->items[line], host) == 0 && skipped++ == earlier % lines_here)
			return (int)line;
}

static int64_t ask_seconds(char *option, const char *variable, const char *attribute)
{
	char qstat[PATH_MAX];
	char *argv[] = { qstat, option, getenv(variable), NULL };
	auto_free char *output = malloc(QSTAT_OUTPUT_BYTES);
	const char *key = TEXT("\n    %s = ", attribute);
	int64_t duration_ms;

	if (!output || !argv[2] || pbs_find_command(qstat, "qstat") < 0 ||
	    child_run_program(argv, environ, deadline_in(QSTAT_TIMEOUT_MS), output,
			      QSTAT_OUTPUT_BYTES) != 0)
		return -EIO;

	char *value = strstr(output, key);
	if (!value)
		return -ENOENT;
	value += strlen(key);
	return duration_parse(strsep(&value, "\n"), &duration_ms) < 0 ? -EIO : duration_ms / 1000;
}

int64_t pbs_ask_kill_delay_s(void)
{
	return ask_seconds("-Qf", "PBS_QUEUE", "kill_delay");
}

int64_t pbs_ask_walltime_s(void)
{
	return ask_seconds("-f", "PBS_JOBID", "Resource_List.walltime");
}

bool pbs_is_mom(pid_t pid)
{
	struct proc_status status;

	if (pid_read_status(pid, &status))
		return strcmp(status.name, "pbs_mom") == 0;
	/* With hidepid, all that can be told is that the process is another user's. */
	return pid > 0 && kill(pid, 0) < 0 && errno == EPERM;
}
