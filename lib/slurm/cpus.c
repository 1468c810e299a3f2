#include "slurm/cpus.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "slurm/hostlist.h"
#include "sys/scope.h"
#include "sys/text.h"
#include "sys/units.h"

enum attribute {
	CPUS,
	BOARDS,
	SOCKETS,
	SOCKETS_PER_BOARD,
	CORES,
	THREADS,
	RESERVED_CORES,
	RESERVED_CPUS,
	ATTRIBUTES,
};

/* Read the attributes that follow the NodeName at entry INDEX. One that is no number gives -1. */
static void read_attributes(const struct slurmconf *conf, size_t index,
			    int64_t values[static ATTRIBUTES])
{
	static const struct {
		const char *key;
		enum attribute attribute;
	} keys[] = {
		{ "CPUs", CPUS },
		{ "Procs", CPUS },
		{ "Boards", BOARDS },
		{ "Sockets", SOCKETS },
		{ "SocketsPerBoard", SOCKETS_PER_BOARD },
		{ "CoresPerSocket", CORES },
		{ "ThreadsPerCore", THREADS },
		{ "CoreSpecCount", RESERVED_CORES },
		{ "CpuSpecList", RESERVED_CPUS },
	};

	while (++index < conf->count && conf->entries[index].attribute) {
		for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
			int64_t *value = &values[keys[i].attribute];

			if (strcasecmp(conf->entries[index].key, keys[i].key) == 0 &&
			    (keys[i].attribute == RESERVED_CPUS ||
			     number_parse(conf->entries[index].value, 0, INT16_MAX, value) < 0))
				*value = -1;
		}
	}
}

static struct node_cpus count_cpus(const int64_t values[static ATTRIBUTES])
{
	for (enum attribute attribute = 0; attribute < ATTRIBUTES; attribute++)
		if (values[attribute] < 0)
			return (struct node_cpus){ 0 };

	int64_t sockets = MAX(values[SOCKETS_PER_BOARD] * (values[BOARDS] ?: 1), values[SOCKETS]);
	int64_t cores = (sockets ?: 1) * (values[CORES] ?: 1);
	int64_t threads = values[THREADS] ?: 1;
	int64_t cpus = values[CPUS] ?: cores * threads;
	int64_t per_core = cpus == cores ? 1 : threads;

	return (struct node_cpus){ (unsigned)MAX(0, cpus - values[RESERVED_CORES] * per_core),
				   (unsigned)per_core };
}

struct node_cpus cpus_of_node(const struct slurmconf *conf, const char *node)
{
	int64_t values[ATTRIBUTES] = { 0 };

	for (size_t i = 0; i < conf->count; i++) {
		const struct slurmconf_entry *entry = &conf->entries[i];
		if (entry->attribute || strcasecmp(entry->key, "NodeName") != 0)
			continue;

		if (strcasecmp(entry->value, "DEFAULT") == 0) {
			read_attributes(conf, i, values);
		} else if (hostlist_holds(entry->value, node) > 0) {
			read_attributes(conf, i, values);
			return count_cpus(values);
		}
	}
	return (struct node_cpus){ 0 };
}

unsigned cpus_of_job(const char *counts, const char *nodes, const char *node)
{
	/* With one count for all nodes, the node's place does not matter. */
	int64_t place = strchr(counts, ',') ? hostlist_place(nodes, node) : 0;

	for (char *end = NULL; place >= 0; counts = end + 1) {
		unsigned long count = strtoul(counts, &end, 10);
		unsigned long repeats = 1;

		if (text_after(end, "(x")) {
			repeats = strtoul(end + strlen("(x"), &end, 10);
			end += *end == ')';
		}
		if ((unsigned long)place < repeats)
			return (unsigned)MIN(count, UINT16_MAX);
		if (*end != ',')
			break;
		place -= (int64_t)repeats;
	}
	return 0;
}

bool cpus_fill_node(unsigned count, unsigned threads, struct node_cpus node)
{
	return node.usable > 0 && (uint64_t)count * node.per_core >=
					  (uint64_t)node.usable * MIN(threads, node.per_core);
}
