#include "admin/warnings.h"

#include <ctype.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>

#include "config/schema.h"
#include "config/validate.h"
#include "drain/drain.h"
#include "slurm/hostlist.h"
#include "sys/child.h"
#include "sys/scope.h"
#include "sys/units.h"

#define LIST_HINT "a list is written {a, b}"

enum {
	MAX_WARNINGS = 256, /* any more show once these are fixed */
	SEARCH_MS = 10000,
};

struct warning {
	const char *name;
	struct config_origin origin;
	char cause[TEXT_MAX];
	int64_t needed_ms; /* the deadline that would cure it, or 0 */
};

/* The name service and a program's file system can hang, so a child searches, and shares this. */
struct warning_search {
	const struct config *config;
	struct warning waiting; /* for the case that the present question gets no answer */
	struct warning found[MAX_WARNINGS];
	size_t count;
};

/* A string, or an item of a list, and the key that it is given for. */
struct value {
	const struct config_key *key;
	const char *text;
	struct config_origin origin;
};

static void add(struct warning_search *search, const struct warning *warning)
{
	if (search->count < MAX_WARNINGS)
		search->found[search->count++] = *warning;
}

static struct warning describe(const char *name, struct value value, const char *cause)
{
	struct warning warning = { .name = name, .origin = value.origin };

	(void)text_printed(warning.cause, "%s '%.200s': %s", value.key->name, ESCAPED(value.text),
			   cause);
	return warning;
}

static void warn(struct warning_search *search, const char *name, struct value value,
		 const char *cause)
{
	struct warning warning = describe(name, value, cause);

	add(search, &warning);
}

/* Whether TEXT reads as "[a]", "(a)", "{a}" or "a b". The glob "[a-z]*[0-9]" does not. */
static bool looks_like_list(const char *text)
{
	const char *close = strpbrk(text, "])}");

	return strchr(text, ' ') || (strspn(text, "[({") > 0 && close && !close[1]);
}

/* Names. */

static bool is_id(const char *name)
{
	return name[strspn(name, "0123456789")] == '\0';
}

/* A uid needs no account. A gid needs a group, or its members cannot be told. */
static bool name_exists(const struct config_key *key, const char *name)
{
	if (key->validate == config_validate_user)
		return is_id(name) || getpwnam(name);
	return is_id(name) ? getgrgid((gid_t)strtoul(name, NULL, 10)) : getgrnam(name);
}

