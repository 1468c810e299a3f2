/*
 * Names of files that follow an application's arguments. In a pattern, %r is the rank, and
 * %{A|B|...} is the first of its alternatives that has a value:
 *
 *	-option	the argument after -option, or what follows "-option="
 *	@key	what the input file gives for key
 *	$NAME	a variable of the environment
 *	<	the file that is standard input
 *
 * Any other alternative is its own value. The last one may be empty, and then adds nothing.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "sys/array.h"

/* How a process was started. It starts zeroed. */
struct invocation {
	struct strings arguments;
	struct strings environment;
	char folder[PATH_MAX];	   /* empty if it is the caller's working folder */
	char input_path[PATH_MAX]; /* its standard input, or empty */
	char *input;		   /* the text that @key is looked up in, or NULL */
	int rank;
};

/* Add the arguments of the process PID to ARGUMENTS. One that has gone has none. */
void invocation_read_arguments(struct strings *arguments, pid_t pid);

/* Set the environment, the folder and the standard input from those of the process PID. */
void invocation_read_context(struct invocation *invocation, pid_t pid);

/* Load the input file that PATTERN names, if there is one. This may hang with a file server. */
void invocation_load_input(struct invocation *invocation, const char *pattern);

void invocation_free(struct invocation *invocation);

enum pattern_flags {
	PATTERN_GLOB = 1,      /* the result is for glob(), so values are escaped */
	PATTERN_IN_FOLDER = 2, /* a relative result is taken from the invocation's folder */
};

/* What PATTERN fails to be, such as "a pattern: a %{ is not closed"; or NULL if it is valid. */
const char *pattern_error(const char *pattern, unsigned int flags);

/* Returns 0, -ENOENT if a %{...} has no value, or -ENAMETOOLONG. PATTERN must be valid. */
int pattern_expand(char path[static PATH_MAX], const char *pattern,
		   const struct invocation *invocation, unsigned int flags);
