#include "config/nodes.h"

#include <errno.h>
#include <string.h>

#include "config/internal.h"
#include "config/schema.h"
#include "config/validate.h"
#include "slurm/hostlist.h"
#include "slurm/node.h"

enum {
	MAX_LABEL_BYTES = 2 * CONFIG_MAX_VALUE_BYTES + 16
};

/* Finding the name can cost a file's read, so it waits until it is needed. Returns 0 or -ENOMEM. */
static int find_node(struct config *config)
{
	struct node node;

	if (config->node)
		return 0;
	node_find(&node, config->node_name);
	config->node = config_strdup(config, node.name);
	return config->node ? 0 : -ENOMEM;
}

int config_file_is_here(struct config *config, struct config_file_nodes *nodes,
			struct config_error *error)
{
	if (nodes->line == 0)
		return 1;
	if (find_node(config) < 0)
		return config_fail_errno(error, -ENOMEM);

	/* The whole validation would compile each regular expression a second time. */
	int here = config_has_host_list_form(nodes->hosts)
			   ? hostlist_holds(nodes->hosts, config->node)
			   : -EINVAL;
	if (here < 0)
		return config_fail(error, nodes->line, "nodes '%.200s': %s", nodes->hosts,
				   config_validate_host_list(nodes->hosts)
					   ?: "a range is not of the form 1-16");
	return here;
}

static bool is_taken(const struct config *config, const struct config_head *head, const char *label)
{
	const struct config_head *other = NULL;

	for (size_t i = 0; (other = config_array_at(config, head->section->array, i)) != head; i++)
		if (other->section == head->section && !other->elsewhere &&
		    strcmp(other->label ?: "", label) == 0)
			return true;
	return false;
}

/* Only the sections for this node are counted, so that a change for others renames no fault. */
static int set_label(struct config *config, struct config_head *head)
{
	const char *name = config_text_of(head, "name");
	char label[MAX_LABEL_BYTES];

	(void)text_copy(label, sizeof(label), head->title ?: "");
	if (name)
		(void)text_append(label, sizeof(label), "%s(%s)", *label ? " " : "", name);

	size_t length = strlen(label);
	for (unsigned number = 2; !head->elsewhere && is_taken(config, head, label); number++)
		(void)text_format(label + length, sizeof(label) - length, "%s#%u",
				  length ? " " : "", number);
	head->label = *label ? config_strdup(config, label) : NULL;
	return *label && !head->label ? -ENOMEM : 0;
}

static int label_section(struct config *config, struct config_head *head)
{
	const char *nodes = config_text_of(head, "nodes");

	if (nodes && find_node(config) < 0)
		return -ENOMEM;
	head->elsewhere = hostlist_holds(nodes, config->node) == 0;
	return set_label(config, head);
}

int config_label_sections(struct config *config)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < config->action_count; i++)
		rc = label_section(config, &config->actions[i].head);
	for (size_t i = 0; rc == 0 && i < config->check_count; i++)
		rc = label_section(config, &config->checks[i].head);
	return rc;
}

void config_drop_elsewhere(struct config *config)
{
	size_t actions = 0;
	size_t checks = 0;

	for (size_t i = 0; i < config->action_count; i++)
		if (!config->actions[i].head.elsewhere)
			config->actions[actions++] = config->actions[i];
	for (size_t i = 0; i < config->check_count; i++)
		if (!config->checks[i].head.elsewhere)
			config->checks[checks++] = config->checks[i];
	config->action_count = actions;
	config->check_count = checks;
}
