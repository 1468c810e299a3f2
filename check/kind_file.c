/* The file check: a file exists, has the right type, mode and owner, and holds the right lines. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "check/bounds.h"
#include "check/match.h"
#include "sys/file.h"
#include "sys/scope.h"
#include "sys/units.h"

enum {
	MAX_FILE_BYTES = 64 << 20
};

/* What is 0 or NULL is not checked. */
struct file_settings {
	const char *matches; /* a POSIX extended regular expression */
	struct config_list lines;
	unsigned type;	      /* one of the S_IF constants */
	const char *mode;     /* in octal */
	const char *mode_has; /* in octal */
	const char *owner;
	const char *group;
	const char *device; /* MAJOR:MINOR */
	uint64_t min_size;
	int64_t max_age_ms;
	unsigned access; /* R_OK, W_OK and X_OK */
	bool follow_link;
	bool may_be_missing;
	bool forbidden;
};

static const struct config_choice type_choices[] = {
	{ "regular", S_IFREG }, { "directory", S_IFDIR },
	{ "symlink", S_IFLNK }, { "character", S_IFCHR },
	{ "block", S_IFBLK },	{ "fifo", S_IFIFO },
	{ "socket", S_IFSOCK }, {},
};

static const struct config_choice access_choices[] = {
	{ "read", R_OK },
	{ "write", W_OK },
	{ "execute", X_OK },
	{},
};

static const char *validate_mode(char *text)
{
	if (!*text || text[strspn(text, "01234567")] || strtoul(text, NULL, 8) > ALLPERMS)
		return "expected a mode in octal, such as 0644 or 1777";
	return NULL;
}

static bool device_parse(const char *text, uint64_t *major, uint64_t *minor)
{
	return probe_take_number(&text, UINT32_MAX, major) && *text++ == ':' &&
	       probe_take_number(&text, UINT32_MAX, minor) && !*text;
}

static const char *validate_device(char *text)
{
	uint64_t major = 0;
	uint64_t minor = 0;

	return device_parse(text, &major, &minor) ? NULL : "expected MAJOR:MINOR, such as '1:3'";
}

#define KEY(key, type, field) CONFIG_CHECK_KEY(key, type, struct file_settings, field)

static const struct config_key keys[] = {
	{ KEY("matches", STRING, matches), .validate = check_validate_regex },
	{ KEY("lines", LIST, lines) },
	{ KEY("type", CHOICE, type), .choices = type_choices },
	{ KEY("mode", STRING, mode), .validate = validate_mode },
	{ KEY("mode_has", STRING, mode_has), .validate = validate_mode },
	{ KEY("owner", STRING, owner), .validate = config_validate_user },
	{ KEY("group", STRING, group), .validate = config_validate_group },
	{ KEY("device", STRING, device), .validate = validate_device },
	{ KEY("min_size", SIZE, min_size) },
	{ KEY("max_age", DURATION, max_age_ms), .positive = true, .needs_unit = true },
	{ KEY("access", FLAGS, access), .choices = access_choices },
	{ KEY("follow_link", BOOL, follow_link), .default_text = "yes" },
	{ KEY("may_be_missing", BOOL, may_be_missing) },
	{ KEY("forbidden", BOOL, forbidden) },
	{},
};

static const char *validate(const void *record)
{
	const struct config_check *check = record;
	const struct file_settings *settings = check->settings;

	return match_validate_all(&settings->lines);
}

static const char *type_name(unsigned type)
{
	const struct config_choice *choice = type_choices;

	while (choice->name && choice->value != type)
		choice++;
	return choice->name ?: "unknown";
}

static void compare_mode(struct probe *probe, unsigned mode)
{
	const struct file_settings *settings = probe->check->settings;
	unsigned long permissions = mode & ALLPERMS;

	if (settings->type && settings->type != (mode & S_IFMT))
		probe_fail(probe, "expected type %s, found %s", type_name(settings->type),
			   type_name(mode & S_IFMT));
	if (settings->mode && permissions != strtoul(settings->mode, NULL, 8))
		probe_fail(probe, "expected mode %s, found %04lo", settings->mode, permissions);
	if (settings->mode_has && (strtoul(settings->mode_has, NULL, 8) & ~permissions))
		probe_fail(probe, "expected a mode with %s, found %04lo", settings->mode_has,
			   permissions);
}

/* WANTED is a name or an id. The name service is asked only for a name. */
static bool is_user(const char *wanted, uid_t uid)
{
	int64_t id = 0;
	if (number_parse(wanted, 0, UINT32_MAX, &id) == 0)
		return id == uid;

	const struct passwd *account = getpwnam(wanted);
	return account && account->pw_uid == uid;
}

