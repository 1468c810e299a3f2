#include "health/kernel.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "sys/text.h"

/* Read the number at *TEXT, which is at most MAX, and move past it. */
static bool take_number(const char **text, uint64_t max, uint64_t *number)
{
	char *end = NULL;

	if (!isdigit((unsigned char)**text))
		return false;
	*number = strtoull(*text, &end, 10);
	*text = end;
	return *number <= max;
}

int cpu_list_parse(const char *text, struct cpu_list *list)
{
	do {
		uint64_t first = 0;
		if (!take_number(&text, CPU_LIST_MAX - 1, &first))
			return -EBADMSG;

		uint64_t last = first;
		if (*text == '-') {
			text++;
			if (!take_number(&text, CPU_LIST_MAX - 1, &last) || last < first)
				return -EBADMSG;
		}
		for (uint64_t cpu = first; cpu <= last; cpu++) {
			list->count += !list->has[cpu];
			list->has[cpu] = true;
		}
	} while (*text++ == ',');
	return text[-1] == '\0' ? 0 : -EBADMSG;
}

static int meminfo_value(const char *text, const char *key, uint64_t *bytes)
{
	const char *value = strstr(text, key);
	uint64_t kib = 0;
	if (!value)
		return -EBADMSG;

	value += strlen(key);
	value += strspn(value, " ");
	if (!take_number(&value, UINT64_MAX >> 10, &kib) || !text_after(value, " kB"))
		return -EBADMSG;
	*bytes = kib << 10;
	return 0;
}

int meminfo_parse(const char *text, struct meminfo *memory)
{
	return meminfo_value(text, "MemTotal:", &memory->total)
		       ?: meminfo_value(text, "MemAvailable:", &memory->available);
}

int port_rate_parse(const char *text, unsigned *rate_gbps)
{
	uint64_t rate = 0;

	if (!take_number(&text, UINT_MAX, &rate) ||
	    !text_after(text + strspn(text, ".0123456789"), " Gb/sec"))
		return -EBADMSG;
	*rate_gbps = (unsigned)rate;
	return 0;
}
