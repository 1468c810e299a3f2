#include "slurm/node.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "slurm/conf.h"
#include "state/state.h"
#include "sys/text.h"

enum {
	VERSION = 1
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
	if (conf)
		(void)text_copy(node->conf, sizeof(node->conf), conf);
}

void node_locate_conf(struct node *node)
{
	if (access(node->conf, F_OK) < 0)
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
