/* No /etc/subuid makes root, or the id that means "nobody in particular", one of a user's. */
#include "cleanup/exempt.h"

#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "sys/scope.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *text = strndup((const char *)data, size);
	struct uid_set set = { .uid = 2001 };

	int rc = uid_set_parse_subordinate(&set, "alice", text);
	assert(rc == 0 || set.range_count == 0);
	assert(uid_set_has(&set, 2001) && !uid_set_has(&set, 0) && !uid_set_has(&set, (uid_t)-1));
	return 0;
}