static bool is_group(const char *wanted, gid_t gid)
{
	int64_t id = 0;
	if (number_parse(wanted, 0, UINT32_MAX, &id) == 0)
		return id == gid;

	const struct group *group = getgrnam(wanted);
	return group && group->gr_gid == gid;
}

static void compare_status(struct probe *probe, const struct statx *status)
{
	const struct file_settings *settings = probe->check->settings;
	int64_t age_ms = (time(NULL) - status->stx_mtime.tv_sec) * 1000;
	uint64_t major = 0;
	uint64_t minor = 0;

	compare_mode(probe, status->stx_mode);
	if (settings->owner && !is_user(settings->owner, status->stx_uid))
		probe_fail(probe, "expected owner %s, found uid %u", settings->owner,
			   status->stx_uid);
	if (settings->group && !is_group(settings->group, status->stx_gid))
		probe_fail(probe, "expected group %s, found gid %u", settings->group,
			   status->stx_gid);
	if (settings->device && device_parse(settings->device, &major, &minor) &&
	    (major != status->stx_rdev_major || minor != status->stx_rdev_minor))
		probe_fail(probe, "expected device %s, found %u:%u", settings->device,
			   status->stx_rdev_major, status->stx_rdev_minor);
	bounds_expect(probe, "in it", (struct size_bounds){ .min = settings->min_size },
		      status->stx_size);
	if (settings->max_age_ms > 0 && age_ms > settings->max_age_ms)
		probe_fail(probe, "expected a change within %s, found the last one %s ago",
			   DURATION_TEXT(settings->max_age_ms), DURATION_TEXT(age_ms));
}

static void compare_access(struct probe *probe, const char *path)
{
	const struct file_settings *settings = probe->check->settings;

	for (const struct config_choice *choice = access_choices; choice->name; choice++)
		if ((settings->access & choice->value) && access(path, (int)choice->value) < 0)
			probe_fail(probe, "expected %s access, found: %s", choice->name,
				   strerror(errno));
}

static void search_regex(struct probe *probe, const char *path, const char *matches)
{
	auto_free char *text = NULL;
	ssize_t length = file_load(AT_FDCWD, path, MAX_FILE_BYTES, &text);
	char pattern[CONFIG_MAX_VALUE_BYTES + sizeof("//")];

	(void)text_format(pattern, sizeof(pattern), "/%s/", matches);
	if (length < 0)
		probe_fail(probe, "expected a line that matches '%s', found: %s", matches,
			   strerror((int)-length));
	else if (!match_find(pattern, match_split(text, (size_t)length, MATCH_KEEP_BLANKS)))
		probe_fail(probe, "expected a line that matches '%s', found none", matches);
}

static void search_lines(struct probe *probe, const char *path, const struct config_list *patterns)
{
	auto_free char *text = NULL;
	ssize_t length = file_load(AT_FDCWD, path, MAX_FILE_BYTES, &text);

	if (length < 0)
		probe_fail(probe, "cannot read it: %s", strerror((int)-length));
	else
		match_expect(probe, patterns, match_split(text, (size_t)length, MATCH_TRIM_BLANKS));
}

static void examine(struct probe *probe)
{
	const struct file_settings *settings = probe->check->settings;
	const char *path = probe->check->head.title;
	bool follows = settings->follow_link && settings->type != S_IFLNK;
	struct statx status;

	if (settings->matches)
		search_regex(probe, path, settings->matches);
	if (probe->failure[0])
		return;

	/* Not access(), which a client answers from its cache after the file or server is gone. */
	if (statx(AT_FDCWD, path, AT_STATX_FORCE_SYNC | (follows ? 0 : AT_SYMLINK_NOFOLLOW),
		  STATX_BASIC_STATS, &status) < 0) {
		probe_fail(probe, "expected a file, found: %s", strerror(errno));
		return;
	}
	compare_status(probe, &status);
	compare_access(probe, path);
	if (settings->lines.count > 0)
		search_lines(probe, path, &settings->lines);
}

static void run(struct probe *probe)
{
	const struct file_settings *settings = probe->check->settings;

	if (settings->may_be_missing && access(probe->check->head.title, F_OK) < 0 &&
	    errno == ENOENT) {
		probe_found(probe, "no such file");
		return;
	}
	examine(probe);
	if (!settings->forbidden) {
		probe_found(probe,
			    settings->matches || settings->lines.count ? "matches" : "exists");
	} else if (probe->failure[0]) {
		probe->failure[0] = '\0';
		probe_found(probe, "no such file");
	} else {
		probe_fail(probe, "expected no such file, found one");
	}
}

const struct check_kind check_kind_file = {
	.section = { CONFIG_CHECK_SECTION("file", keys, struct file_settings),
		     .validate_title = config_validate_path, .validate = validate },
	.run = run,
};
