/* The process check: a program of that name runs, as the right user. */
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <string.h>

#include "check/kind.h"
#include "sys/file.h"
#include "sys/proc.h"
#include "sys/scope.h"
#include "sys/units.h"

#define ANYONE ((uid_t)-1)

enum {
	KEPT_NAME_BYTES = 15 /* the kernel cuts a longer name */
};

struct process_settings {
	const char *user; /* a name or a uid; NULL if any will do */
};

static const struct config_key keys[] = {
	{ CONFIG_CHECK_KEY("user", STRING, struct process_settings, user),
	  .validate = config_validate_user },
	{},
};

/* comm is much cheaper to read than status, and most processes have another name. */
static bool is_named(DIR *proc, pid_t pid, const char *wanted)
{
	char name[PROC_NAME_MAX + 1];
	char path[32];

	(void)text_format(path, sizeof(path), "%d/comm", pid);
	ssize_t length = file_read(dirfd(proc), path, name, sizeof(name));
	if (length <= 0)
		return false;
	name[length - 1] = '\0';
	return strncmp(name, wanted, KEPT_NAME_BYTES) == 0;
}

static bool is_stopped(const struct proc_status *status)
{
	return status->state == 'T';
}

/*
 * Fill FOUND with a live process called NAME, preferably one of UID that is not stopped. Its pid is
 * 0 if there is none.
 */
static int find(const char *name, uid_t uid, struct proc_status *found)
{
	auto_closedir DIR *proc = folder_open(AT_FDCWD, "/proc");
	struct proc_status status;
	pid_t pid = 0;

	*found = (struct proc_status){ 0 };
	if (!proc)
		return -errno;
	/* Not proc_list(): daemons have low pids, so the search rarely reads much of /proc. */
	while ((pid = proc_next(proc)) > 0) {
		auto_close int proc_fd =
			is_named(proc, pid, name) ? proc_open_status(pid, &status) : -1;
		if (proc_fd < 0 || proc_is_dead(&status))
			continue;

		bool is_theirs = uid == ANYONE || status.uid == uid;
		if (is_theirs || found->pid == 0)
			*found = status;
		if (is_theirs && !is_stopped(&status))
			return 0;
	}
	return pid;
}

static bool look_up(const char *user, uid_t *uid)
{
	int64_t number = 0;
	if (number_parse(user, 0, ANYONE - 1, &number) == 0) {
		*uid = (uid_t)number;
		return true;
	}

	const struct passwd *account = getpwnam(user);
	if (account)
		*uid = account->pw_uid;
	return account;
}

static void run(struct probe *probe)
{
	const struct process_settings *settings = probe->check->settings;
	const char *user = settings->user;
	uid_t uid = ANYONE;
	if (user && !look_up(user, &uid)) {
		probe_fail(probe, "expected a process of %s, found no such user", user);
		return;
	}

	struct proc_status found;
	int rc = find(probe->check->head.title, uid, &found);
	if (rc < 0)
		probe_fail(probe, "cannot read /proc: %s", strerror(-rc));
	else if (found.pid == 0)
		probe_fail(probe, "expected a process, found none");
	else if (user && found.uid != uid)
		probe_fail(probe, "expected a process of %s, found pid %d of uid %u", user,
			   found.pid, found.uid);
	else if (is_stopped(&found))
		probe_fail(probe, "expected a running process, found pid %d stopped", found.pid);
	else
		probe_found(probe, "pid %d", found.pid);
}

static void suggest(const struct probe *probe, FILE *out)
{
	static const char *const daemons[] = { "munged", "slurmd",  "sshd",
					       "sssd",	 "chronyd", "nvidia-persistenced" };
	struct proc_status found;

	for (size_t i = 0; i < ARRAY_SIZE(daemons); i++) {
		if (find(daemons[i], ANYONE, &found) < 0 || found.pid == 0 ||
		    found.uid >= probe->config->min_uid)
			continue;

		const struct passwd *account = getpwuid(found.uid);
		if (account && probe_can_quote(account->pw_name))
			(void)fprintf(out, "process '%s' { user = '%s' }\n", daemons[i],
				      account->pw_name);
	}
}

const struct check_kind check_kind_process = {
	.section = { CONFIG_CHECK_SECTION("process", keys, struct process_settings),
		     .validate_title = config_validate_name },
	.run = run,
	.suggest = suggest,
};
