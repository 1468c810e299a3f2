#include "sweep/uid_set.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdint.h>
#include <string.h>

#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"
#include "sys/units.h"

enum {
	SUBUID_MAX_BYTES = 8 << 20,
	LINE_SIZE = 512,
};

struct grant {
	char owner[LINE_SIZE];
	struct uid_range range;
};

static bool overlaps(const struct uid_set *set, struct uid_range range)
{
	for (size_t i = 0; i < set->range_count; i++)
		if (set->ranges[i].first <= range.last && range.first <= set->ranges[i].last)
			return true;
	return false;
}

bool uid_set_has(const struct uid_set *set, uid_t uid)
{
	return uid == set->uid || overlaps(set, (struct uid_range){ uid, uid });
}

/* OWNER:FIRST:COUNT */
static bool parse_grant(const char *line, size_t length, struct grant *grant)
{
	if (length >= sizeof(grant->owner))
		return false;
	(void)text_copy(grant->owner, length + 1, line);

	char *rest = grant->owner;
	(void)strsep(&rest, ":");
	const char *first_text = strsep(&rest, ":");
	int64_t first;
	int64_t count;
	if (!rest || number_parse(first_text, 0, UINT32_MAX, &first) < 0 ||
	    number_parse(rest, 1, UINT32_MAX - first, &count) < 0)
		return false;

	grant->range = (struct uid_range){ (uid_t)first, (uid_t)(first + count - 1) };
	return true;
}

static bool next_grant(const char **text, struct grant *grant)
{
	while (**text) {
		const char *line = *text;
		size_t length = strcspn(line, "\n");

		*text += length + (line[length] == '\n');
		if (*line != '#' && parse_grant(line, length, grant))
			return true;
	}
	return false;
}

static bool is_for(const struct grant *grant, uid_t uid, const char *name)
{
	int64_t number;

	return (name && strcmp(grant->owner, name) == 0) ||
	       number_parse(grant->owner, uid, uid, &number) == 0;
}

int uid_set_parse_subordinate(struct uid_set *set, const char *name, const char *text)
{
	struct uid_set wider = *set;
	struct grant grant;

	for (const char *at = text; next_grant(&at, &grant);) {
		if (!is_for(&grant, set->uid, name))
			continue;
		if (grant.range.first == 0)
			return -ENOTUNIQ;
		if (wider.range_count == UID_SET_MAX_RANGES)
			return -E2BIG;
		wider.ranges[wider.range_count++] = grant.range;
	}
	for (const char *at = text; next_grant(&at, &grant);)
		if (!is_for(&grant, set->uid, name) && overlaps(&wider, grant.range))
			return -ENOTUNIQ;

	*set = wider;
	return 0;
}

static bool holds_another_account(const struct uid_set *set)
{
	const struct passwd *account;

	setpwent();
	do
		account = getpwent();
	while (account && (account->pw_uid == set->uid || !uid_set_has(set, account->pw_uid)));
	endpwent();
	return account != NULL;
}

int uid_set_add_subordinate(struct uid_set *set, const char *name)
{
	auto_free char *text = NULL;
	ssize_t length = file_load(AT_FDCWD, "/etc/subuid", SUBUID_MAX_BYTES, &text);
	if (length < 0)
		return length == -ENOENT ? 0 : (int)length;

	struct uid_set wider = *set;
	int rc = uid_set_parse_subordinate(&wider, name, text);
	if (rc < 0)
		return rc;
	if (wider.range_count > 0 && holds_another_account(&wider))
		return -ENOTUNIQ;

	*set = wider;
	return 0;
}
