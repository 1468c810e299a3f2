/* The process check: a program of that name runs as the right user, or does not run. */
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <string.h>

#include "check/match.h"
#include "sys/file.h"
#include "sys/proc.h"
#include "sys/scope.h"
#include "sys/units.h"

#define ANYONE ((uid_t)-1)

enum {
	KEPT_NAME_BYTES = 15, /* the kernel cuts a longer name */
	MAX_COMMAND_BYTES = 4096,
};

/* Each may be NULL. */
struct process_settings {
	const char *user; /* a name or a uid */
	const char *not_user;
	const char *program; /* a pattern for the first word of the command line */
	const char *command_line;
	bool may_be_stopped;
	bool forbidden;
};

#define KEY(key, type, field) CONFIG_CHECK_KEY(key, type, struct process_settings, field)

static const struct config_key keys[] = {
	{ KEY("user", STRING, user), .validate = config_validate_user },
	{ KEY("not_user", STRING, not_user), .validate = config_validate_user },
	{ KEY("program", STRING, program), .validate = match_validate },
	{ KEY("command_line", STRING, command_line), .validate = match_validate },
	{ KEY("may_be_stopped", BOOL, may_be_stopped) },
	{ KEY("forbidden", BOOL, forbidden) },
	{},
};

/* The process that is looked for. A pattern takes the place of the name. */
struct wanted {
	const char *name;
	const char *program;
	const char *command_line;
	uid_t uid;
	uid_t not_uid;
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

/* As ps shows it: with spaces between the arguments, and "[NAME]" for a kernel thread. */
static bool read_command_line(DIR *proc, pid_t pid, char line[static MAX_COMMAND_BYTES])
{
	auto_close int fd = openat(dirfd(proc), TEXT("%d/cmdline", pid), O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, line, MAX_COMMAND_BYTES - 1);
	char name[PROC_NAME_MAX + 1];

	if (length == 0 && file_read(dirfd(proc), TEXT("%d/comm", pid), name, sizeof(name)) > 0)
		return text_format(line, MAX_COMMAND_BYTES, "[%s]", text_trim(name)) == 0;
	for (ssize_t i = 0; i < length; i++)
		if (!line[i])
			line[i] = ' ';
	line[length < 0 ? 0 : length] = '\0';
	return length > 0;
}

static bool is_wanted(DIR *proc, pid_t pid, const struct wanted *wanted)
{
	char buffer[MAX_COMMAND_BYTES];

	if (!wanted->program && !wanted->command_line)
		return is_named(proc, pid, wanted->name);
	if (!read_command_line(proc, pid, buffer))
		return false;

	char *line = text_trim(buffer);
	if (!match_text(wanted->command_line, line))
		return false;
	line[strcspn(line, " ")] = '\0';
	return match_text(wanted->program, line);
}

static bool is_stopped(const struct proc_status *status)
{
	return status->state == 'T';
}

/*
 * Fill FOUND with a live process that is WANTED, preferably one of its uid that is not stopped. Its
 * pid is 0 if there is none.
 */
static int find(const struct wanted *wanted, struct proc_status *found)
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
			is_wanted(proc, pid, wanted) ? proc_open_status(pid, &status) : -1;
		if (proc_fd < 0 || proc_is_dead(&status) || status.uid == wanted->not_uid)
			continue;

		bool is_theirs = wanted->uid == ANYONE || status.uid == wanted->uid;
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

static void expect_running(struct probe *probe, const struct proc_status *found, uid_t uid)
{
	const struct process_settings *settings = probe->check->settings;

	if (found->pid == 0)
		probe_fail(probe, "expected a process, found none");
	else if (settings->user && found->uid != uid)
		probe_fail(probe, "expected a process of %s, found pid %d of uid %u",
			   settings->user, found->pid, found->uid);
	else if (is_stopped(found) && !settings->may_be_stopped)
		probe_fail(probe, "expected a running process, found pid %d stopped", found->pid);
	else
		probe_found(probe, "pid %d", found->pid);
}

static void expect_none(struct probe *probe, const struct proc_status *found, uid_t uid)
{
	if (found->pid > 0 && (uid == ANYONE || found->uid == uid))
		probe_fail(probe, "expected no process, found pid %d of uid %u", found->pid,
			   found->uid);
	else
		probe_found(probe, "none");
}

static void run(struct probe *probe)
{
	const struct process_settings *settings = probe->check->settings;
	struct wanted wanted = { probe->check->head.title, settings->program,
				 settings->command_line, ANYONE, ANYONE };

	/* A user who does not exist has no process. */
	if (settings->not_user)
		(void)look_up(settings->not_user, &wanted.not_uid);
	if (settings->user && !look_up(settings->user, &wanted.uid)) {
		if (settings->forbidden)
			probe_found(probe, "no such user");
		else
			probe_fail(probe, "expected a process of %s, found no such user",
				   settings->user);
		return;
	}

	struct proc_status found;
	int rc = find(&wanted, &found);
	if (rc < 0)
		probe_fail(probe, "cannot read /proc: %s", strerror(-rc));
	else if (settings->forbidden)
		expect_none(probe, &found, wanted.uid);
	else
		expect_running(probe, &found, wanted.uid);
}

static void suggest(const struct probe *probe, FILE *out)
{
	static const char *const daemons[] = { "munged", "slurmd",  "sshd",
					       "sssd",	 "chronyd", "nvidia-persistenced" };
	struct proc_status found;

	for (size_t i = 0; i < ARRAY_SIZE(daemons); i++) {
		struct wanted wanted = { .name = daemons[i], .uid = ANYONE, .not_uid = ANYONE };

		if (find(&wanted, &found) < 0 || found.pid == 0 ||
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
