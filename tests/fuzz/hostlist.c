/* Whether a host list can be read does not depend on the name that is looked for. */
#include "slurm/hostlist.h"

#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "sys/scope.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *text = strndup((const char *)data, size);
	char *name = text;
	const char *hostlist = strsep(&name, " ");

	/* regcomp() needs memory that is exponential in the depth of repetitions. */
	if (strchr(hostlist, '/') && strpbrk(hostlist, "+{"))
		return 0;
	assert((hostlist_holds(hostlist, name ?: "n1") < 0) == (hostlist_holds(hostlist, "") < 0));
	return 0;
}
