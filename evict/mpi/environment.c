#include "evict/mpi/environment.h"

#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sys/text.h"

static bool is_set(const char *variable)
{
	const char *value = getenv(variable);

	return value && *value;
}

int environment_set(const char *variable, const char *value)
{
	return (value ? setenv(variable, value, 1) : unsetenv(variable)) < 0 ? -errno : 0;
}

int environment_set_number(const char *variable, int64_t number)
{
	char value[24];

	(void)text_format(value, sizeof(value), "%" PRId64, number);
	return environment_set(variable, value);
}

/* Execute hosts often have no home folders, or no entry for the user. */
static int supply_home(void)
{
	const struct passwd *user = getpwuid(geteuid());
	char here[PATH_MAX];

	if (user && access(user->pw_dir, X_OK) == 0)
		return environment_set("HOME", user->pw_dir);
	return getcwd(here, sizeof(here)) ? environment_set("HOME", here) : -errno;
}

int environment_complete(void)
{
	int rc = is_set("HOME") ? 0 : supply_home();

	if (rc == 0 && !is_set("PATH"))
		rc = environment_set("PATH", "/usr/local/bin:/usr/bin:/bin");
	return rc;
}

int environment_prepend(const char *variable, const char *folders)
{
	if (!folders)
		return 0;

	/* An empty element would put the current folder on the path. */
	const char *old = getenv(variable);
	if (!old || !*old)
		return environment_set(variable, folders);

	const char *rest = text_after(old, folders);
	if (rest && (*rest == ':' || *rest == '\0'))
		return 0;

	char *joined = NULL;
	if (asprintf(&joined, "%s:%s", folders, old) < 0)
		return -ENOMEM;

	int rc = environment_set(variable, joined);
	free(joined);
	return rc;
}

static int add_folder(const char *variable, const char *prefix, const char *name)
{
	char folder[PATH_MAX];

	if (text_format(folder, sizeof(folder), "%s/%s", prefix, name) < 0)
		return -ENAMETOOLONG;
	return access(folder, X_OK) == 0 ? environment_prepend(variable, folder) : 0;
}

int environment_add_installation(const struct installation *installation)
{
	const char *prefix = installation->prefix;

	/* The system's folders are searched anyway. In front, they would hide the user's own. */
	if (strcmp(prefix, "/usr") == 0 || strcmp(prefix, "/") == 0)
		return 0;

	int rc = add_folder("PATH", prefix, "bin");
	if (rc == 0)
		rc = add_folder("LD_LIBRARY_PATH", prefix, "lib");
	if (rc == 0)
		rc = add_folder("LD_LIBRARY_PATH", prefix, "lib64");
	return rc;
}
