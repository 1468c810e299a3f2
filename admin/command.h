/* A subcommand of tidynode: one description gives its parser and its help. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "sys/text.h"

/* The exit codes of every subcommand. */
enum command_exit {
	COMMAND_OK = 0,
	COMMAND_FAILED = 1, /* it found something wrong, or could not do its work */
	COMMAND_MISUSED = 2,
};

enum {
	COMMAND_MAX_OPTIONS = 8
};

struct command_option {
	const char *name;     /* without the dashes */
	const char *argument; /* its name in the help; NULL if there is none */
	const char *help;
};

struct invocation;

struct command {
	const char *name;
	const char *synopsis; /* what follows the name, apart from --json; may be NULL */
	const char *summary;  /* one line, for the list of commands */
	const char *details;  /* whole lines; may be NULL */
	const char *examples; /* whole lines */
	bool takes_operand;   /* at most one */
	bool takes_files;     /* any number */
	struct command_option options[COMMAND_MAX_OPTIONS]; /* beside --json, --help, --version */
	enum command_exit (*run)(const struct invocation *invocation);
};

struct invocation {
	const struct command *command;
	bool json;
	const char *operand; /* or NULL */
	char *const *files;  /* and then NULL */
	const char *values[COMMAND_MAX_OPTIONS];
};

extern const struct command check_command;
extern const struct command clean_command;
extern const struct command config_command;
extern const struct command doctor_command;
extern const struct command history_command;
extern const struct command status_command;

/* Parse ARGV, which starts with the command's name, and run COMMAND. */
enum command_exit command_main(const struct command *command, int argc, char **argv);

/* The argument of the option NAME: "" if it takes none, NULL if it was not given. */
const char *command_option(const struct invocation *invocation, const char *name);

/* Say how the command was misused and where its help is. Returns COMMAND_MISUSED. */
enum command_exit command_misused(const struct invocation *invocation, const char *format, ...)
	printf_like(2);

/* Read the argument of --job or --user (a name or a uid). False after saying what is wrong. */
bool command_job(const struct invocation *invocation, uint32_t *job_id);
bool command_user(const struct invocation *invocation, uid_t *uid);
