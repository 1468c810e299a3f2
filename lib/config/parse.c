#include "config/parse.h"

#include <confuse.h>
#include <errno.h>
#include <string.h>

#include "config/internal.h"
#include "config/nodes.h"
#include "config/scan.h"
#include "config/schema.h"
#include "config/validate.h"

/* libconfuse passes its error callback no pointer of ours. Its own state is global too. */
static struct config_error *confuse_error;

struct parser {
	struct config *config;
	const char *file;
	struct config_error *error;
	cfg_t *root;
	enum config_reading reading;
};

static const char *default_of(const struct config_section *section, const struct config_key *key)
{
	for (const struct config_default *own = section->defaults; own && own->key; own++)
		if (strcmp(own->key, key->name) == 0)
			return own->text;
	return key->default_text;
}

static int set_default(const struct config_target *target, const char *text)
{
	const struct config_key *key = target->field.key;
	const struct config_type_ops *type = &config_types[key->type];
	char words[64];
	char *rest = NULL;

	if (!config_key_is_list(key))
		return text ? type->parse(target, text) : 0;

	(void)text_copy(words, sizeof(words), text ?: "");
	int rc = type->clear(target);
	for (char *word = strtok_r(words, " ", &rest); word && rc == 0;
	     word = strtok_r(NULL, " ", &rest))
		rc = type->parse(target, word);
	return rc;
}

static int set_defaults(const struct parser *parser, const struct config_section *section,
			void *record)
{
	struct config_target target = { .config = parser->config, .error = parser->error };
	const struct config_key *key = NULL;
	int rc = 0;

	for (size_t i = 0; rc == 0 && (key = config_key_at(section, i)); i++) {
		target.field = config_field_of(key, record);
		rc = set_default(&target, default_of(section, key));
	}
	return rc;
}

/* Replace HEAD's title with a validated copy that the configuration owns. */
static int copy_title(const struct parser *parser, struct config_head *head)
{
	const struct config_section *section = head->section;
	struct config_key key = { .name = section->name, .validate = section->validate_title };
	struct config_target target = {
		{ &key, &head->title }, parser->config, head->line, parser->error
	};

	return head->title ? config_types[CONFIG_STRING].parse(&target, head->title) : 0;
}

/* The first value that a section gives for its key NAME, or NULL. VALUES may be NULL. */
static const char *given(const struct config_section *section, cfg_t *values, const char *name)
{
	return values && config_key_find(section, name) ? cfg_getnstr(values, name, 0) : NULL;
}

static bool is_same_text(const char *one, const char *other)
{
	return strcmp(one ?: "", other ?: "") == 0;
}

static bool lacks_required_key(const struct config_section *section, cfg_t *values)
{
	const struct config_key *key = NULL;

	for (size_t i = 0; (key = config_key_at(section, i)); i++)
		if (key->required && !given(section, values, key->name))
			return true;
	return false;
}

/*
 * The record that the section HEAD with VALUES merges into, or NULL. It has the same kind, title,
 * name and nodes. A section that lacks a required key cannot stand alone, so failing that it merges
 * into an earlier file's for any nodes, unless both name their nodes.
 */
static struct config_head *find_record(const struct config *config, struct config_head head,
				       cfg_t *values)
{
	const struct config_array *array = head.section->array;
	const char *nodes = given(head.section, values, "nodes");
	struct config_head *similar = NULL;

	for (size_t i = 0; i < config_array_count(config, array); i++) {
		struct config_head *other = config_array_at(config, array, i);

		if (other->section != head.section || !is_same_text(other->title, head.title) ||
		    !is_same_text(config_text_of(other, "name"),
				  given(head.section, values, "name")))
			continue;
		if (is_same_text(config_text_of(other, "nodes"), nodes))
			return other;
		if (other->file != head.file && (!nodes || !config_text_of(other, "nodes")))
			similar = other;
	}
	return similar && lacks_required_key(head.section, values) ? similar : NULL;
}

static int add_record(const struct parser *parser, struct config_head head, void **record)
{
	const struct config_array *array = head.section->array;
	size_t *count = (size_t *)((char *)parser->config + array->count_offset);

	if (*count == array->capacity)
		return config_fail(parser->error, head.line, "there can be at most %zu %s",
				   array->capacity, array->name);

	struct config_head *added = config_array_at(parser->config, array, (*count)++);
	*added = head;
	*record = added;
	if (head.section->settings_size > 0) {
		struct config_check *check = *record;

		check->settings = config_alloc(parser->config, head.section->settings_size);
		if (!check->settings)
			return config_fail_errno(parser->error, -ENOMEM);
	}
	return set_defaults(parser, head.section, added);
}

