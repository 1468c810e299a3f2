/* NHC's checks of file systems and files. */
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "admin/nhc/section.h"
#include "admin/nhc/stock.h"
#include "sys/scope.h"

struct mount_request {
	struct strings paths;
	struct strings options;
	const char *source;
	const char *type;
	bool automounts;
	bool remounts;
	char *mount_options;
	char *action;
};

static void mount_request_free(struct mount_request *request)
{
	strings_free(&request->paths);
	strings_free(&request->options);
}

/* To NHC a pattern is for all of the options, and to the mount check a plain name is one. */
static void add_options(struct nhc_line *line, struct strings *options, const char *pattern)
{
	const char *plain = line_pattern(line, pattern) + (*pattern == '!');
	char whole[CONFIG_MAX_VALUE_BYTES + sizeof("/^$/")];

	if (*plain != '/' && !strpbrk(plain, "*?[")) {
		(void)text_format(whole, sizeof(whole), "%s/^%s$/", plain > pattern ? "!" : "",
				  plain);
		line_need(line, strings_add(options, whole));
	} else {
		line_need(line, strings_add(options, pattern));
	}
}

static void read_mount_options(struct nhc_line *line, struct mount_request *request)
{
	for (int letter; (letter = line_option(line, "0rE:F:O:e:f:o:s:t:"));) {
		const char **pattern = letter == 's' ? &request->source : &request->type;

		request->automounts |= letter == 'F';
		if (letter == 'f' || letter == 'F')
			line_need(line, strings_add(&request->paths, optarg));
		else if (letter == 'o')
			add_options(line, &request->options, optarg);
		else if ((letter == 's' || letter == 't') && *pattern)
			line_refuse(line, "a mount check takes one pattern for -%c", letter);
		else if (letter == 's' || letter == 't')
			*pattern = line_pattern(line, optarg);
		else if (letter == '0')
			line->only_warns = true;
		else if (letter == 'r')
			request->remounts = true;
		else if (letter == 'O')
			request->mount_options = optarg;
		else if (letter == 'e')
			request->action = optarg;
		else
			line_refuse_option(line, letter);
	}

	struct config_list paths = line_operands(line, request->paths.count ? NULL : "mount point");
	for (size_t i = 0; i < paths.count; i++)
		line_need(line, strings_add(&request->paths, paths.items[i]));
	if (request->remounts && request->action)
		line_refuse(line, "a check has one repair, so -r and -e do not go together");
}

static void set_remount(struct nhc_line *line, char *path, char *options)
{
	if (options)
		SECTION_SET_REPAIR(
			line, "/bin/sh", "-c",
			"mountpoint -q \"$0\" && again=remount,; mount -o \"$again$1\" \"$0\"",
			path, options);
	else
		SECTION_SET_REPAIR(line, "/bin/mount", path);
}

/* READ_ONLY is that key's value, or NULL. */
static void translate_mount(struct nhc_line *line, const char *read_only)
{
	__attribute__((cleanup(mount_request_free))) struct mount_request request = { 0 };

	if (*line_word(line, 1) == '/') {
		line_need(line, strings_add(&request.paths, line_word(line, 1)));
		request.source = line_pattern(line, line_word(line, 2));
		request.type = line_pattern(line, line_word(line, 3));
		if (!read_only && *line_word(line, 4))
			add_options(line, &request.options, line_word(line, 4));
	} else {
		read_mount_options(line, &request);
	}

	for (size_t i = 0; i < request.paths.count && !line->refusal[0]; i++) {
		section_open(line, "mount", request.paths.items[i]);
		section_set_text(line, "type", request.type);
		section_set_text(line, "source", request.source);
		section_set_list(line, "options", request.options.items, request.options.count);
		if (read_only)
			section_set(line, "read_only", "%s", read_only);
		/* NHC reads only the mount table, so a slow server drains no node. */
		if (request.automounts)
			section_set_whole_timeout(line);
		else
			section_set(line, "must_answer", "no");
		if (request.remounts)
			set_remount(line, request.paths.items[i], request.mount_options);
		if (request.action)
			SECTION_SET_REPAIR(line, "/bin/bash", "-c", request.action);
	}
}

static void fs_mount(struct nhc_line *line)
{
	translate_mount(line, NULL);
}

