#include "admin/history/services.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>

#include "sys/scope.h"
#include "sys/text.h"

/* The first that matches a cgroup, or one above it, counts. */
static const struct {
	const char *glob;
	enum process_origin origin;
} known[] = {
	{ "/user.slice/user-*.slice/session-*.scope", ORIGIN_LOGIN },
	{ "/user.slice/user-*.slice/user@*.service/init.scope", ORIGIN_USER },
	{ "/system.slice/*slurm*", ORIGIN_USER },
	{ "/system.slice/@(ssh|sshd|cron|crond|atd).service", ORIGIN_USER },
	{ "/system.slice/system-ssh*.slice", ORIGIN_USER },
	{ "/system.slice/docker-*.scope", ORIGIN_SERVICE },
	{ "/docker", ORIGIN_SERVICE },
	{ "/kubepods*", ORIGIN_SERVICE },
	{ "/machine.slice", ORIGIN_SERVICE },
};

/* The length of CGROUP up to the end of the system unit that it lies in, or 0. */
static size_t unit_length(const char *cgroup)
{
	static const char suffix[] = ".service";

	if (text_after(cgroup, "/user.slice/") || text_after(cgroup, "/slurm"))
		return 0;
	for (const char *end = cgroup; (end = strstr(end, suffix));) {
		end += strlen(suffix);
		if (*end == '/' || *end == '\0')
			return (size_t)(end - cgroup);
	}
	return 0;
}

/* Each odd byte becomes "?", and the instance of a template unit "*". */
static void make_glob(char glob[static TALLY_NAME_SIZE], const char *cgroup, size_t length)
{
	const char *end = cgroup + length;
	size_t used = 0;

	for (; cgroup < end && used < TALLY_NAME_SIZE - 2; cgroup++) {
		bool plain = isalnum((unsigned char)*cgroup) || strchr("/-_.:@", *cgroup);

		glob[used++] = (char)(plain ? *cgroup : '?');
		if (*cgroup == '@')
			break;
		if (*cgroup == '\\') /* as text_escape() writes it */
			cgroup += cgroup[1] == 'x' ? strnlen(cgroup + 1, 3) : 1;
	}
	if (cgroup < end)
		glob[used++] = '*';
	glob[used] = '\0';
}

enum process_origin services_classify(const char *name, const char *cgroup,
				      char glob[static TALLY_NAME_SIZE])
{
	/* Without logind a session has no cgroup of its own, but it has a process of sshd's. */
	if (strcmp(name, "sshd") == 0 || strcmp(name, "sshd-session") == 0)
		return ORIGIN_LOGIN;

	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (fnmatch(known[i].glob, cgroup, FNM_EXTMATCH | FNM_PATHNAME | FNM_LEADING_DIR))
			continue;
		(void)text_copy(glob, TALLY_NAME_SIZE, known[i].glob);
		return known[i].origin;
	}

	size_t length = unit_length(cgroup);
	make_glob(glob, cgroup, length);
	return length > 0 ? ORIGIN_SERVICE : ORIGIN_UNKNOWN;
}
