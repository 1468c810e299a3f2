#include "check/bounds.h"

#include <string.h>

#include "sys/units.h"

void bounds_expect(struct probe *probe, const char *what, struct size_bounds bounds, uint64_t found)
{
	if (found < bounds.min)
		probe_fail(probe, "expected at least %s %s, found %s", SIZE_TEXT(bounds.min), what,
			   SIZE_TEXT(found));
	else if (bounds.max > 0 && found > bounds.max)
		probe_fail(probe, "expected at most %s %s, found %s", SIZE_TEXT(bounds.max), what,
			   SIZE_TEXT(found));
}

bool bounds_is_glob(const char *title)
{
	return strpbrk(title, "*?[");
}

void bounds_expect_count(struct probe *probe, const struct strings *names, unsigned min_count,
			 bounds_judge *judge)
{
	struct probe failed = { 0 };
	size_t passed = 0;

	for (size_t i = 0; i < names->count; i++) {
		struct probe one = *probe;

		judge(&one, names->items[i]);
		if (one.failure[0])
			probe_fail(&failed, "%s: %s", ESCAPED(names->items[i]), one.failure);
		else
			passed++;
	}

	probe_found(probe, "%zu of %zu sound", passed, names->count);
	if (min_count > 0 && passed >= min_count)
		return;
	if (min_count > 0 || names->count == 0)
		probe_fail(probe, "expected at least %u, found %zu", min_count ?: 1, passed);
	if (failed.failure[0])
		probe_fail(probe, "%s", failed.failure);
}
