#include "cleanup/shelter.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/resource.h>
#include <utmp.h>

#include "sys/proc.h"
#include "sys/scope.h"

enum {
	MAX_ANCESTORS = 64,
	MAX_CLIMBS = 3,
	CGROUP_FILE_MAX = 65536,
	UTMP_FILE_MAX = 16 << 20
};

static enum shelter shelter_given_by(const struct config *config, const char *name)
{
	static const char *const login_daemons[] = { "sshd", "sshd-session", "login" };

	if (strcmp(name, "slurmstepd") == 0)
		return SHELTER_STEPD;
	if (strcmp(name, "condor_starter") == 0)
		return SHELTER_CONDOR;
	if (config->logins == CONFIG_LOGINS_KEEP &&
	    text_index(login_daemons, ARRAY_SIZE(login_daemons), name) >= 0)
		return SHELTER_LOGIN;
	return SHELTER_NONE;
}

static int climb(const struct config *config, const struct proc_status *process)
{
	struct proc_status ancestor = *process;

	for (int depth = 0; depth < MAX_ANCESTORS && ancestor.parent > 1; depth++) {
		auto_close int proc_fd = proc_open(ancestor.parent);
		int rc = proc_fd < 0 ? proc_fd : proc_status_read(proc_fd, &ancestor);
		if (rc < 0)
			return rc;

		/* Anybody can give their own process such a name, and a job may start a pilot. */
		enum shelter shelter = shelter_given_by(config, ancestor.name);
		if (shelter != SHELTER_NONE && ancestor.uid != process->uid)
			return (int)shelter;
	}
	return SHELTER_NONE;
}

/* An ancestor that goes during the climb has left its children to another. */
static int shelter_of_ancestors(const struct config *config, int proc_fd, struct proc_status status)
{
	for (int attempt = 0; attempt < MAX_CLIMBS; attempt++) {
		int rc = climb(config, &status);
		if (rc != -ESRCH)
			return rc;

		rc = proc_status_read(proc_fd, &status);
		if (rc < 0)
			return rc == -ESRCH ? SHELTER_NONE : rc;
	}
	return SHELTER_NONE;
}

static bool is_protected(const struct config *config, const char *path)
{
	for (size_t index = 0; index < config->protect_cgroups.count; index++)
		if (fnmatch(config->protect_cgroups.items[index], path, FNM_LEADING_DIR) == 0)
			return true;
	return false;
}

enum shelter shelter_of_cgroups(const struct config *config, char *text)
{
	for (char *line; (line = strsep(&text, "\n"));) {
		const char *path = strstr(line, ":/");
		if (!path)
			continue;
		path++;
		if (is_protected(config, path))
			return SHELTER_CGROUP;
		if (config->logins == CONFIG_LOGINS_KEEP &&
		    fnmatch("/user.slice/user-*.slice/session-*.scope", path,
			    FNM_PATHNAME | FNM_LEADING_DIR) == 0)
			return SHELTER_LOGIN;
	}
	return SHELTER_NONE;
}

int shelter_of(const struct config *config, int proc_fd, const struct proc_status *status)
{
	int shelter = shelter_of_ancestors(config, proc_fd, *status);
	if (shelter != SHELTER_NONE ||
	    (config->protect_cgroups.count == 0 && config->logins != CONFIG_LOGINS_KEEP))
		return shelter;

	auto_free char *text = NULL;
	ssize_t length = file_load(proc_fd, "cgroup", CGROUP_FILE_MAX, &text);
	if (length < 0)
		return length == -ENOENT ? SHELTER_NONE : (int)length;
	return (int)shelter_of_cgroups(config, text);
}

bool user_has_process(uid_t uid)
{
	errno = 0;
	(void)getpriority(PRIO_USER, uid);
	return errno != ESRCH;
}

/* Returns 1 with WHY filled if PID is OWNER's and sheltered, 0 if not, or -errno. */
static int examine(const struct config *config, const struct job *owner, pid_t pid,
		   char why[static TEXT_MAX])
{
	static const char *const places[] = {
		[SHELTER_CONDOR] = "an HTCondor job",
		[SHELTER_CGROUP] = "a protected cgroup",
		[SHELTER_LOGIN] = "a login session",
	};
	struct proc_status status;

	auto_close int proc_fd = proc_open(pid);
	int rc = proc_fd < 0 ? proc_fd : proc_status_read(proc_fd, &status);
	if (rc == 0 && (!owner || status.uid == owner->uid) && !proc_is_dead(&status))
		rc = shelter_of(config, proc_fd, &status);
	if (rc < 0)
		return rc == -ESRCH ? 0 : rc;
	if (!places[rc])
		return 0;

	(void)text_printed(why, "pid %d (%s) is in %s", pid, ESCAPED(status.name), places[rc]);
	return 1;
}

static int find_process(const struct config *config, const struct job *owner,
			char why[static TEXT_MAX])
{
	auto_closedir DIR *proc = folder_open(AT_FDCWD, "/proc");
	if (!proc)
		return -errno;

	pid_t pid;
	while ((pid = proc_next(proc)) > 0) {
		int rc = examine(config, owner, pid, why);
		if (rc != 0)
			return rc;
	}
	return pid;
}

/* Not through getutent(), which waits for a lock that any user can hold. */
static int find_login_record(const struct job *owner, char why[static TEXT_MAX])
{
	auto_free char *records = NULL;
	ssize_t length = file_load(AT_FDCWD, _PATH_UTMP, UTMP_FILE_MAX, &records);
	if (length < 0)
		return length == -ENOENT ? 0 : (int)length;

	for (size_t at = 0; at + sizeof(struct utmp) <= (size_t)length; at += sizeof(struct utmp)) {
		struct utmp entry;
		memcpy(&entry, records + at, sizeof(entry));
		if (entry.ut_type != USER_PROCESS ||
		    (owner && strncmp(entry.ut_user, owner->user, sizeof(entry.ut_user)) != 0))
			continue;

		auto_close int proc_fd = proc_open(entry.ut_pid);
		if (proc_fd != -ESRCH) {
			(void)text_printed(why, "pid %d is in a login session", entry.ut_pid);
			return 1;
		}
	}
	return 0;
}

enum presence shelter_find(const struct config *config, const struct job *owner,
			   char why[static TEXT_MAX])
{
	if (owner && !user_has_process(owner->uid))
		return ABSENT;

	int rc = find_process(config, owner, why);
	if (rc == 0 && config->logins == CONFIG_LOGINS_KEEP)
		rc = find_login_record(owner, why);
	if (rc >= 0)
		return rc ? PRESENT_OTHERWISE : ABSENT;

	(void)text_printed(why, "cannot look for work outside Slurm: %s", strerror(-rc));
	return PRESENCE_UNKNOWN;
}
