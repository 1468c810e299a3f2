#include "admin/command.h"

#include <errno.h>
#include <getopt.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "sys/log.h"
#include "sys/units.h"

/* What getopt gives: FIRST_OPTION plus an index, with the common options after the command's. */
enum {
	FIRST_OPTION = 256,
	OPTION_JSON = FIRST_OPTION + COMMAND_MAX_OPTIONS,
	OPTION_HELP,
	OPTION_VERSION,
	OPTION_END,
};

static const struct command_option common_options[] = {
	{ "json", NULL, "print JSON" },
	{ "help", NULL, "print this help" },
	{ "version", NULL, "print the version" },
};

static const struct command_option *option_at(const struct command *command, int code)
{
	return code < OPTION_JSON ? &command->options[code - FIRST_OPTION]
				  : &common_options[code - OPTION_JSON];
}

static void print_help(const struct command *command)
{
	printf("Usage: tidynode %s [--json]%s%s\n%s.\n", command->name,
	       command->synopsis ? " " : "", command->synopsis ? command->synopsis : "",
	       command->summary);
	if (command->details)
		printf("\n%s", command->details);

	printf("\nOptions:\n");
	for (int code = FIRST_OPTION; code < OPTION_END; code++) {
		const struct command_option *option = option_at(command, code);

		if (option->name)
			printf("  --%s %-*s %s\n", option->name, 16 - (int)strlen(option->name),
			       option->argument ? option->argument : "", option->help);
	}
	printf("\nExamples:\n%s\nSee tidynode(8).\n", command->examples);
}

enum command_exit command_misused(const struct invocation *invocation, const char *format, ...)
{
	char message[1024];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	log_error("%s; see tidynode %s --help", message, invocation->command->name);
	return COMMAND_MISUSED;
}

static void describe_options(const struct command *command, struct option *described)
{
	for (int code = FIRST_OPTION; code < OPTION_END; code++) {
		const struct command_option *option = option_at(command, code);

		if (option->name)
			*described++ = (struct option){
				.name = option->name,
				.has_arg = option->argument ? required_argument : no_argument,
				.val = code,
			};
	}
}

/* A second --job must not quietly replace the first. */
static enum command_exit take_option(struct invocation *invocation, int code)
{
	const char **value = &invocation->values[code - FIRST_OPTION];

	if (*value && optarg)
		return command_misused(invocation, "--%s is given twice",
				       option_at(invocation->command, code)->name);
	*value = optarg ? optarg : "";
	return COMMAND_OK;
}

static enum command_exit refuse_option(const struct invocation *invocation, int code, char **argv)
{
	if (code == ':')
		return command_misused(invocation, "%s needs a value", argv[optind - 1]);
	if (optopt > 0 && optopt < FIRST_OPTION)
		return command_misused(invocation, "unknown option -%c", optopt);
	return command_misused(invocation, "unknown option %s", ESCAPED(argv[optind - 1]));
}

static enum command_exit parse_and_run(const struct command *command, int argc, char **argv)
{
	struct option options[OPTION_END - FIRST_OPTION + 1] = {};
	struct invocation invocation = { .command = command };

	describe_options(command, options);
	for (int code = 0; (code = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (code == OPTION_HELP || code == 'h') {
			print_help(command);
			return COMMAND_OK;
		}
		if (code == OPTION_VERSION) {
			printf("tidynode %s\n", TIDYNODE_VERSION);
			return COMMAND_OK;
		}
		if (code < FIRST_OPTION)
			return refuse_option(&invocation, code, argv);
		if (code == OPTION_JSON)
			invocation.json = true;
		else if (take_option(&invocation, code) != COMMAND_OK)
			return COMMAND_MISUSED;
	}

	if (optind < argc && command->takes_operand)
		invocation.operand = argv[optind++];
	invocation.files = argv + optind;
	if (optind < argc && !command->takes_files)
		return command_misused(&invocation, "unexpected '%s'", ESCAPED(argv[optind]));
	return command->run(&invocation);
}

enum command_exit command_main(const struct command *command, int argc, char **argv)
{
	enum command_exit result = parse_and_run(command, argc, argv);

	if (fflush(stdout) == 0 && !ferror(stdout))
		return result;
	log_error("cannot write the output: %s", strerror(errno));
	return COMMAND_FAILED;
}

const char *command_option(const struct invocation *invocation, const char *name)
{
	const struct command_option *options = invocation->command->options;

	for (size_t i = 0; i < COMMAND_MAX_OPTIONS && options[i].name; i++)
		if (strcmp(options[i].name, name) == 0)
			return invocation->values[i];
	return NULL;
}

bool command_job(const struct invocation *invocation, uint32_t *job_id)
{
	const char *text = command_option(invocation, "job");
	int64_t number = 0;

	if (number_parse(text, 1, UINT32_MAX, &number) < 0) {
		(void)command_misused(invocation,
				      "--job '%s' is not a job's own number (sacct's JobIDRaw)",
				      ESCAPED(text));
		return false;
	}
	*job_id = (uint32_t)number;
	return true;
}

bool command_user(const struct invocation *invocation, uid_t *uid)
{
	const char *text = command_option(invocation, "user");
	int64_t number = 0;

	if (number_parse(text, 0, UINT32_MAX - 1, &number) == 0) {
		*uid = (uid_t)number;
		return true;
	}

	const struct passwd *account = getpwnam(text);
	if (account)
		*uid = account->pw_uid;
	else
		(void)command_misused(invocation, "there is no user '%s'; a uid will do as well",
				      ESCAPED(text));
	return account != NULL;
}
