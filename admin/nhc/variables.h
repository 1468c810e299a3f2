/* The variables that the lines of an nhc.conf set, each for the nodes of its line. */
#pragma once

#include "admin/nhc/line.h"

/* The length of the variable's name that TEXT starts with, or 0. */
size_t variable_name_length(const char *text);

/* Record that LINE sets the variable that TEXT starts with. VALUE is NULL if it is not known. */
void variable_set(struct nhc_line *line, const char *text, const char *value, bool exported);

/*
 * The value that NAME has on LINE's nodes, or NULL if no earlier line gives it one there. LINE is
 * refused if the value is not known, or is not the same on all of them.
 */
const char *variable_get(struct nhc_line *line, const char *name);

/* Add NAME=VALUE to WORDS for each variable that a program would get from the file. */
void variables_add_exported(struct nhc_line *line, struct strings *words);

void variables_free(struct nhc_file *file);
