/* HTCondor's job and machine ads, as the starter writes them: "Name = expression" on each line. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The text of the file that the environment VARIABLE names, for the caller to free; or NULL. */
char *classad_load(const char *variable);

/*
 * Look NAME up in AD, which may be NULL. Case does not matter, and the last line for a name counts.
 * Each returns 0, -ENOENT, -EINVAL for another kind of value, or -ENAMETOOLONG.
 */
int classad_expression(const char *ad, const char *name, char *buffer, size_t size);
int classad_string(const char *ad, const char *name, char *buffer, size_t size);

/* A whole number that is not negative, or a product of such, as in "10 * 60". */
int classad_number(const char *ad, const char *name, int64_t *number);