static void fs_mount_rw(struct nhc_line *line)
{
	translate_mount(line, "no");
}

static void fs_mount_ro(struct nhc_line *line)
{
	translate_mount(line, "yes");
}

/* NHC looks for the path in the list that df prints, and passes if it is not there. */
static void open_space(struct nhc_line *line)
{
	section_open(line, "space", line_word(line, 1));
	if (strcmp(line_word(line, 1), "/") != 0)
		section_set(line, "only_if_mounted", "yes");
	section_set_whole_timeout(line);
}

/* NHC compares the share in use as df prints it, which is rounded up. */
static void set_most_used(struct nhc_line *line, const char *key, int64_t percent)
{
	if (percent <= 0)
		line_refuse(line, "it fails on any file system that is not empty");
	section_set(line, key, "%" PRId64 "%%", percent);
}

static bool is_share(const struct nhc_line *line)
{
	return strchr(line_word(line, 2), '%');
}

static int64_t read_share(struct nhc_line *line)
{
	return (int64_t)line_percent(line, line_word(line, 2));
}

static void fs_free(struct nhc_line *line)
{
	open_space(line);
	if (is_share(line))
		set_most_used(line, "max_used", 100 - read_share(line));
	else
		section_set_kib(line, "min_free", line_kib(line, line_word(line, 2)));
}

static void fs_ifree(struct nhc_line *line)
{
	open_space(line);
	if (is_share(line))
		set_most_used(line, "max_used_inodes", 100 - read_share(line));
	else
		section_set_number(line, "min_free_inodes", line_count(line, line_word(line, 2)));
}

/* This one and the next fail at their limit, not above it. */
static void fs_used(struct nhc_line *line)
{
	open_space(line);
	if (is_share(line))
		set_most_used(line, "max_used", read_share(line) - 1);
	else
		section_set_kib(line, "max_used", (line_kib(line, line_word(line, 2)) ?: 1) - 1);
}

static void fs_iused(struct nhc_line *line)
{
	open_space(line);
	if (is_share(line))
		set_most_used(line, "max_used_inodes", read_share(line) - 1);
	else
		section_set_number(line, "max_used_inodes",
				   (line_count(line, line_word(line, 2)) ?: 1) - 1);
}

static void fs_size(struct nhc_line *line)
{
	open_space(line);
	if (*line_word(line, 2))
		section_set_kib(line, "min_size", line_kib(line, line_word(line, 2)));
	if (*line_word(line, 3))
		section_set_kib(line, "max_size", line_kib(line, line_word(line, 3)));
}

static void open_file(struct nhc_line *line, const char *path)
{
	section_open(line, "file", path);
	section_set_whole_timeout(line);
}

static void file_contents(struct nhc_line *line)
{
	struct config_list words = line_operands(line, "file");
	bool needs_a_line = false;

	if (words.count == 0)
		return;
	for (size_t i = 1; i < words.count; i++)
		needs_a_line |= *line_pattern(line, words.items[i]) != '!';
	open_file(line, words.items[0]);
	section_set_list(line, "lines", words.items + 1, words.count - 1);
	if (!needs_a_line)
		section_set(line, "may_be_missing", "yes");
}

/* What the operators of test(1) ask of a file. -a and -e ask only that it exists. */
static const struct test_operator {
	char letter;
	const char *key;
	const char *value;
} test_operators[] = {
	{ 'f', "type", "regular" }, { 'd', "type", "directory" }, { 'h', "type", "symlink" },
	{ 'L', "type", "symlink" }, { 'c', "type", "character" }, { 'b', "type", "block" },
	{ 'p', "type", "fifo" },    { 'S', "type", "socket" },	  { 's', "min_size", "1B" },
	{ 'O', "owner", "0" },	    { 'G', "group", "0" },	  { '!', "forbidden", "yes" },
};

