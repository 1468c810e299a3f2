/*
 * One line of an nhc.conf while it is translated. The first refusal stands, and what is called
 * after it does no harm, so a translation reads straight through and its result is looked at once.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "config/config.h"
#include "sys/array.h"

/* Terms of the key nodes, each with a comma before it. With no included one, all nodes are. */
struct nhc_hosts {
	char included[CONFIG_MAX_VALUE_BYTES];
	char excluded[CONFIG_MAX_VALUE_BYTES]; /* each has its ! */
};

struct nhc_variable {
	char *name;
	char *value; /* NULL if only running the line would tell */
	bool exported;
	unsigned line;
	struct nhc_hosts *hosts;
};

/* What the earlier lines have left. */
struct nhc_file {
	struct nhc_variable *variables; /* every assignment, the oldest first */
	size_t variable_count;
	struct strings sections; /* the kind, title and nodes of each */
};

struct nhc_line {
	struct nhc_file *file;
	unsigned number;
	const char *command; /* what follows the || */
	struct nhc_hosts hosts;

	struct strings words; /* of the command, expanded, and then NULL */
	bool counts_cpus;     /* one of them is like "2 per core" */
	bool lacks_variable;
	/* An assignment that it depends on, and that holds for only some of its nodes; or NULL. */
	const struct nhc_hosts *split;

	FILE *out;	 /* takes its sections */
	bool in_section; /* the last one is not closed yet */
	bool only_warns;
	char refusal[TEXT_MAX];
	char note[TEXT_MAX]; /* where the translation deserves a second look */
};

void line_refuse(struct nhc_line *line, const char *format, ...) printf_like(2);
void line_note(struct nhc_line *line, const char *format, ...) printf_like(2);

/* Refuse LINE if RC, from a function that allocates, is negative. */
void line_need(struct nhc_line *line, int rc);

/* Word number INDEX, where the check's name is 0. It is "" past the last one, as in a shell. */
const char *line_word(const struct nhc_line *line, size_t index);

/* The next option, with optarg, as getopt() finds it among LETTERS; or 0 after the last. */
int line_option(struct nhc_line *line, const char *letters);

/* The words after the options, which LINE still owns. Unless WHAT is NULL, there must be one. */
struct config_list line_operands(struct nhc_line *line, const char *what);

/* Refuse LINE for the option LETTER. */
void line_refuse_option(struct nhc_line *line, int letter);

/* TEXT in NHC's units. Each refuses LINE and returns 0 if TEXT is not of that kind. */
uint64_t line_number(struct nhc_line *line, const char *text);
uint64_t line_percent(struct nhc_line *line, const char *text); /* "5%" */
uint64_t line_kib(struct nhc_line *line, const char *text);	/* "512", "8g" or "8GB" */
uint64_t line_count(struct nhc_line *line, const char *text);	/* "512" or "1k" */

/* TEXT, one of NHC's patterns for something other than a host, as one of ours. */
const char *line_pattern(struct nhc_line *line, const char *text);
