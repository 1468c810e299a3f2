/* NHC's checks that run a program. Each becomes a command check. */
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "admin/nhc/section.h"
#include "admin/nhc/stock.h"
#include "admin/nhc/variables.h"
#include "sys/scope.h"

#define NO_MOAB "no check knows Moab or TORQUE"

/* The kinds of entry that dmidecode prints, by their numbers. */
static const char *const dmi_types[] = {
	[0] = "BIOS Information",    [1] = "System Information",    [2] = "Base Board Information",
	[3] = "Chassis Information", [4] = "Processor Information", [17] = "Memory Device",
};

static void add_words(struct nhc_line *line, struct strings *words, struct config_list more)
{
	for (size_t i = 0; i < more.count; i++)
		line_need(line, strings_add(words, more.items[i]));
}

/* Add the words of TEXT, which spaces separate. */
static void add_split(struct nhc_line *line, struct strings *words, const char *text)
{
	char copy[CONFIG_MAX_VALUE_BYTES + 1];
	char *rest = NULL;

	(void)text_copy(copy, sizeof(copy), text);
	for (char *word = strtok_r(copy, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
		line_need(line, strings_add(words, word));
}

/* env finds a program that has no path, and gives it the variables that the file exports. */
static void open_command(struct nhc_line *line, const struct strings *words)
{
	auto_strings struct strings run = { 0 };

	if (words->count == 0 || text_after(words->items[0], "check_")) {
		line_refuse(line, "it names no program");
		return;
	}

	const char *program = words->items[0];
	const char *slash = strrchr(program, '/');
	line_need(line, strings_add(&run, "/usr/bin/env"));
	variables_add_exported(line, &run);

	size_t first = run.count == 1 && *program == '/';
	add_words(line, &run, (struct config_list){ words->items, words->count });
	section_open(line, "command", slash ? slash + 1 : program);
	section_set_list(line, "run", run.items + first, run.count - first);
}

void stock_translate_program(struct nhc_line *line)
{
	open_command(line, &(struct strings){ line->words.items, line->words.count - 1 });
	section_set_whole_timeout(line);
}

/* PROGRAM is what runs unless -e names another; NULL if the operands are the program. */
static void translate_command(struct nhc_line *line, const char *letters, const char *program)
{
	auto_strings struct strings patterns = { 0 };
	auto_strings struct strings words = { 0 };
	uint64_t exit_code = 0;
	uint64_t seconds = 0;

	/* -C and -M only word the message, and -O keeps the output for a site's own function. */
	for (int letter; (letter = line_option(line, letters));) {
		if (letter == 'm')
			line_need(line, strings_add(&patterns, line_pattern(line, optarg)));
		else if (letter == 'e')
			program = optarg;
		else if (letter == 'r')
			exit_code = line_number(line, optarg);
		else if (letter == 't')
			seconds = line_number(line, optarg);
	}

	struct config_list operands = line_operands(line, NULL);
	if (!program && operands.count == 1 && strchr(operands.items[0], ' ')) {
		program = operands.items[0];
		line_note(line, "NHC takes the quoted command for a file's name; here it is split");
	}
	if (program)
		add_split(line, &words, program);
	else
		add_words(line, &words, operands);

	open_command(line, &words);
	section_set_list(line, "output", patterns.items, patterns.count);
	if (exit_code > 0)
		section_set_number(line, "exit_code", exit_code);
	if (seconds > 0)
		section_set(line, "timeout", "%" PRIu64 "s", seconds);
}

static void cmd_output(struct nhc_line *line)
{
	translate_command(line, "C:M:O:e:m:r:t:", NULL);
}

static void cmd_status(struct nhc_line *line)
{
	translate_command(line, "C:r:t:", NULL);
}

static void cmd_dmesg(struct nhc_line *line)
{
	translate_command(line, "M:e:m:r:t:", "dmesg");
	line_note(line, "a kernel_log check would not read the whole log each time");
}

static void net_ping(struct nhc_line *line)
{
	const char *given[UCHAR_MAX + 1] = { ['c'] = "1", ['t'] = "2", ['w'] = "1" };

	for (int letter; (letter = line_option(line, "I:W:c:i:s:t:w:"));)
		given[letter] = optarg;

	struct config_list targets = line_operands(line, "host");
	for (size_t i = 0; i < targets.count && !line->refusal[0]; i++) {
		auto_strings struct strings words = { 0 };

		add_split(line, &words, "ping -q -n");
		for (const char *letter = "IWcistw"; *letter; letter++)
			if (given[(int)*letter])
				add_split(line, &words,
					  TEXT("-%c %s", *letter, given[(int)*letter]));
		line_need(line, strings_add(&words, targets.items[i]));
		open_command(line, &words);
		section_set_whole_timeout(line);
	}
}

/* The variable NAME can replace PROGRAM, and NAME_ARGS its ARGUMENTS. */
static void translate_gpu_tool(struct nhc_line *line, const char *name, const char *program,
			       const char *arguments)
{
	auto_strings struct strings words = { 0 };

	add_split(line, &words, variable_get(line, name) ?: program);
	add_split(line, &words, variable_get(line, TEXT("%s_ARGS", name)) ?: arguments);
	open_command(line, &words);
	section_set_whole_timeout(line);
	line_note(line, "the gpu check finds more than %s does, and needs no program", program);
}

static void nv_healthmon(struct nhc_line *line)
{
	translate_gpu_tool(line, "NVIDIA_HEALTHMON", "nvidia-healthmon", "-e -v");
}

static void nvsmi_healthmon(struct nhc_line *line)
{
	translate_gpu_tool(line, "NVIDIA_SMI_HEALTHMON", "nvidia-smi", "");
}

/* The operands as one pattern, which a first operand of ! negates. Returns whether it does. */
static bool join_pattern(struct nhc_line *line, char pattern[static TEXT_MAX])
{
	struct config_list words = line_operands(line, "pattern");
	size_t first = words.count > 0 && strcmp(words.items[0], "!") == 0;

	*pattern = '\0';
	for (size_t i = first; i < words.count; i++)
		if (text_append(pattern, TEXT_MAX - 2, "%s%s", i > first ? " " : "",
				words.items[i]))
			line_refuse(line, "its pattern is too long");
	if (*line_pattern(line, pattern) == '!')
		line_refuse(line, "its pattern is true of nearly any line; was '! PATTERN' meant?");
	return first > 0;
}

static void open_dmidecode(struct nhc_line *line, const char *command, char *pattern)
{
	auto_strings struct strings words = { 0 };

	add_split(line, &words, command);
	open_command(line, &words);
	section_set_list(line, "output", &pattern, 1);
}

static void dmi_raw_data_match(struct nhc_line *line)
{
	char pattern[TEXT_MAX];
	bool negated = join_pattern(line, pattern);

	open_dmidecode(line, "dmidecode", TEXT("%s%s", negated ? "!" : "", pattern));
}

/* NHC matches "TYPE: FIELD: VALUE", where dmidecode prints a tab and "FIELD: VALUE". */
static void dmi_data_match(struct nhc_line *line)
{
	char pattern[TEXT_MAX];
	const char *type = "";
	bool negated = false;

	for (int letter; (letter = line_option(line, "!h:nt:"));) {
		if (letter == 'h')
			line_refuse_option(line, letter);
		else if (letter == 't')
			type = optarg;
		else
			negated = true;
	}
	negated |= join_pattern(line, pattern);

	for (size_t number = 0; number < ARRAY_SIZE(dmi_types); number++) {
		const char *name = dmi_types[number];
		if (!name)
			continue;

		bool is_named = strcmp(type, name) == 0 || strcmp(type, TEXT("%zu", number)) == 0;
		const char *field = text_after(pattern, TEXT("%s: ", name));
		if (!field && is_named && *pattern == '*' && !strstr(pattern, name))
			field = pattern;
		if (field && (is_named || !*type) && strchr(field, ':') == strrchr(field, ':')) {
			open_dmidecode(line, TEXT("dmidecode --type %zu", number),
				       TEXT("%s%s%s", negated ? "!" : "",
					    field > pattern ? "?" : "", field));
			return;
		}
	}
	line_refuse(line, "only a glob for one field of a common DMI type is translated");
}

const struct stock_check stock_commands[] = {
	{ "check_cmd_output", .translate = cmd_output },
	{ "check_cmd_status", .translate = cmd_status },
	{ "check_cmd_dmesg", .translate = cmd_dmesg },
	{ "check_net_ping", .translate = net_ping },
	{ "check_nv_healthmon", .translate = nv_healthmon },
	{ "check_nvsmi_healthmon", .translate = nvsmi_healthmon },
	{ "check_dmi_raw_data_match", .translate = dmi_raw_data_match },
	{ "check_dmi_data_match", .translate = dmi_data_match },
	{ "check_moab_sched", .refusal = NO_MOAB },
	{ "check_moab_rm", .refusal = NO_MOAB },
	{ "check_moab_torque", .refusal = NO_MOAB },
	{},
};