/* LETTERS has each operator once. */
static void set_test_operators(struct nhc_line *line, const char *letters)
{
	unsigned bits = (strchr(letters, 'u') ? S_ISUID : 0U) |
			(strchr(letters, 'g') ? S_ISGID : 0U) |
			(strchr(letters, 'k') ? S_ISVTX : 0U);
	const char *access = TEXT("%s%s%s", strchr(letters, 'r') ? ", read" : "",
				  strchr(letters, 'w') ? ", write" : "",
				  strchr(letters, 'x') ? ", execute" : "");

	for (size_t i = 0; i < ARRAY_SIZE(test_operators); i++)
		if (strchr(letters, test_operators[i].letter))
			section_set(line, test_operators[i].key, "%s", test_operators[i].value);
	if (bits)
		section_set(line, "mode_has", "%04o", bits);
	if (*access)
		section_set(line, "access", "{%s}", access + strlen(", "));
}

static void file_test(struct nhc_line *line)
{
	struct config_list words = line_operands(line, "file");
	char letters[32] = "";
	size_t files = 0;

	for (size_t i = 0; i < words.count; i++) {
		const char *word = words.items[i];

		if (word[0] != '-')
			files++;
		else if (strlen(word) != 2 || !strchr("abcdefghkprsuwxOGLS!", word[1]))
			line_refuse(line, "no check has the like of the test %s", word);
		else if (!strchr(letters, word[1]))
			(void)text_append(letters, sizeof(letters), "%c", word[1]);
	}
	if (files == 0 || !letters[strspn(letters, "!")])
		line_refuse(line, "it needs a test and a file");
	if (files > 1 && strchr(letters, '!'))
		line_refuse(line, "with -!, NHC fails only if all of its files pass the tests");

	for (size_t i = 0; i < words.count && !line->refusal[0]; i++) {
		if (words.items[i][0] == '-')
			continue;
		open_file(line, words.items[i]);
		set_test_operators(line, letters);
	}
}

/* As the shell's arithmetic reads it: 0644 is octal, 0x1a hexadecimal and 644 decimal. */
static unsigned long read_literal(struct nhc_line *line, const char *text)
{
	char *end = NULL;
	unsigned long number = strtoul(text, &end, 0);

	if (end == text || *end)
		line_refuse(line, "'%s' is not a number", text);
	return number;
}

static void set_mode(struct nhc_line *line, const char *key, const char *text)
{
	if (!text)
		return;

	unsigned long mode = read_literal(line, text);
	if (*text != '0')
		line_note(line, "NHC reads the mode %s as decimal, which is %04lo", text, mode);
	section_set(line, key, "%04lo", mode);
}

static void file_stat(struct nhc_line *line)
{
	const char *given[UCHAR_MAX + 1] = { 0 };

	for (int letter; (letter = line_option(line, "D:G:M:N:O:T:U:d:g:m:n:o:t:u:"));) {
		if (strchr("DdNOo", letter))
			line_refuse_option(line, letter);
		given[letter] = optarg;
	}
	if (!given['t'] != !given['T'])
		line_refuse(line, "a file check takes the major and the minor number together");

	struct config_list paths = line_operands(line, "file");
	for (size_t i = 0; i < paths.count && !line->refusal[0]; i++) {
		open_file(line, paths.items[i]);
		section_set(line, "follow_link", "no");
		set_mode(line, "mode", given['m']);
		set_mode(line, "mode_has", given['M']);
		section_set_text(line, "owner", given['u'] ?: given['U']);
		section_set_text(line, "group", given['g'] ?: given['G']);
		if (given['t'] && given['T'])
			section_set(line, "device", "'%lu:%lu'", read_literal(line, given['t']),
				    read_literal(line, given['T']));
		if (given['n'])
			section_set(line, "max_age", "%" PRIu64 "s", line_number(line, given['n']));
	}
}

const struct stock_check stock_files[] = {
	{ "check_fs_mount", .translate = fs_mount },
	{ "check_fs_mount_rw", .translate = fs_mount_rw },
	{ "check_fs_mount_ro", .translate = fs_mount_ro },
	{ "check_fs_free", .translate = fs_free },
	{ "check_fs_ifree", .translate = fs_ifree },
	{ "check_fs_used", .translate = fs_used },
	{ "check_fs_iused", .translate = fs_iused },
	{ "check_fs_size", .translate = fs_size },
	{ "check_file_contents", .translate = file_contents },
	{ "check_file_test", .translate = file_test },
	{ "check_file_stat", .translate = file_stat },
	{ "check_fs_inodes", .refusal = "the space check counts free and used inodes, not all" },
	{},
};
