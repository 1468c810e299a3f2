/* The shell's $((...)), with + - * / and parentheses. */
#pragma once

#include "admin/nhc/line.h"

/* Whether NAME is one of the counts of CPUs that NHC finds on each node. */
bool arithmetic_counts_cpus(const char *name);

/*
 * Work out the expression at *TEXT and move past it. RESULT is a number, or else a multiple of a
 * count of CPUs such as "2 per core".
 */
void arithmetic_take(struct nhc_line *line, const char **text, char result[static TEXT_MAX]);
