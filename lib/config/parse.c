#include "config/parse.h"

#include <confuse.h>
#include <errno.h>
#include <string.h>

#include "config/error.h"
#include "config/merge.h"
#include "config/pool.h"
#include "config/prescan.h"
#include "config/value.h"

/* libconfuse gives its error callback no pointer of ours. Its own state is global too. */
static struct config_error *library_error;

struct parser {
	struct config *config;
	const char *file;
	struct config_error *error;
	cfg_t *root;
	unsigned seen[CONFIG_SECTIONS]; /* how many of each section have been applied */
};

static int refuse_key(const struct config_section *section, const struct statement *setting,
		      struct config_error *error)
{
	const struct config_key *key = NULL;
	char known[256] = "";

	for (size_t i = 0; (key = config_key_at(section, i)); i++)
		(void)text_append(known, sizeof(known), "%s%s", i ? ", " : "", key->name);
	return config_fail(error, setting->line, "unknown key '%s'; %s takes %s", setting->name,
			   section->name ? section->name : "the top level", known);
}

static int refuse_section(const struct statement *statement, struct config_error *error)
{
	char known[256] = "";

	for (size_t i = 1; i < CONFIG_SECTIONS; i++)
		(void)text_append(known, sizeof(known), "%s%s", i > 1 ? ", " : "",
				  config_sections[i].name);
	return config_fail(error, statement->line, "unknown section '%s'; there are %s",
			   statement->name, known);
}

static int check_section(const struct statement *statement, struct config_error *error)
{
	const struct config_section *section = config_section_find(statement->name);

	if (!section)
		return refuse_section(statement, error);
	if (!section->vet_title != !statement->title.text)
		return config_fail(error, statement->line, "%s %s name or path before its {",
				   section->name, section->vet_title ? "needs a" : "takes no");
	for (size_t i = 1; i <= statement->children; i++)
		if (!config_key_find(section, statement[i].name))
			return refuse_key(section, &statement[i], error);
	return 0;
}

/* libconfuse would refuse an unknown name too, but could not say what was expected. */
static int check_names(const struct prescan *scan, struct config_error *error)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < scan->count; i += 1 + scan->statements[i].children) {
		const struct statement *statement = &scan->statements[i];

		if (statement->kind == STATEMENT_SECTION)
			rc = check_section(statement, error);
		else if (!config_key_find(&config_sections[0], statement->name))
			rc = refuse_key(&config_sections[0], statement, error);
	}
	return rc;
}

/* Every key is a list of strings to libconfuse, which would read 01000 as 512. */
static cfg_opt_t *describe_keys(const struct config_section *section, cfg_opt_t *option)
{
	const struct config_key *key = NULL;

	for (size_t i = 0; (key = config_key_at(section, i)); i++)
		*option++ = (cfg_opt_t)CFG_STR_LIST(key->name, NULL, CFGF_NODEFAULT);
	*option = (cfg_opt_t)CFG_END();
	return option;
}

static cfg_t *library_start(void)
{
	cfg_opt_t keys[CONFIG_SECTIONS][CONFIG_MAX_KEYS + 1];
	cfg_opt_t top[CONFIG_MAX_KEYS + CONFIG_SECTIONS];
	cfg_opt_t *option = describe_keys(&config_sections[0], top);

	for (size_t i = 1; i < CONFIG_SECTIONS; i++) {
		const struct config_section *section = &config_sections[i];
		int title = section->vet_title ? CFGF_TITLE | CFGF_NO_TITLE_DUPES : 0;

		(void)describe_keys(section, keys[i]);
		*option++ = (cfg_opt_t)CFG_SEC(section->name, keys[i], CFGF_MULTI | title);
	}
	*option = (cfg_opt_t)CFG_END();
	return cfg_init(top, CFGF_NONE);
}

__attribute__((format(printf, 2, 0))) static void library_failed(cfg_t *cfg, const char *format,
								 va_list arguments)
{
	char cause[sizeof(library_error->cause)];

	(void)vsnprintf(cause, sizeof(cause), format, arguments);
	(void)config_fail(library_error, (unsigned)cfg->line, "%s", cause);
}

static int library_parse(struct parser *parser, const char *text)
{
	parser->error->text[0] = '\0';
	library_error = parser->error;
	(void)cfg_set_error_function(parser->root, library_failed);
	int rc = cfg_parse_buf(parser->root, text);
	library_error = NULL;

	if (rc == CFG_SUCCESS)
		return 0;
	return parser->error->text[0] ? -EINVAL : config_fail_errno(parser->error, -ENOMEM);
}

static int apply_setting(const struct parser *parser, const struct config_section *section,
			 cfg_t *values, void *record, const struct statement *setting)
{
	const struct config_key *key = config_key_find(section, setting->name);
	struct config_target target = { parser->config, record, key, setting->line, parser->error };
	unsigned count = cfg_size(values, key->name);
	int rc = 0;

	if (!config_key_is_list(key) && (count != 1 || setting->kind == STATEMENT_APPEND))
		return config_fail(parser->error, setting->line, "%s takes one value, not a list",
				   key->name);
	if (config_key_is_list(key) && setting->kind == STATEMENT_ASSIGN)
		rc = config_value_clear(&target);
	for (unsigned i = 0; rc == 0 && i < count; i++)
		rc = config_value_put(&target, cfg_getnstr(values, key->name, i));
	return rc;
}

static int apply_section(struct parser *parser, const struct statement *statement)
{
	const struct config_section *section = config_section_find(statement->name);
	unsigned index = parser->seen[section - config_sections]++;
	cfg_t *values = cfg_getnsec(parser->root, section->name, index);
	struct config_head head = { section->name, cfg_title(values), parser->file,
				    statement->line };
	void *record = NULL;

	int rc = config_merge_open(parser->config, head, &record, parser->error);
	for (size_t i = 1; rc == 0 && i <= statement->children; i++)
		rc = apply_setting(parser, section, values, record, &statement[i]);
	return rc < 0 ? rc : config_merge_close(head, record, parser->error);
}

static int apply(struct parser *parser, const struct prescan *scan)
{
	int rc = library_parse(parser, scan->text);

	for (size_t i = 0; rc == 0 && i < scan->count; i += 1 + scan->statements[i].children) {
		const struct statement *statement = &scan->statements[i];

		if (statement->kind == STATEMENT_SECTION)
			rc = apply_section(parser, statement);
		else
			rc = apply_setting(parser, &config_sections[0], parser->root,
					   parser->config, statement);
	}
	return rc;
}

int config_parse(struct config *config, const char *name, const char *text, size_t size,
		 struct config_error *error)
{
	__attribute__((cleanup(prescan_free))) struct prescan scan = {};
	char *file = config_strdup(config, name);

	config_error_enter(error, name);
	if (!file || config_list_add(config, &config->files, file) < 0)
		return config_fail_errno(error, -ENOMEM);

	int rc = prescan_run(&scan, text, size, error);
	if (rc == 0)
		rc = check_names(&scan, error);
	if (rc < 0 || scan.count == 0)
		return rc;

	struct parser parser = { config, file, error, library_start(), {} };
	if (!parser.root)
		return config_fail_errno(error, -ENOMEM);
	rc = apply(&parser, &scan);
	(void)cfg_free(parser.root);
	return rc;
}
