#include "slurm/node.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "slurm/conf.h"
#include "slurm/libslurm.h"
#include "state/state.h"
#include "sys/child.h"
#include "sys/text.h"

enum {
	VERSION = 1
};

/* Shared with the child that asks libslurm. */
struct hostlist_search {
	const char *hostlist;
	const char *name;
	bool found;
};

static const char *host_name(char buffer[static HOST_NAME_MAX + 1])
{
	if (gethostname(buffer, HOST_NAME_MAX + 1) < 0)
		buffer[0] = '\0';
	return buffer;
}

/* Another host's record is ignored: it came with a cloned disk, and names the wrong node. */
static struct node load_remembered(void)
{
	char host[HOST_NAME_MAX + 1];
	struct node node = { 0 };
	struct record record;

	if (state_load(STATE_LASTING, "node", "node", VERSION, &record) >= 0 &&
	    strcmp(record_get(&record, "host") ?: "", host_name(host)) == 0) {
		(void)text_copy(node.name, sizeof(node.name), record_get(&record, "name") ?: "");
		(void)text_copy(node.conf, sizeof(node.conf), record_get(&record, "conf") ?: "");
	}
	return node;
}

static const char *nonempty_variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

void node_find(struct node *node, const char *configured)
{
	const char *name = nonempty_variable("SLURMD_NODENAME") ?: configured;
	const char *conf = nonempty_variable("SLURM_CONF");
	char host[HOST_NAME_MAX + 1];

	*node = name && conf ? (struct node){ 0 } : load_remembered();
	if (name)
		(void)text_copy(node->name, sizeof(node->name), name);
	else if (!node->name[0])
		(void)text_format(node->name, sizeof(node->name), "%.*s",
				  (int)strcspn(host_name(host), "."), host);
	if (conf || access(node->conf, F_OK) < 0)
		(void)text_copy(node->conf, sizeof(node->conf), slurmconf_locate() ?: "");
}

int node_remember(const struct node *node)
{
	struct node known = load_remembered();
	if (strcmp(known.name, node->name) == 0 && strcmp(known.conf, node->conf) == 0)
		return 0;

	char host[HOST_NAME_MAX + 1];
	struct record record;
	record_start(&record, "node", VERSION);
	record_put(&record, "host", host_name(host));
	record_put(&record, "name", node->name);
	record_put(&record, "conf", node->conf);
	return state_store(STATE_LASTING, "node", &record, FILE_DURABLE);
}

static int search_hostlist_in_child(void *data)
{
	struct hostlist_search *search = data;
	int rc = libslurm_hostlist_holds(search->hostlist, search->name);

	search->found = rc > 0;
	return rc < 0 ? rc : 0;
}

int node_in_hostlist(const struct node *node, const char *hostlist, struct deadline deadline)
{
	if (!hostlist)
		return 1;

	struct hostlist_search *search = shared_alloc(sizeof(*search));
	if (!search)
		return -ENOMEM;

	*search = (struct hostlist_search){ .hostlist = hostlist, .name = node->name };
	int rc = child_call(search_hostlist_in_child, search, deadline);
	bool found = search->found;
	shared_free(search, sizeof(*search));
	return rc < 0 ? rc : found;
}
