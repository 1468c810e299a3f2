/* The file check: a file exists, and one of its lines matches a pattern. */
#include <errno.h>
#include <fcntl.h>
#include <regex.h>
#include <string.h>
#include <sys/stat.h>

#include "check/kind.h"
#include "sys/file.h"
#include "sys/scope.h"

enum {
	MAX_FILE_BYTES = 64 << 20
};

struct file_settings {
	const char *matches; /* a POSIX extended regular expression, or NULL */
};

static const char *validate_regex(char *text)
{
	regex_t regex;

	if (!*text || regcomp(&regex, text, REG_EXTENDED | REG_NOSUB) != 0)
		return "not a POSIX extended regular expression";
	regfree(&regex);
	return NULL;
}

static const struct config_key keys[] = {
	{ CONFIG_CHECK_KEY("matches", STRING, struct file_settings, matches),
	  .validate = validate_regex },
	{},
};

static bool has_matching_line(const regex_t *pattern, char *text, size_t length)
{
	/* A NUL ends a line too, as in /proc/PID/cmdline, and so does the CR of a CRLF. */
	for (char *line = text; line < text + length;) {
		char *end = line + strcspn(line, "\r\n");
		char *next = end + (text_after(end, "\r\n") ? 2 : 1);

		*end = '\0';
		if (regexec(pattern, line, 0, NULL, 0) == 0)
			return true;
		line = next;
	}
	return false;
}

static void search(struct probe *probe, const char *path, const char *matches)
{
	auto_free char *text = NULL;
	ssize_t length = file_load(AT_FDCWD, path, MAX_FILE_BYTES, &text);
	regex_t pattern;

	if (length < 0) {
		probe_fail(probe, "expected a line that matches '%s', found: %s", matches,
			   strerror((int)-length));
	} else if (regcomp(&pattern, matches, REG_EXTENDED | REG_NOSUB) != 0) {
		probe_fail(probe, "cannot compile '%s'", matches);
	} else {
		if (!has_matching_line(&pattern, text, (size_t)length))
			probe_fail(probe, "expected a line that matches '%s', found none", matches);
		regfree(&pattern);
	}
}

static void run(struct probe *probe)
{
	const struct file_settings *settings = probe->check->settings;
	const char *path = probe->check->head.title;
	const char *matches = settings->matches;
	struct statx status;

	probe_found(probe, matches ? "matches" : "exists");
	if (matches)
		search(probe, path, matches);
	/* Not access(), which a client answers from its cache after the file or the server is gone.
	 */
	else if (statx(AT_FDCWD, path, AT_STATX_FORCE_SYNC, STATX_MTIME, &status) < 0)
		probe_fail(probe, "expected a file, found: %s", strerror(errno));
}

const struct check_kind check_kind_file = {
	.section = { CONFIG_CHECK_SECTION("file", keys, struct file_settings),
		     .validate_title = config_validate_path },
	.run = run,
};