static void check_name(struct warning_search *search, struct value value)
{
	char lower[TEXT_MAX];
	char cause[TEXT_MAX];

	search->waiting = describe("unknown-name", value, "the name service does not answer");
	if (name_exists(value.key, value.text))
		return;

	(void)text_copy(lower, sizeof(lower), value.text);
	for (char *letter = lower; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	(void)text_printed(cause,
			   value.key->validate == config_validate_user
				   ? "there is no such user"
				   : "there is no such group, so every user's cleanup stays owed");
	if (name_exists(value.key, lower))
		(void)text_append(cause, sizeof(cause), "; did you mean '%s'?", ESCAPED(lower));
	else if (looks_like_list(value.text))
		(void)text_append(cause, sizeof(cause), "; " LIST_HINT);
	warn(search, "unknown-name", value, cause);
}

static void check_text(struct warning_search *search, struct value value)
{
	config_validator *validate = value.key->validate;

	if (validate == config_validate_user || validate == config_validate_group)
		check_name(search, value);
	else if (validate == config_validate_host_list && hostlist_holds(value.text, "") < 0)
		warn(search, "bad-list", value, "a range is not of the form 1-16");
	/* A list without a validator is a program's arguments, which may be anything. */
	else if (validate && config_key_is_list(value.key) && looks_like_list(value.text))
		warn(search, "bad-list", value, "this is read as one item; " LIST_HINT);
}

/* The strings and the lists in RECORD. */
static void check_texts(struct warning_search *search, const struct config_section *section,
			const void *record)
{
	const struct config *config = search->config;
	const struct config_key *key = NULL;

	for (size_t i = 0; (key = config_key_at(section, i)); i++) {
		struct config_field field = config_field_of(key, record);
		const struct config_list *list = field.value;

		if (key->type == CONFIG_STRING && config_field_is_set(field))
			check_text(search, (struct value){ key, *(const char **)field.value,
							   config_origin_of(config, field.value) });
		for (size_t k = 0; key->type == CONFIG_LIST && k < list->count; k++)
			check_text(search,
				   (struct value){ key, list->items[k],
						   config_origin_of(config, list->items[k]) });
	}
}

/* Programs. */

static void check_program(struct warning_search *search, const struct config_head *head,
			  const char *key_name)
{
	const struct config_key *key = config_key_find(head->section, key_name);
	const struct config_list *run = key ? config_field_of(key, head).value : NULL;
	if (!run || run->count == 0 || head->elsewhere || search->config->is_preview)
		return;

	struct value value = { key, run->items[0],
			       config_origin_of(search->config, run->items[0]) };

	search->waiting = describe("no-program", value, "its file system does not answer");
	const char *why = config_program_problem(value.text);
	if (why && strchr(value.text, ' '))
		warn(search, "no-program", value,
		     TEXT("%s; there is no shell, so write {'/bin/program', 'argument'}", why));
	else if (why)
		warn(search, "no-program", value, why);
}

/* Waits. */

static void check_timeout(struct warning_search *search, const struct config_head *head,
			  const int64_t *timeout_ms)
{
	const struct config *config = search->config;
	int64_t left_ms = drain_leave_time(config, (struct deadline){ config->deadline_ms }).at_ms;
	struct warning warning = { .name = "long-timeout",
				   .origin = config_origin_of(config, timeout_ms),
				   .needed_ms = *timeout_ms + config->drain.timeout_ms };

	if (*timeout_ms <= left_ms)
		return;
	if (!warning.origin.file)
		warning.origin = (struct config_origin){ head->file, head->line };
	(void)text_printed(
		warning.cause,
		"%s%s%.200s has a timeout of %s, but the deadline of %s ends it after %s",
		head->section->name, head->title ? " " : "", ESCAPED(head->title ?: ""),
		DURATION_TEXT(*timeout_ms), DURATION_TEXT(config->deadline_ms),
		DURATION_TEXT(left_ms));
	add(search, &warning);
}

static void check_kill_waits(struct warning_search *search)
{
	const struct config *config = search->config;
	const int64_t *const durations[] = { &config->deadline_ms, &config->processes.kill_wait_ms,
					     &config->processes.grace_ms,
					     &config->drain.timeout_ms };
	struct warning warning = { .name = "short-deadline",
				   .needed_ms = config->processes.grace_ms +
						config->processes.kill_wait_ms +
						config->drain.timeout_ms };

	if (!config->processes.enabled || config->deadline_ms >= warning.needed_ms)
		return;
	/* The defaults agree, so a file sets one of these. */
	for (size_t i = 0; !warning.origin.file && i < ARRAY_SIZE(durations); i++)
		warning.origin = config_origin_of(config, durations[i]);
	(void)text_printed(warning.cause,
			   "the deadline of %s is too short to wait for a stuck process and then "
			   "drain the node: grace, kill_wait and the drain's timeout make %s",
			   DURATION_TEXT(config->deadline_ms), DURATION_TEXT(warning.needed_ms));
	add(search, &warning);
}

static void check_waits(struct warning_search *search)
{
	const struct config *config = search->config;

	check_kill_waits(search);
	for (size_t i = 0; i < config->action_count; i++)
		check_timeout(search, &config->actions[i].head, &config->actions[i].timeout_ms);
	for (size_t i = 0; i < config->check_count; i++)
		if (config->checks[i].when != CONFIG_WHEN_IDLE)
			check_timeout(search, &config->checks[i].head,
				      &config->checks[i].timeout_ms);
}

/* Sections. */

/* Whether LATER looks as if it were meant to override EARLIER, with which it does not merge. */
static bool seems_to_override(const struct config_head *later, const struct config_head *earlier)
{
	return later->section == earlier->section && later->file != earlier->file &&
	       strcmp(later->title ?: "", earlier->title ?: "") == 0 &&
	       !config_text_of(later, "name") && !config_text_of(earlier, "name") &&
	       (!config_text_of(later, "nodes") || !config_text_of(earlier, "nodes"));
}

static void check_overlaps(struct warning_search *search, const struct config_array *array)
{
	for (size_t i = 0; i < config_array_count(search->config, array); i++) {
		const struct config_head *later = config_array_at(search->config, array, i);
		struct warning warning = { .name = "no-override",
					   .origin = { later->file, later->line } };

		for (size_t k = 0; k < i; k++) {
			const struct config_head *earlier =
				config_array_at(search->config, array, k);
			if (!seems_to_override(later, earlier))
				continue;
			(void)text_printed(
				warning.cause,
				"this %s is for other nodes than the one at %.200s:%u, so "
				"both apply; to override that, put nodes at the top of "
				"the file instead",
				later->section->name, ESCAPED(earlier->file), earlier->line);
			add(search, &warning);
		}
	}
}

static int search_in_child(void *data)
{
	struct warning_search *search = data;
	const struct config *config = search->config;
	const struct config_section *section = NULL;

	check_texts(search, &config_top_level, config);
	for (size_t i = 0; (section = config_section_at(i)); i++)
		if (!section->array)
			check_texts(search, section, config);
	for (const struct config_array *array = config_arrays;
	     array < config_arrays + CONFIG_ARRAYS; array++) {
		for (size_t i = 0; i < config_array_count(config, array); i++) {
			const struct config_head *head = config_array_at(config, array, i);

			check_texts(search, head->section, head);
		}
	}
	for (size_t i = 0; i < config->action_count; i++)
		check_program(search, &config->actions[i].head, "run");
	for (size_t i = 0; i < config->check_count; i++) {
		check_program(search, &config->checks[i].head, "run");
		check_program(search, &config->checks[i].head, "repair");
	}
	return 0;
}

static json_t *warning_to_json(const struct warning *warning)
{
	char mend[TEXT_MAX];

	(void)text_printed(mend, "deadline = %s", DURATION_TEXT(warning->needed_ms));
	return json_pack("{ss ss si ss ss?}", "warning", warning->name, "file",
			 ESCAPED(warning->origin.file), "line", (int)warning->origin.line, "cause",
			 warning->cause, "mend", warning->needed_ms > 0 ? mend : NULL);
}

json_t *warnings_find(const struct config *config)
{
	struct warning_search *search = shared_alloc(sizeof(*search));
	if (!search)
		return NULL;

	search->config = config;
	check_waits(search);
	check_overlaps(search, &config_arrays[CONFIG_ARRAY_ACTIONS]);
	check_overlaps(search, &config_arrays[CONFIG_ARRAY_CHECKS]);
	int rc = child_call(search_in_child, search, deadline_in(SEARCH_MS));
	if (rc < 0 && search->waiting.name)
		add(search, &search->waiting);

	json_t *warnings = json_array();
	int failed = rc < 0 && !search->waiting.name;
	for (size_t i = 0; i < search->count; i++)
		failed |= json_array_append_new(warnings, warning_to_json(&search->found[i]));
	shared_free(search, sizeof(*search));
	return config_json_unless(failed, warnings);
}

char *warning_text(char buffer[static WARNING_TEXT_MAX], const json_t *warning)
{
	(void)text_format(buffer, WARNING_TEXT_MAX, "%s:%d: %s",
			  json_string_value(json_object_get(warning, "file")),
			  (int)json_integer_value(json_object_get(warning, "line")),
			  json_string_value(json_object_get(warning, "cause")));
	return buffer;
}