/*
 * Set *RECORD to the struct that takes the keys of the section HEAD. That is the record of an
 * earlier file's section that it merges with, or else a new one with the defaults. It is left
 * alone for a section whose keys are in struct config itself.
 */
static int open_record(const struct parser *parser, struct config_head head, cfg_t *values,
		       void **record)
{
	if (!head.section->array) {
		if (head.section->enabled_offset)
			*((bool *)parser->config + head.section->enabled_offset) = true;
		return 0;
	}

	int rc = copy_title(parser, &head);
	if (rc < 0)
		return rc;

	struct config_head *found = find_record(parser->config, head, values);
	if (!found)
		return add_record(parser, head, record);
	if (found->file == head.file)
		return config_fail_repeated(parser->error, head.line, head.section->name,
					    found->line);
	*found = head;
	*record = found;
	return 0;
}

static const char *validate_common_keys(const struct config_check *check)
{
	if (check->repair.count > 0 && config_validate_program(&check->repair))
		return "repair is a list that starts with the program's full path, as in "
		       "{'/usr/bin/systemctl', 'restart', 'munge'}";
	if (check->jobs && !(check->when & (CONFIG_WHEN_PROLOG | CONFIG_WHEN_EPILOG)))
		return "jobs is for a check that has prolog or epilog in when";
	return NULL;
}

static int validate_record(struct config_head head, const void *record, struct config_error *error)
{
	const struct config_section *section = head.section;
	const struct config_key *key = NULL;

	for (size_t i = 0; (key = config_key_at(section, i)); i++)
		if (key->required && !config_field_is_set(config_field_of(key, record)))
			return config_fail(error, head.line, "%s: it needs %s", section->name,
					   key->name);

	const char *why = section->common_keys ? validate_common_keys(record) : NULL;
	if (!why && section->validate)
		why = section->validate(record);
	return why ? config_fail(error, head.line, "%s: %s", section->name, why) : 0;
}

int config_set_defaults(struct config *config, struct config_error *error)
{
	static const char *const folders[CONFIG_BUILT_IN_SWEEPS] = {
		"/tmp",
		"/var/tmp",
		"/dev/shm",
		"/dev/hugepages",
	};
	const struct parser parser = { .config = config, .error = error };
	const struct config_section *section = NULL;
	int rc = set_defaults(&parser, &config_top_level, config);

	for (size_t i = 0; rc == 0 && (section = config_section_at(i)); i++)
		if (!section->array)
			rc = set_defaults(&parser, section, config);
	for (size_t i = 0; rc == 0 && i < CONFIG_BUILT_IN_SWEEPS; i++) {
		struct config_head head = { .section = config_section_find("sweep"),
					    .title = folders[i] };
		void *record = NULL;

		rc = open_record(&parser, head, NULL, &record);
	}
	return rc;
}

static int refuse_key(const struct config_section *section, const struct statement *setting,
		      struct config_error *error)
{
	const struct config_key *key = NULL;
	char known[sizeof(error->cause)] = "";

	for (size_t i = 0; (key = config_key_at(section, i)); i++)
		(void)text_append(known, sizeof(known), "%s%s", i ? ", " : "", key->name);
	if (section->titled && config_key_find(section->titled, setting->name))
		return config_fail(error, setting->line,
				   "%s is a key of a section with a title: %s '...' { %s = ... }",
				   setting->name, section->name, setting->name);
	return config_fail(error, setting->line, "unknown key '%s'; %s takes %s", setting->name,
			   section->name ? section->name : "the top level", known);
}

static int refuse_section(const struct statement *statement, struct config_error *error)
{
	const struct config_section *section = NULL;
	char known[sizeof(error->cause)] = "";

	for (size_t i = 0; (section = config_section_at(i)); i++)
		(void)text_append(known, sizeof(known), "%s%s", i ? ", " : "", section->name);
	return config_fail(error, statement->line, "unknown section '%s'; there are %s",
			   statement->name, known);
}

/* The section that STATEMENT opens, or NULL. */
static const struct config_section *section_of(const struct statement *statement)
{
	const struct config_section *section = config_section_find(statement->name);

	return section && section->titled && statement->has_title ? section->titled : section;
}

