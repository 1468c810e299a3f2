#include "evict/proctree.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "sys/array.h"
#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"

enum {
	CHILDREN_MAX_BYTES = 4 << 20,
	STAT_MAX_BYTES = 2048,
	WORDS_MAX_BYTES = 16 << 20,
	FORKED_WITHOUT_EXEC = 0x40, /* the kernel's PF_FORKNOEXEC */
};

/* Field numbers of /proc/PID/stat. */
enum {
	STAT_NAME = 2,
	STAT_FLAGS = 9,
	STAT_USER_TIME = 14,
	STAT_SYSTEM_TIME = 15,
	STAT_EXIT_STATUS = 52,
};

bool pid_read_status(pid_t pid, struct proc_status *status)
{
	auto_close int fd = proc_open_status(pid, status);

	return fd >= 0;
}

bool pid_read_stat(pid_t pid, struct proc_stat *stat)
{
	auto_close int fd = proc_open(pid);

	return fd >= 0 && proc_stat_read(fd, stat) == 0;
}

/* FIELD is numbered as in proc(5). Returns -1 if it cannot be read. */
static int64_t stat_field(pid_t pid, int field)
{
	char text[STAT_MAX_BYTES];

	if (file_read(AT_FDCWD, TEXT("/proc/%d/stat", pid), text, sizeof(text)) < 0)
		return -1;

	const char *at = strrchr(text, ')');
	for (int passed = STAT_NAME; at && passed < field; passed++)
		at = strchr(at + 1, ' ');
	return at ? strtoll(at, NULL, 10) : -1;
}

bool pid_read_exit_status(pid_t zombie, int *wait_status)
{
	int64_t status = stat_field(zombie, STAT_EXIT_STATUS);

	if (status >= 0)
		*wait_status = (int)status;
	return status >= 0;
}

bool pid_has_not_executed(pid_t pid)
{
	return MAX(stat_field(pid, STAT_FLAGS), 0) & FORKED_WITHOUT_EXEC;
}

int64_t pid_own_cpu_ms(pid_t pid)
{
	int64_t ticks = stat_field(pid, STAT_USER_TIME) + stat_field(pid, STAT_SYSTEM_TIME);

	return MAX(ticks, 0) * 1000 / sysconf(_SC_CLK_TCK);
}

void pid_read_words(pid_t pid, const char *file, struct strings *words)
{
	auto_free char *text = NULL;
	ssize_t length =
		file_load(AT_FDCWD, TEXT("/proc/%d/%s", pid, file), WORDS_MAX_BYTES, &text);

	for (ssize_t at = 0; at < length; at += (ssize_t)strlen(text + at) + 1)
		if (strings_add(words, text + at) < 0)
			return;
}

bool pid_is_ancestor(pid_t pid)
{
	struct proc_status status = { .parent = getppid() };

	while (status.parent > 0 && status.parent != pid)
		if (!pid_read_status(status.parent, &status))
			return false;
	return status.parent == pid;
}

void proctree_free(struct proctree *tree)
{
	free(tree->nodes);
	*tree = (struct proctree){ 0 };
}

static bool is_among(pid_t pid, const pid_t *list)
{
	while (*list && *list != pid)
		list++;
	return *list != 0;
}

/* A process that has gone meanwhile is passed over. */
static int add_process(struct proctree *tree, pid_t pid, int parent)
{
	struct proc_status status;
	if (!pid_read_status(pid, &status))
		return 0;

	struct proctree_node *node = array_push(tree->nodes, tree->count);
	if (!node)
		return -ENOMEM;
	*node = (struct proctree_node){ status, parent };
	return 0;
}

static int add_listed(struct proctree *tree, const char *list, int parent, const pid_t *spared)
{
	char *end;

	for (long pid; (pid = strtol(list, &end, 10)) > 0; list = end)
		if (!is_among((pid_t)pid, spared) && add_process(tree, (pid_t)pid, parent) < 0)
			return -ENOMEM;
	return 0;
}

/* Each thread has children of its own. */
static int add_children(struct proctree *tree, pid_t pid, int parent, const pid_t *spared)
{
	const char *thread = NULL;
	int rc = 0;

	auto_closedir DIR *threads = folder_open(AT_FDCWD, TEXT("/proc/%d/task", pid));
	while (rc == 0 && threads && folder_next(threads, &thread) > 0) {
		auto_free char *list = NULL;

		if (file_load(dirfd(threads), TEXT("%s/children", thread), CHILDREN_MAX_BYTES,
			      &list) >= 0)
			rc = add_listed(tree, list, parent, spared);
	}
	return rc;
}

int proctree_read(struct proctree *tree, pid_t root, const pid_t *spared)
{
	if (access("/proc/thread-self/children", F_OK) < 0)
		return proctree_search(tree, root, spared);

	proctree_free(tree);
	int rc = add_children(tree, root, -1, spared);
	for (size_t i = 0; rc == 0 && i < tree->count; i++)
		rc = add_children(tree, tree->nodes[i].status.pid, (int)i, spared);
	return rc;
}

static int add_children_from(struct proctree *tree, const struct proctree *all, pid_t pid,
			     int parent)
{
	for (size_t i = 0; i < all->count; i++) {
		if (all->nodes[i].status.parent != pid)
			continue;
		struct proctree_node *node = array_push(tree->nodes, tree->count);
		if (!node)
			return -ENOMEM;
		*node = (struct proctree_node){ all->nodes[i].status, parent };
	}
	return 0;
}

int proctree_search(struct proctree *tree, pid_t root, const pid_t *spared)
{
	auto_proctree struct proctree all = { 0 };
	auto_pids struct pids pids = { 0 };
	int rc = proc_list(&pids);

	for (size_t i = 0; rc == 0 && i < pids.count; i++)
		if (!is_among(pids.items[i], spared) && pids.items[i] != root)
			rc = add_process(&all, pids.items[i], -1);

	proctree_free(tree);
	if (rc == 0)
		rc = add_children_from(tree, &all, root, -1);
	for (size_t i = 0; rc == 0 && i < tree->count; i++)
		rc = add_children_from(tree, &all, tree->nodes[i].status.pid, (int)i);
	return rc;
}

int proctree_adopt_orphans(void)
{
	return prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ? -errno : 0;
}

/*
 * Only children are killed, because nobody else can reap them, so their pids cannot have been
 * reused. Their own children become ours by the next round. It also means that no script sees its
 * child die and goes on to its next line.
 */
void proctree_spare_children(pid_t spared[static SPARED_MAX])
{
	auto_proctree struct proctree tree = { 0 };
	siginfo_t info;
	size_t count = 0;

	while (spared[count] != 0)
		count++;
	if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0)
		(void)proctree_read(&tree, getpid(), spared);
	for (size_t i = 0; i < tree.count && count < SPARED_MAX - 1; i++)
		if (tree.nodes[i].parent < 0)
			spared[count++] = tree.nodes[i].status.pid;
}

size_t proctree_kill(const pid_t *spared, struct deadline deadline)
{
	auto_proctree struct proctree tree = { 0 };
	int64_t pause_us = 0;

	while (proctree_read(&tree, getpid(), spared) == 0 && tree.count > 0) {
		bool reaped = false;
		for (size_t i = 0; i < tree.count; i++) {
			const struct proctree_node *node = &tree.nodes[i];
			if (node->parent == -1 && kill(node->status.pid, SIGKILL) == 0)
				reaped |= waitpid(node->status.pid, NULL, WNOHANG) > 0;
		}
		if (reaped)
			pause_us = 0;
		if (!deadline_pause(deadline, &pause_us))
			break;
	}
	return tree.count;
}
