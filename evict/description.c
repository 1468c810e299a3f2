#include "evict/description.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "sys/file.h"
#include "sys/log.h"
#include "sys/scope.h"

enum {
	DESCRIPTION_MAX_BYTES = 64 << 10
};

#define UTF8_BOM "\xef\xbb\xbf"

/* Only the shell, which gets the commands, would know what to do with quotes or a comment. */
static bool is_bare(const char *key, const char *value)
{
	static const char *const commands[] = { "checkpoint-command", "after-save",
						"before-resume" };

	return text_index(commands, ARRAY_SIZE(commands), key) >= 0 ||
	       !(strpbrk(value, "\"'\r") || strstr(value, " #") || strstr(value, "\t#"));
}

static int parse_line(struct evict_options *keys, char *line, const char *place)
{
	char *value = text_trim(line);
	if (value[0] == '\0' || value[0] == '#')
		return 0;

	const char *key = text_trim(strsep(&value, "="));
	if (value && !is_bare(key, text_trim(value))) {
		log_error(
			"%s%s: write its value with no quotes, and a comment on a line of its own",
			place, ESCAPED(key));
		return -EINVAL;
	}
	return evict_options_set_key(keys, key, value ? text_trim(value) : NULL, place);
}

static const char *find_error(const struct evict_options *keys)
{
	if (!keys->matches[0] && (keys->match_library || keys->match_memory))
		return "match-library and match-memory only narrow down a match line";
	if (keys->given == 0)
		return "it describes nothing";
	return evict_options_conflict(keys);
}

int description_parse(struct description *description, const char *name, const char *text)
{
	*description = (struct description){ .text = strdup(text),
					     .keys = evict_options_default(PROGRAM_DESCRIPTION) };
	if (!description->text) {
		log_error("out of memory");
		return -ENOMEM;
	}

	(void)text_escape(description->name, sizeof(description->name), basename(name));
	char *suffix = strrchr(description->name, '.');
	if (suffix && suffix != description->name && strcmp(suffix, ".app") == 0)
		*suffix = '\0';

	char *rest = description->text + (text_after(text, UTF8_BOM) ? strlen(UTF8_BOM) : 0);
	for (int line = 1; rest; line++)
		if (parse_line(&description->keys, strsep(&rest, "\n"),
			       TEXT("%s:%d: ", ESCAPED(name), line)) < 0)
			return -EINVAL;

	const char *error = find_error(&description->keys);
	if (error)
		log_error("%s: %s", ESCAPED(name), error);
	return error ? -EINVAL : 0;
}

static int load_file(struct description *description, const char *path)
{
	auto_free char *text = NULL;
	ssize_t length = file_load(AT_FDCWD, path, DESCRIPTION_MAX_BYTES, &text);

	if (length >= 0 && strlen(text) == (size_t)length)
		return description_parse(description, path, text);
	log_error("--app: cannot read %s: %s", ESCAPED(path),
		  length < 0 ? strerror((int)-length) : "it is not a text");
	return length < 0 ? (int)length : -EINVAL;
}

int description_load(struct description *description, const char *name)
{
	char known[TEXT_MAX] = "";

	if (strchr(name, '/'))
		return load_file(description, name);
	for (const struct shipped_description *each = shipped_descriptions; each->name; each++) {
		if (strcasecmp(each->name, name) == 0)
			return description_parse(description, each->name, each->text);
		(void)text_append(known, sizeof(known), "%s, ", each->name);
	}
	log_error("--app: '%s' is not one of %sor a path with a slash", ESCAPED(name), known);
	return -EINVAL;
}

void description_free(struct description *description)
{
	free(description->text);
	*description = (struct description){ 0 };
}

static bool any_matches(const char *glob, char *const words[], size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (fnmatch(glob, words[i], 0) == 0)
			return true;
	return false;
}

static bool line_matches(const char *line, const char *program, char *const words[], size_t count)
{
	char globs[PATH_MAX];
	char *rest = NULL;

	(void)text_copy(globs, sizeof(globs), line);
	const char *glob = strtok_r(globs, " \t", &rest);
	if (!glob || count == 0 || fnmatch(glob, basename(program), 0) != 0)
		return false;
	while ((glob = strtok_r(NULL, " \t", &rest)))
		if (!any_matches(glob, words + 1, count - 1))
			return false;
	return true;
}

bool description_matches(const struct description *description, const char *program,
			 char *const words[], size_t count)
{
	for (const char *const *line = description->keys.matches; *line; line++)
		if (line_matches(*line, program, words, count))
			return true;
	return false;
}
