/*
 * Validation of names, patterns and paths by their text alone. Each function returns what is wrong,
 * or NULL. It refuses what could be read but would never match, such as a range of uids among the
 * exempt users. Those that take a char * are config_validators, and may normalise it in place.
 */
#pragma once

#include "config/config.h"

const char *config_validate_name(char *text);
const char *config_validate_word(char *text);
const char *config_validate_user(char *text);
const char *config_validate_group(char *text);
const char *config_validate_variable(char *text);
const char *config_validate_scratch_title(char *text);
const char *config_validate_host_list(char *text);
const char *config_validate_cgroup_glob(char *text);
const char *config_validate_name_glob(char *text);

const char *config_validate_path(char *path);
const char *config_validate_swept_path(char *path);
const char *config_validate_sweep_title(char *path);
const char *config_validate_fixed_path(char *path);
const char *config_validate_path_pattern(char *path);
const char *config_validate_scratch_path(char *path);
const char *config_validate_metrics_path(char *path);

/* Whether TEXT looks like a host list. Its ranges and regular expressions are not read. */
bool config_has_host_list_form(const char *text);

/* RUN, which is not empty, is a program and its arguments. */
const char *config_validate_program(const struct config_list *run);

/* Whether PATH is FOLDER or lies below it. Both are normalised. */
bool config_path_within(const char *path, const char *folder);
