/* tidynode config */
#include "config/config.h"

#include <errno.h>
#include <string.h>

#include "admin/command.h"
#include "admin/output.h"
#include "admin/warnings.h"
#include "cleanup/settings.h"
#include "sys/log.h"
#include "sys/scope.h"

static void print_sources(const struct config_list *files)
{
	if (files->count == 0)
		printf("# There is no %s, so these are the defaults.\n", CONFIG_DEFAULT_FILE);
	for (size_t i = 0; i < files->count; i++)
		printf("# From %s\n", ESCAPED(files->items[i]));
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

static int print_json(const struct config *config, json_t *warnings)
{
	json_t *files = json_array();

	for (size_t i = 0; i < config->files.count; i++)
		(void)json_array_append_new(files, json_string(ESCAPED(config->files.items[i])));
	return output_json(json_pack("{sb so sO so}", "valid", true, "files", files, "warnings",
				     warnings, "config", config_to_json(config)));
}

/* They come last, where they do not scroll out of sight. */
static void print_warnings(const json_t *warnings)
{
	char text[WARNING_TEXT_MAX];

	(void)fflush(stdout);
	for (size_t i = 0; i < json_array_size(warnings); i++)
		log_error("warning: %s", warning_text(text, json_array_get(warnings, i)));
}

static enum command_exit run(const struct invocation *invocation)
{
	auto_config struct config *config = NULL;
	struct config_error error;

	int rc = invocation->operand ? config_load(invocation->operand, &config, &error)
				     : settings_load_config(&config, &error);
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

	if (!invocation->json && !invocation->operand)
		print_sources(&config->files);
	rc = invocation->json ? print_json(config, warnings) : print_text(config);
	print_warnings(warnings);
	return rc < 0 ? COMMAND_FAILED : COMMAND_OK;
}

const struct command config_command = {
	.name = "config",
	.synopsis = "[FILE]",
	.summary = "Check the configuration and print what is in effect",
	.details = "It reads FILE, by default " CONFIG_DEFAULT_FILE ", and then conf.d/*.conf\n"
		   "beside it. It changes nothing. The keys are in tidynode.conf(5).\n",
	.examples = "  tidynode config\n"
		    "  tidynode config draft.conf >/dev/null && echo valid\n"
		    "  tidynode config --json | jq .config.mode\n",
	.takes_operand = true,
	.run = run,
};
