#include <assert.h>
#include <errno.h>
#include <stdint.h>
#include <string.h>

#include "evict/pbs_job.h"
#include "sys/scope.h"
#include "sys/text.h"

/* The tasks of one pbsdsh must each get a line of their own, on their own host. */
static void check_ranks_on_first_host(const struct strings *hosts)
{
	int task = 2;

	(void)setenv("PBS_NODENUM", "0", 1);
	for (size_t line = 0; line < hosts->count; line++) {
		if (strcasecmp(hosts->items[line], hosts->items[0]) != 0)
			continue;
		(void)setenv("PBS_TASKNUM", TEXT("%08X", task++), 1);
		assert(pbs_task_rank(hosts) == (int)line);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_strings struct strings hosts = { 0 };
	auto_free char *text = calloc(size + 1, 1);
	size_t bad_line = 0;

	memcpy(text, data, size);
	int rc = pbs_nodes_parse(&hosts, text, size, &bad_line);
	if (rc == -EBADMSG)
		assert(bad_line >= 1 && bad_line <= size);
	if (rc < 0)
		return 0;

	assert(hosts.count > 0 && !memchr(data, '\0', size));
	for (size_t line = 0; line < hosts.count; line++)
		assert(hosts.items[line][0] && !strpbrk(hosts.items[line], " \t\r\n#/"));
	check_ranks_on_first_host(&hosts);
	return 0;
}
