/* The input's first line is a fault's text, and the rest is the reason that the node has. */
#include <assert.h>
#include <string.h>

#include "drain/plan.h"
#include "sys/scope.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *text = strndup((const char *)data, size);
	char *reason = text ? strchr(text, '\n') : NULL;
	struct fault fault = { 0 };
	char ours[REASON_MAX];

	if (!reason)
		return 0;
	*reason++ = '\0';
	fault_text_fit(fault.text, text);
	reason_from_faults(ours, &(struct faults){ &fault, 1 });

	auto_free char *first = reason_replace(reason, "", ours);
	auto_free char *again = reason_replace(first, ours, ours);
	auto_free char *theirs = reason_replace(first, ours, "");
	assert(reason_ends_with(first, ours));
	assert(strcmp(first, again) == 0);
	assert(strstr(reason, REASON_MARK) || strcmp(theirs, reason) == 0);
	return 0;
}
