#include "evict/pattern.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"

enum {
	PROC_FILE_MAX_BYTES = 16 << 20,
	INPUT_MAX_BYTES = 16 << 20,
};

static void read_words(struct strings *words, pid_t pid, const char *name)
{
	auto_free char *text = NULL;
	ssize_t length =
		file_load(AT_FDCWD, TEXT("/proc/%d/%s", pid, name), PROC_FILE_MAX_BYTES, &text);

	for (ssize_t at = 0; at < length; at += (ssize_t)strlen(text + at) + 1)
		if (strings_add(words, text + at) < 0)
			return;
}

static void read_link(char path[static PATH_MAX], pid_t pid, const char *name)
{
	ssize_t length = readlink(TEXT("/proc/%d/%s", pid, name), path, PATH_MAX - 1);

	path[length > 0 && path[0] == '/' ? length : 0] = '\0';
}

void invocation_read_arguments(struct strings *arguments, pid_t pid)
{
	read_words(arguments, pid, "cmdline");
}

void invocation_read_context(struct invocation *invocation, pid_t pid)
{
	char ours[PATH_MAX];

	read_words(&invocation->environment, pid, "environ");
	read_link(invocation->input_path, pid, "fd/0");
	read_link(invocation->folder, pid, "cwd");
	read_link(ours, getpid(), "cwd");
	if (strcmp(invocation->folder, ours) == 0)
		invocation->folder[0] = '\0';
}

void invocation_load_input(struct invocation *invocation, const char *pattern)
{
	char path[PATH_MAX];
	struct stat file;

	/* Reading a terminal or a pipe would take the input away from the application. */
	if (pattern && !invocation->input &&
	    pattern_expand(path, pattern, invocation, PATTERN_IN_FOLDER) == 0 &&
	    stat(path, &file) == 0 && S_ISREG(file.st_mode))
		(void)file_load(AT_FDCWD, path, INPUT_MAX_BYTES, &invocation->input);
}

void invocation_free(struct invocation *invocation)
{
	strings_free(&invocation->arguments);
	strings_free(&invocation->environment);
	free(take_pointer(invocation->input));
	invocation->folder[0] = invocation->input_path[0] = '\0';
}

/* A value is part of a longer text. It is missing if its length is 0. */
struct value {
	const char *text;
	size_t length;
};

static struct value whole(const char *text)
{
	return (struct value){ text, text ? strlen(text) : 0 };
}

/* Find "NAME=VALUE" in WORDS or, for an option, NAME and then a word that is no option. */
static struct value find_in_words(const struct strings *words, const char *name)
{
	for (size_t i = 0; i < words->count; i++) {
		const char *rest = text_after(words->items[i], name);
		const char *next = i + 1 < words->count ? words->items[i + 1] : "";

		if (rest && rest[0] == '=')
			return whole(rest + 1);
		if (rest && !rest[0] && name[0] == '-' && next[0] != '-')
			return whole(next);
	}
	return whole(NULL);
}

/* AT follows a key. The value may come after an equals sign, and may be quoted. */
static struct value value_after_key(const char *at)
{
	at += strspn(at, " \t=");
	if (*at == '\'' || *at == '"')
		return (struct value){ at + 1, strcspn(at + 1, *at == '"' ? "\"\n" : "'\n") };
	return (struct value){ at, strcspn(at, " \t\r\n,") };
}

/* This is loose enough for Fortran's namelists and for files of commands. */
static struct value find_in_input(const char *input, const char *key)
{
	size_t length = strlen(key);

	for (const char *at = input; at && *at;) {
		size_t word = strcspn(at, " \t\r\n,=#!");

		if (word == length && strncasecmp(at, key, length) == 0)
			return value_after_key(at + length);
		at += *at == '#' || *at == '!' ? strcspn(at, "\n") : MAX(word, 1);
	}
	return whole(NULL);
}

static struct value look_up(const char *alternative, const struct invocation *invocation)
{
	if (alternative[0] == '-')
		return find_in_words(&invocation->arguments, alternative);
	if (alternative[0] == '$')
		return find_in_words(&invocation->environment, alternative + 1);
	if (alternative[0] == '@')
		return find_in_input(invocation->input, alternative + 1);
	return whole(strcmp(alternative, "<") == 0 ? invocation->input_path : alternative);
}

static int append_value(char path[static PATH_MAX], struct value value, unsigned int flags)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < value.length; i++) {
		bool special = (flags & PATTERN_GLOB) && strchr("*?[]{},\\", value.text[i]);
		rc = text_append(path, PATH_MAX, "%s%c", special ? "\\" : "", value.text[i]);
	}
	return rc;
}

static int append_first_value(char path[static PATH_MAX], char *alternatives,
			      const struct invocation *invocation, unsigned int flags)
{
	while (alternatives) {
		if (!alternatives[0])
			return 0;
		const struct value value = look_up(strsep(&alternatives, "|"), invocation);
		if (value.length > 0)
			return append_value(path, value, flags);
	}
	return -ENOENT;
}

static int put_in_folder(char path[static PATH_MAX], const char *folder, unsigned int flags)
{
	char full[PATH_MAX] = "";

	if (!(flags & PATTERN_IN_FOLDER) || !folder[0] || path[strspn(path, "{")] == '/')
		return 0;
	return append_value(full, whole(folder), flags) ?:
		       text_append(full, sizeof(full), "/%s", path) ?:
		       text_copy(path, PATH_MAX, full);
}

int pattern_expand(char path[static PATH_MAX], const char *pattern,
		   const struct invocation *invocation, unsigned int flags)
{
	char copy[PATH_MAX];
	int rc = text_copy(copy, sizeof(copy), pattern);

	path[0] = '\0';
	for (char *at = copy; rc == 0 && at && *at;) {
		if (text_after(at, "%{")) {
			at += strlen("%{");
			rc = append_first_value(path, strsep(&at, "}"), invocation, flags);
		} else if (text_after(at, "%r")) {
			at += strlen("%r");
			rc = text_append(path, PATH_MAX, "%d", MAX(invocation->rank, 0));
		} else {
			rc = text_append(path, PATH_MAX, "%c", *at++);
		}
	}
	return rc ?: put_in_folder(path, invocation->folder, flags);
}

/* AT follows a "%{". */
static const char *alternatives_error(const char *at)
{
	do {
		size_t length = strcspn(at, "|{}");

		if (at[length] == '\0' || at[length] == '{')
			return "a pattern: a %{ is not closed";
		bool is_empty_default = at[-1] == '|' && at[0] == '}';
		if ((length == 0 && !is_empty_default) || (length == 1 && strchr("-@$", at[0])))
			return "a pattern: an alternative in %{...} names nothing";
		at += length;
	} while (*at++ == '|');
	return NULL;
}

static const char *glob_error(const char *at)
{
	int depth = 0;

	for (; *at; at += at[0] == '\\' && at[1] ? 2 : 1) {
		if (*at == '[' && !strchr(at, ']'))
			return "a pattern: a [ is not closed";
		depth += (*at == '{') - (*at == '}' && depth > 0);
	}
	return depth > 0 ? "a pattern: a { is not closed" : NULL;
}

const char *pattern_error(const char *pattern, unsigned int flags)
{
	const char *error = strlen(pattern) >= PATH_MAX ? "short enough for a path" : NULL;

	for (const char *at = pattern; !error && (at = strstr(at, "%{"));) {
		at += strlen("%{");
		error = alternatives_error(at);
	}
	return error || !(flags & PATTERN_GLOB) ? error : glob_error(pattern);
}
