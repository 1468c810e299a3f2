#include "check/meminfo.h"

#include <errno.h>
#include <string.h>

/* Add the value of KEY to *BYTES. Returns 0 or -EBADMSG. */
static int add_value(const char *text, const char *key, uint64_t *bytes)
{
	const char *value = strstr(text, key);
	uint64_t kib = 0;
	if (!value)
		return -EBADMSG;

	value += strlen(key);
	value += strspn(value, " ");
	if (!probe_take_number(&value, UINT64_MAX >> 12, &kib) || !text_after(value, " kB"))
		return -EBADMSG;
	*bytes += kib << 10;
	return 0;
}

int meminfo_read(const struct probe *probe, struct meminfo *memory)
{
	char text[8192];

	*memory = (struct meminfo){ 0 };
	int rc = probe_read(probe, text, sizeof(text), "/proc/meminfo");
	if (rc < 0)
		return rc;

	/* A sandbox that imitates this file may leave these out. */
	(void)add_value(text, "MemFree:", &memory->free);
	(void)add_value(text, "Buffers:", &memory->free);
	(void)add_value(text, "\nCached:", &memory->free);
	(void)add_value(text, "SwapTotal:", &memory->swap_total);
	(void)add_value(text, "SwapFree:", &memory->swap_free);
	return add_value(text, "MemTotal:", &memory->total)
		       ?: add_value(text, "MemAvailable:", &memory->available);
}