static int refuse_if_repeated(const struct config_scan *scan, const struct statement *section,
			      struct config_error *error)
{
	const struct statement *first = scan->statements;

	while (strcmp(first->name, section->name) != 0 || first->has_title)
		first += 1 + first->children;
	return first == section
		       ? 0
		       : config_fail_repeated(error, section->line, section->name, first->line);
}

static int validate_section(const struct config_scan *scan, const struct statement *statement,
			    struct config_error *error)
{
	const struct config_section *section = section_of(statement);

	if (!section)
		return refuse_section(statement, error);
	if (!section->validate_title != !statement->has_title)
		return config_fail(error, statement->line, "%s %s name or path before its {",
				   section->name, section->validate_title ? "needs a" : "takes no");
	for (size_t i = 1; i <= statement->children; i++)
		if (!config_key_find(section, statement[i].name))
			return refuse_key(section, &statement[i], error);
	return section->array ? 0 : refuse_if_repeated(scan, statement, error);
}

/* libconfuse would refuse an unknown name too, but could not say what was expected. */
static int validate_names(const struct config_scan *scan, const struct config_file_nodes *nodes,
			  struct config_error *error)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < scan->count; i += 1 + scan->statements[i].children) {
		const struct statement *statement = &scan->statements[i];

		if (statement->kind == STATEMENT_SECTION)
			rc = validate_section(scan, statement, error);
		else if (strcmp(statement->name, "nodes") == 0)
			rc = config_fail(
				error, statement->line,
				"nodes limits the whole file, so it must come first, once");
		else if (strcmp(statement->name, "node_name") == 0 && nodes->line > 0)
			rc = config_fail(error, statement->line,
					 "node_name decides which files are for this node, so it "
					 "cannot be in a file with nodes");
		else if (!config_key_find(&config_top_level, statement->name))
			rc = refuse_key(&config_top_level, statement, error);
	}
	return rc;
}

/*
 * Every key is declared as a list of strings, because libconfuse would read the number 01000 as
 * 512. Returns the option that ends the list.
 */
static cfg_opt_t *describe_keys(const struct config_section *section, cfg_opt_t *option)
{
	const struct config_key *key = NULL;

	for (size_t i = 0; (key = config_key_at(section, i)); i++)
		*option++ = (cfg_opt_t)CFG_STR_LIST(key->name, NULL, CFGF_NODEFAULT);
	for (size_t i = 0; section->titled && (key = config_key_at(section->titled, i)); i++)
		if (!config_key_find(section, key->name))
			*option++ = (cfg_opt_t)CFG_STR_LIST(key->name, NULL, CFGF_NODEFAULT);
	*option = (cfg_opt_t)CFG_END();
	return option;
}

static bool has_section(const struct config_scan *scan, const struct config_section *section)
{
	for (size_t i = 0; i < scan->count; i += 1 + scan->statements[i].children)
		if (strcmp(scan->statements[i].name, section->name) == 0)
			return true;
	return false;
}

/* libconfuse copies every key that it is told of, so it gets only the sections of this file. */
static cfg_t *confuse_start(const struct config_scan *scan)
{
	cfg_opt_t keys[CONFIG_MAX_SECTIONS][CONFIG_MAX_KEYS + 1];
	cfg_opt_t top[CONFIG_MAX_KEYS + CONFIG_MAX_SECTIONS + 1];
	cfg_opt_t *option = describe_keys(&config_top_level, top);
	const struct config_section *section = NULL;

	for (size_t i = 0; (section = config_section_at(i)); i++) {
		if (!has_section(scan, section))
			continue;
		(void)describe_keys(section, keys[i]);
		*option++ = (cfg_opt_t)CFG_SEC(section->name, keys[i],
					       CFGF_MULTI | CFGF_TITLE | CFGF_NO_TITLE_DUPES);
	}
	*option = (cfg_opt_t)CFG_END();
	return cfg_init(top, CFGF_NONE);
}

__attribute__((format(printf, 2, 0))) static void confuse_failed(cfg_t *cfg, const char *format,
								 va_list arguments)
{
	char cause[sizeof(confuse_error->cause)];

	(void)vsnprintf(cause, sizeof(cause), format, arguments);
	(void)config_fail(confuse_error, (unsigned)cfg->line, "%s", cause);
}

