/* tidynode: the administrator's command. */
#include <stdio.h>
#include <string.h>

#include "admin/command.h"
#include "sys/log.h"
#include "sys/scope.h"

static const struct command *const commands[] = {
	&status_command,  &clean_command,  &check_command,
	&history_command, &config_command, &doctor_command,
};

static void print_help(FILE *out)
{
	(void)fputs("Usage: tidynode COMMAND [--json] [OPTION]...\n"
		    "Show and steer the cleanup and the health checks of this node.\n"
		    "\n"
		    "Commands:\n",
		    out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		(void)fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
	(void)fputs(
		"\n"
		"Options:\n"
		"  --help    print this help, or after a command, that command's\n"
		"  --version print the version\n"
		"\n"
		"Examples:\n"
		"  tidynode doctor                        is it all wired up?\n"
		"  tidynode history --job 812             did tidynode kill my process?\n"
		"  tidynode clean --dry-run --user alice  what would go, and what would stay?\n"
		"\n"
		"Exit status: 0 if all is well, 1 if something is wrong or failed, 2 on misuse.\n"
		"See tidynode(8).\n",
		out);
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (strcmp(commands[i]->name, name) == 0)
			return commands[i];
	return NULL;
}

int main(int argc, char **argv)
{
	log_setup("tidynode", LOG_TO_STDERR, LOG_LEVEL_INFO);
	if (argc < 2) {
		print_help(stderr);
		return COMMAND_MISUSED;
	}
	if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
		print_help(stdout);
		return COMMAND_OK;
	}
	if (strcmp(argv[1], "--version") == 0) {
		printf("tidynode %s\n", TIDYNODE_VERSION);
		return COMMAND_OK;
	}

	const struct command *command = find_command(argv[1]);
	if (!command) {
		log_error("'%s' is not a command; see tidynode --help", ESCAPED(argv[1]));
		return COMMAND_MISUSED;
	}
	return (int)command_main(command, argc - 1, argv + 1);
}
