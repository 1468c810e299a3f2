/* Any line of the kernel's log is taken apart safely, and an Xid in it is stored without loss. */
#include <assert.h>
#include <string.h>

#include "gpu/xid.h"
#include "sys/kmsg.h"
#include "sys/scope.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *line = strndup((const char *)data, size);
	struct kmsg_message message;
	struct xid xid;
	struct xid stored;

	if (kmsg_parse(line, &message) < 0)
		return 0;
	assert(message.sequence >= 0 && message.sequence < INT64_MAX && message.at_ms >= 0);
	assert(!strchr(message.text, '\n'));
	if (!xid_parse(message.text, &xid))
		return 0;

	assert(strcmp(ESCAPED(xid.address), xid.address) == 0);
	assert(xid_parse(XID_MESSAGE(&xid), &stored));
	assert(stored.number == xid.number && stored.of_switch == xid.of_switch &&
	       stored.fatal == xid.fatal && strcmp(stored.address, xid.address) == 0);
	return 0;
}
