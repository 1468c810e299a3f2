/* tidynode config */
#include "config/config.h"

#include <errno.h>
#include <string.h>

#include "admin/command.h"
#include "admin/nhc/print.h"
#include "admin/output.h"
#include "admin/warnings.h"
#include "cleanup/settings.h"
#include "sys/log.h"
#include "sys/scope.h"

static void print_sources(const struct config *config)
{
	if (config->files.count == 0 && config->other_files.count == 0)
		printf("# There is no %s, so these are the defaults.\n", CONFIG_DEFAULT_FILE);
	for (char *const *file = config->files.items; *file; file++)
		printf("# From %s\n", ESCAPED(*file));
}

static void print_other_files(const struct config *config)
{
	for (char *const *file = config->other_files.items; *file; file++)
		printf("# Not for %s: %s\n", ESCAPED(config->node), ESCAPED(*file));
}

static int print_text(const struct config *config)
{
	auto_free char *text = config_to_text(config);
	if (!text) {
		log_error("cannot print the configuration: %s", strerror(ENOMEM));
		return -ENOMEM;
	}
	printf("%s", text);
	return 0;
}

static json_t *files_to_json(const struct config_list *files)
{
	json_t *array = json_array();

	for (char *const *file = files->items; *file; file++)
		(void)json_array_append_new(array, json_string(ESCAPED(*file)));
	return array;
}

static int print_json(const struct config *config, json_t *warnings)
{
	return output_json(json_pack("{sb so so sO so}", "valid", true, "files",
				     files_to_json(&config->files), "other_files",
				     files_to_json(&config->other_files), "warnings", warnings,
				     "config", config_to_json(config)));
}

/* They come last, where they do not scroll out of sight. */
static void print_warnings(const json_t *warnings)
{
	char text[WARNING_TEXT_MAX];

	(void)fflush(stdout);
	for (size_t i = 0; i < json_array_size(warnings); i++)
		log_error("warning: %s", warning_text(text, json_array_get(warnings, i)));
}

/* FILE and NODE may be NULL. */
static int load(const char *file, const char *node, struct config **config,
		struct config_error *error)
{
	if (node)
		return config_preview(file, node, config, error);

	int rc = file ? config_load(file, config, error) : settings_load_config(config, error);
	return rc ?: config_validate_other_files(*config, error);
}

static enum command_exit run(const struct invocation *invocation)
{
	const char *node = command_option(invocation, "node");
	const char *nhc_file = command_option(invocation, "from-nhc");
	auto_config struct config *config = NULL;
	struct config_error error;

	if (nhc_file && (node || invocation->operand))
		return command_misused(invocation, "--from-nhc takes one file, and no --node");
	if (nhc_file)
		return nhc_print(invocation, nhc_file);
	if (node && (!*node || strpbrk(node, " ,/[]*?!")))
		return command_misused(invocation, "--node takes the name of one node, not '%s'",
				       ESCAPED(node));

	int rc = load(invocation->operand, node, &config, &error);
	if (rc < 0) {
		log_error("%s", error.text);
		if (invocation->json)
			(void)output_json(json_pack("{sb ss si ss}", "valid", false, "file",
						    error.file, "line", (int)error.line, "cause",
						    error.cause));
		return COMMAND_FAILED;
	}

	json_auto_t *warnings = warnings_find(config);
	if (!warnings) {
		log_error("cannot check the configuration: %s", strerror(ENOMEM));
		return COMMAND_FAILED;
	}

	if (node)
		config_drop_elsewhere(config);
	if (!invocation->json && !invocation->operand)
		print_sources(config);
	if (!invocation->json)
		print_other_files(config);
	rc = invocation->json ? print_json(config, warnings) : print_text(config);
	print_warnings(warnings);
	return rc < 0 ? COMMAND_FAILED : COMMAND_OK;
}

const struct command config_command = {
	.name = "config",
	.synopsis = "[--node NAME] [FILE] | --from-nhc FILE",
	.summary = "Check the configuration and print what is in effect",
	.details = "It reads FILE, by default " CONFIG_DEFAULT_FILE ", and then conf.d/*.conf\n"
		   "beside it. It changes nothing. The keys are in tidynode.conf(5).\n",
	.examples = "  tidynode config\n"
		    "  tidynode config --node gpu07\n"
		    "  tidynode config draft.conf >/dev/null && echo valid\n"
		    "  tidynode config --from-nhc /etc/nhc/nhc.conf >nhc-checks.conf\n"
		    "  tidynode config --json | jq .config.mode\n",
	.takes_operand = true,
	.options = { { "node", "NAME", "print only what is in effect on that node" },
		     { "from-nhc", "FILE", "print the checks of an nhc.conf as a configuration" } },
	.run = run,
};
