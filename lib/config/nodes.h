/* For lib/config alone: which files and sections are for this node. */
#pragma once

#include "config/scan.h"

/* Whether a file that starts with NODES is for this node. Returns 1, 0, or -errno and ERROR. */
int config_file_is_here(struct config *config, struct config_file_nodes *nodes,
			struct config_error *error);

/* Once all files are read, set `label` and `elsewhere` in each head. Returns 0 or -ENOMEM. */
int config_label_sections(struct config *config);
