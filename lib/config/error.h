/* Saying what is wrong with a configuration, and where. */
#pragma once

#include "config/config.h"
#include "sys/text.h"

#define CONFIG_GIVEN_TWICE "%s is already given on line %u; only a later file may override it"

/* Name the FILE that the next failure is in. */
void config_error_enter(struct config_error *error, const char *file);

/* Fill ERROR with a cause at LINE, or at 0 for the whole file. Returns -EINVAL. */
int config_fail(struct config_error *error, unsigned line, const char *format, ...) printf_like(3);

/* The same for the system's error RC, which it returns. */
int config_fail_errno(struct config_error *error, int rc);
