/* Judging the paths in a configuration by their text alone. */
#pragma once

#include <stdbool.h>

/* Each tidies PATH in place, then returns what is wrong with it, or NULL. */
const char *config_vet_path(char *path);
const char *config_vet_swept_path(char *path);
const char *config_vet_scratch_path(char *path);
const char *config_vet_metrics_path(char *path);

/* Whether PATH is FOLDER or lies below it. Both are tidy. */
bool config_path_within(const char *path, const char *folder);
