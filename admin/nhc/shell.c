#include "admin/nhc/shell.h"

#include <string.h>

#include "admin/nhc/arithmetic.h"
#include "admin/nhc/variables.h"

#define NHC_PATH "/sbin:/usr/sbin:/bin:/usr/bin"

struct splitter {
	struct nhc_line *line;
	const char *next;
	bool in_quotes; /* double ones */
	bool has_word;	/* which may be empty, as '' is */
	bool assigns;	/* the line sets variables, and their values are not split */
	size_t length;
	char word[CONFIG_MAX_VALUE_BYTES + 1];
};

bool shell_is_assignment(const char *word)
{
	size_t length = variable_name_length(word);

	return length > 0 && word[length] == '=';
}

static void add_character(struct splitter *splitter, char character)
{
	if (splitter->length == CONFIG_MAX_VALUE_BYTES)
		line_refuse(splitter->line, "a word is longer than %d bytes",
			    CONFIG_MAX_VALUE_BYTES);
	else
		splitter->word[splitter->length++] = character;
	splitter->has_word = true;
}

static void end_word(struct splitter *splitter)
{
	struct nhc_line *line = splitter->line;

	splitter->word[splitter->length] = '\0';
	if (line->words.count == CONFIG_MAX_LIST_ITEMS)
		line_refuse(line, "it has more than %d words", CONFIG_MAX_LIST_ITEMS);
	else if (splitter->has_word)
		line_need(line, strings_add(&line->words, splitter->word));
	splitter->length = 0;
	splitter->has_word = false;
}

static void add_text(struct splitter *splitter, const char *text)
{
	for (; *text; text++)
		add_character(splitter, *text);
}

static void add_value(struct splitter *splitter, const char *value)
{
	for (; *value; value++)
		if (*value == ' ' && !splitter->in_quotes && !splitter->assigns)
			end_word(splitter);
		else
			add_character(splitter, *value);
}

static void expand_arithmetic(struct splitter *splitter, const char **text)
{
	char result[TEXT_MAX];

	arithmetic_take(splitter->line, text, result);
	add_text(splitter, result);
}

/* FALLBACK is that of ${NAME:-FALLBACK}, or NULL. */
static void expand_name(struct splitter *splitter, const char *name, const char *fallback)
{
	struct nhc_line *line = splitter->line;
	const char *value = variable_get(line, name);

	if (value && (*value || !fallback)) {
		bool counts_cpus = strstr(value, " per core") || strstr(value, " per thread");

		line->counts_cpus |= counts_cpus;
		(counts_cpus ? add_text : add_value)(splitter, value);
	} else if (arithmetic_counts_cpus(name)) {
		expand_arithmetic(splitter, &name);
	} else if (strcmp(name, "PATH") == 0) {
		add_value(splitter, NHC_PATH);
	} else if (text_after(name, "HOSTNAME")) {
		line_refuse(line, "$%s differs from node to node", name);
	} else if (fallback) {
		add_value(splitter, fallback);
	} else {
		line->lacks_variable = !line->refusal[0];
		line_refuse(line, "the file does not set %s", name);
	}
}

/* What follows "${". */
static void expand_braces(struct splitter *splitter)
{
	size_t name_length = variable_name_length(splitter->next);
	const char *name = TEXT("%.*s", (int)name_length, splitter->next);
	const char *rest = splitter->next + name_length;
	const char *fallback = text_after(rest, ":-");
	size_t length = fallback ? strcspn(fallback, "}$`'\"\\") : 0;
	const char *end = (fallback ?: rest) + length;

	if (name_length == 0 || *end != '}' || length >= TEXT_MAX) {
		line_refuse(splitter->line, "of the forms of ${...}, only ${NAME} and "
					    "${NAME:-TEXT} are read");
		return;
	}
	splitter->next = end + 1;
	expand_name(splitter, name, fallback ? TEXT("%.*s", (int)length, fallback) : NULL);
}

static bool take(struct splitter *splitter, const char *text)
{
	const char *rest = text_after(splitter->next, text);

	splitter->next = rest ?: splitter->next;
	return rest;
}

/* What follows a dollar sign. */
static void expand(struct splitter *splitter)
{
	size_t length = variable_name_length(splitter->next);
	char first = *splitter->next;

	if (take(splitter, "((")) {
		expand_arithmetic(splitter, &splitter->next);
		if (!take(splitter, "))"))
			line_refuse(splitter->line, "its arithmetic is more than + - * and /");
	} else if (take(splitter, "{")) {
		expand_braces(splitter);
	} else if (length > 0) {
		splitter->next += length;
		expand_name(splitter, TEXT("%.*s", (int)length, splitter->next - length), NULL);
	} else if (first && (strchr("([$?#!*@-0123456789", first) ||
			     (!splitter->in_quotes && strchr("'\"", first)))) {
		line_refuse(splitter->line, "only a shell can expand $%c", first);
	} else {
		add_character(splitter, '$');
	}
}

static void take_single_quoted(struct splitter *splitter)
{
	splitter->has_word = true;
	while (*splitter->next && *splitter->next != '\'')
		add_character(splitter, *splitter->next++);
	if (!take(splitter, "'"))
		line_refuse(splitter->line, "a quote is not closed");
}

/* Whether REST, which follows a brace, makes several words of one, as in /scratch{1,2}. */
static bool expands_braces(const char *rest)
{
	size_t length = strcspn(rest, "} ");

	return rest[length] == '}' && (memchr(rest, ',', length) || memmem(rest, length, "..", 2));
}

static void take_unquoted(struct splitter *splitter, char character)
{
	if (character == ' ')
		end_word(splitter);
	else if (character == '\'')
		take_single_quoted(splitter);
	else if ((character == '#' && !splitter->has_word) ||
		 (character == ';' && !*splitter->next))
		splitter->next += strlen(splitter->next);
	else if (strchr(";&|<>()", character) || (character == '~' && !splitter->has_word) ||
		 (character == '{' && !splitter->assigns && expands_braces(splitter->next)))
		line_refuse(splitter->line, "only a shell can carry out its %c", character);
	else
		add_character(splitter, character);
}

void shell_split(struct nhc_line *line)
{
	struct splitter splitter = {
		.line = line,
		.next = line->command,
		.assigns =
			text_after(line->command, "export ") || shell_is_assignment(line->command),
	};

	while (*splitter.next && !line->refusal[0]) {
		char character = *splitter.next++;

		if (character == '"') {
			splitter.in_quotes = !splitter.in_quotes;
			splitter.has_word = true;
		} else if (character == '$') {
			expand(&splitter);
		} else if (character == '`') {
			line_refuse(line, "only a shell can carry out its `");
		} else if (character == '\\' && *splitter.next &&
			   (!splitter.in_quotes || strchr("$`\"\\", *splitter.next))) {
			add_character(&splitter, *splitter.next++);
		} else if (splitter.in_quotes) {
			add_character(&splitter, character);
		} else {
			take_unquoted(&splitter, character);
		}
	}
	if (splitter.in_quotes)
		line_refuse(line, "a quote is not closed");
	end_word(&splitter);
	line_need(line, strings_add(&line->words, NULL));
}
