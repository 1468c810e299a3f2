/*
 * Judging names and patterns. Each refuses what would be read without complaint and then never
 * match, such as a range among the exempt users. All are of the type config_vet.
 */
#pragma once

const char *config_vet_name(char *text);
const char *config_vet_word(char *text);
const char *config_vet_user(char *text);
const char *config_vet_group(char *text);
const char *config_vet_variable(char *text);
const char *config_vet_host_list(char *text);
const char *config_vet_cgroup_glob(char *text);
const char *config_vet_name_glob(char *text);
const char *config_vet_regex(char *text);
