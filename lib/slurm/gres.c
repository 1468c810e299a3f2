#include "slurm/gres.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "slurm/hostlist.h"
#include "sys/text.h"
#include "sys/units.h"

enum {
	MAX_FILES = 1024
};

struct line {
	const struct slurmconf_entry *entries;
	size_t count;
};

static const char *value_of(struct line line, const char *key)
{
	for (size_t i = 0; i < line.count; i++)
		if (strcasecmp(line.entries[i].key, key) == 0)
			return line.entries[i].value;
	return NULL;
}

static struct line take_line(const struct slurmconf *conf, size_t *next)
{
	struct line line = { &conf->entries[(*next)++], 1 };

	for (; *next < conf->count && !conf->entries[*next].starts_line; (*next)++)
		line.count++;
	return line;
}

/* LIST is as in "gpu:a100:4(S:0,1),gpu:t4,shard:16". */
static unsigned count_in(const char *list)
{
	unsigned total = 0;

	for (size_t length; *list; list += length + (list[length] == ',')) {
		length = strcspn(list, ",");
		if (strcspn(list, ":,") != strlen("gpu") ||
		    strncasecmp(list, "gpu", strlen("gpu")) != 0)
			continue;

		const char *last = strrchr(TEXT(":%.*s", (int)strcspn(list, ",("), list), ':') + 1;
		int64_t count = 0;
		total += number_parse(last, 0, MAX_FILES, &count) == 0 ? (unsigned)count : 1;
	}
	return total;
}

unsigned gres_count_gpus(const struct slurmconf *conf, const char *node)
{
	const char *usual = "";

	for (size_t next = 0; next < conf->count;) {
		struct line line = take_line(conf, &next);
		if (strcasecmp(line.entries->key, "NodeName") != 0)
			continue;

		if (strcasecmp(line.entries->value, "DEFAULT") == 0)
			usual = value_of(line, "Gres") ?: usual;
		else if (hostlist_holds(line.entries->value, node) > 0)
			return count_in(value_of(line, "Gres") ?: usual);
	}
	return 0;
}

/* Add the files in a list such as "/dev/nvidia[0-2,5],/dev/nvidia7". Returns 0 or -ENOMEM. */
static int add_files(struct strings *files, const char *list)
{
	int rc = 0;

	while (rc == 0 && *list) {
		const char *prefix = list;
		int length = (int)strcspn(list, "[,");

		list += length;
		if (*list != '[')
			rc = strings_add(files, TEXT("%.*s", length, prefix));
		for (bool more = *list == '['; more; more = *list == ',') {
			char *end;
			unsigned long first = strtoul(list + 1, &end, 10);
			unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;

			for (; rc == 0 && first <= last && files->count < MAX_FILES; first++)
				rc = strings_add(files, TEXT("%.*s%lu", length, prefix, first));
			list = end;
		}
		list += strspn(list, "],");
	}
	return rc;
}

/* TYPE is that of the last line of GPUs, or NULL before the first. */
static int add_line(struct gres_gpus *gres, struct line line, const char **type)
{
	const char *name = value_of(line, "Name") ?: "";
	const char *file = value_of(line, "File");

	/* A job that has a share of a GPU is told a number among the GPUs that have shares. */
	if (strcasecmp(name, "shard") == 0 || strcasecmp(name, "mps") == 0)
		gres->order_unknown |= file != NULL;
	if (strcasecmp(name, "gpu") != 0)
		return 0;

	/* Types come in the order of the node's Gres= in slurm.conf. */
	const char *own_type = value_of(line, "Type") ?: "";
	gres->order_unknown |=
		(*type && strcasecmp(*type, own_type) != 0) || value_of(line, "MultipleFiles");
	*type = own_type;
	return file ? add_files(&gres->files, file) : 0;
}

int gres_find_gpus(const struct slurmconf *conf, const char *node, struct gres_gpus *gres)
{
	const char *autodetect[2] = { 0 }; /* for all nodes, and for this one */
	const char *type = NULL;
	int rc = 0;

	for (size_t next = 0; rc == 0 && next < conf->count;) {
		struct line line = take_line(conf, &next);
		const char *nodes = value_of(line, "NodeName");
		if (hostlist_holds(nodes, node) <= 0)
			continue;

		bool is_local = nodes || value_of(line, "Name");
		autodetect[is_local] = value_of(line, "AutoDetect") ?: autodetect[is_local];
		rc = add_line(gres, line, &type);
	}
	gres->autodetect = strcasecmp(autodetect[1] ?: autodetect[0] ?: "off", "off") != 0;
	return rc;
}

int gres_load_gpus(const char *slurm_conf, const char *node, struct gres_gpus *gres)
{
	auto_slurmconf struct slurmconf conf = { 0 };
	int folder_length = (int)(basename(slurm_conf) - slurm_conf);
	char path[PATH_MAX];

	int rc = text_format(path, sizeof(path), "%.*sgres.conf", folder_length, slurm_conf);
	if (rc == 0)
		rc = slurmconf_load(&conf, path);
	if (rc == -ENOENT && conf.count == 0)
		return 0;
	return rc < 0 ? rc : gres_find_gpus(&conf, node, gres);
}
