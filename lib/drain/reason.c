#include "drain/reason.h"

#include <stdio.h>
#include <string.h>

#include "sys/scope.h"

#define SEPARATOR "; "

void reason_from_faults(char ours[static REASON_MAX], const struct faults *faults)
{
	const size_t room = REASON_MAX - sizeof(SEPARATOR "and 18446744073709551615 more");

	ours[0] = '\0';
	for (size_t i = 0; i < faults->count; i++) {
		const char *lead = i == 0 ? REASON_MARK : SEPARATOR;
		const char *text = faults->items[i].text;

		if (strlen(ours) + strlen(lead) + strlen(text) > room) {
			(void)text_append(ours, REASON_MAX, "%sand %zu more", lead,
					  faults->count - i);
			return;
		}
		(void)text_append(ours, REASON_MAX, "%s%s", lead, text);
	}
}

bool reason_ends_with(const char *reason, const char *ours)
{
	size_t length = strlen(reason);
	size_t wanted = strlen(ours);

	return wanted > 0 && length >= wanted && strcmp(reason + length - wanted, ours) == 0;
}

/* Cut TEXT off at AT, with the separator before it. */
static void cut(const char *text, char *at)
{
	size_t length = strlen(SEPARATOR);

	if ((size_t)(at - text) >= length && strncmp(at - length, SEPARATOR, length) == 0)
		at -= length;
	*at = '\0';
}

/* The caller frees the result. */
static char *join(const char *first, const char *second)
{
	char *joined = NULL;

	if (asprintf(&joined, "%s%s%s", first, *first && *second ? SEPARATOR : "", second) < 0)
		return NULL;
	return joined;
}

/* What others wrote before and after OURS. The caller frees it. */
static char *without(const char *reason, const char *ours)
{
	auto_free char *before = strdup(reason);
	if (!before || !*ours)
		return take_pointer(before);

	char *at = reason_ends_with(before, ours) ? before + strlen(before) - strlen(ours)
						  : strstr(before, ours);
	if (!at)
		return take_pointer(before);

	const char *after = at + strlen(ours);
	cut(before, at);
	return join(before, after + strspn(after, " ;:,"));
}

char *reason_replace(const char *reason, const char *old, const char *fresh)
{
	auto_free char *theirs = without(reason, strstr(reason, old) && *old ? old : fresh);
	if (!theirs)
		return NULL;

	/*
	 * A part that looks like ours and is not on record may be an administrator's edit, so it
	 * stays. But only one: a node without a disk forgets its record at every boot.
	 */
	char *first = strstr(theirs, REASON_MARK);
	char *second = first ? strstr(first, SEPARATOR REASON_MARK) : NULL;
	if (second && !strstr(reason, *old ? old : fresh))
		*second = '\0';
	return join(theirs, fresh);
}