static int confuse_parse(const struct parser *parser, const char *text)
{
	parser->error->text[0] = '\0';
	confuse_error = parser->error;
	(void)cfg_set_error_function(parser->root, confuse_failed);
	int rc = cfg_parse_buf(parser->root, text);
	confuse_error = NULL;

	if (rc == CFG_SUCCESS)
		return 0;
	return parser->error->text[0] ? -EINVAL : config_fail_errno(parser->error, -ENOMEM);
}

/* Remember where the value that TARGET has just taken is given. */
static int note_origin(const struct parser *parser, const struct config_target *target)
{
	const struct config_list *list = target->field.value;
	const void *value = target->field.key->type == CONFIG_LIST ? list->items[list->count - 1]
								   : target->field.value;
	struct config_origin origin = { parser->file, target->line };
	int rc = config_note_origin(parser->config, value, origin);

	return rc < 0 ? config_fail_errno(parser->error, rc) : 0;
}

static int apply_setting(const struct parser *parser, const struct config_section *section,
			 cfg_t *values, void *record, const struct statement *setting)
{
	const struct config_key *key = config_key_find(section, setting->name);
	const struct config_type_ops *type = &config_types[key->type];
	struct config_target target = { config_field_of(key, record), parser->config, setting->line,
					parser->error };
	unsigned count = cfg_size(values, key->name);
	int rc = 0;

	if (!config_key_is_list(key) && (count != 1 || setting->kind == STATEMENT_APPEND))
		return config_fail(parser->error, setting->line, "%s takes one value, not a list",
				   key->name);
	if (config_key_is_list(key) && setting->kind == STATEMENT_ASSIGN)
		rc = type->clear(&target);
	for (unsigned i = 0; rc == 0 && i < count; i++) {
		if (i < setting->value_count)
			target.line = setting->value_lines[i];
		rc = type->parse(&target, cfg_getnstr(values, key->name, i))
			     ?: note_origin(parser, &target);
	}
	return rc;
}

static int apply_section(const struct parser *parser, const struct statement *statement)
{
	const struct config_section *section = section_of(statement);
	cfg_t *values = cfg_getnsec(parser->root, section->name, statement->occurrence);
	struct config_head head = { .section = section,
				    .title = config_scan_title(cfg_title(values)),
				    .file = parser->file,
				    .line = statement->line };
	void *record = parser->config;

	int rc = open_record(parser, head, values, &record);
	for (size_t i = 1; rc == 0 && i <= statement->children; i++)
		rc = apply_setting(parser, section, values, record, &statement[i]);
	if (rc != 0 || parser->reading == CONFIG_ON_TRIAL)
		return rc;
	return validate_record(head, record, parser->error);
}

static int apply(const struct parser *parser, const struct config_scan *scan)
{
	int rc = confuse_parse(parser, scan->text);

	for (size_t i = 0; rc == 0 && i < scan->count; i += 1 + scan->statements[i].children) {
		const struct statement *statement = &scan->statements[i];

		if (statement->kind == STATEMENT_SECTION)
			rc = apply_section(parser, statement);
		else
			rc = apply_setting(parser, &config_top_level, parser->root, parser->config,
					   statement);
	}
	return rc;
}

int config_parse(struct config *config, const char *name, const char *text, size_t size,
		 enum config_reading reading, struct config_error *error)
{
	__attribute__((cleanup(config_scan_free))) struct config_scan scan = {};
	struct config_file_nodes nodes;
	char *file = config_strdup(config, name);

	config_error_set_file(error, name);
	int rc = config_scan_nodes(&nodes, text, size, error);
	if (rc < 0)
		return rc;

	int here = reading == CONFIG_ON_TRIAL ? 1 : config_file_is_here(config, &nodes, error);
	if (here < 0)
		return here;
	if (!file ||
	    config_list_add(config, here ? &config->files : &config->other_files, file) < 0)
		return config_fail_errno(error, -ENOMEM);
	if (!here)
		return 0;

	rc = config_scan(&scan, text, error) ?: validate_names(&scan, &nodes, error);
	if (rc < 0 || scan.count == 0)
		return rc;

	struct parser parser = { config, file, error, confuse_start(&scan), reading };
	if (!parser.root)
		return config_fail_errno(error, -ENOMEM);
	rc = apply(&parser, &scan);
	(void)cfg_free(parser.root);
	return rc;
}
