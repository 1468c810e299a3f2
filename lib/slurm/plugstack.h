/* Whether plugstack.conf loads tidynode's plugin. */
#pragma once

#include <limits.h>

#include "slurm/conf.h"

#define PLUGSTACK_PLUGIN "spank_tidynode.so"

struct plugstack {
	char file[PATH_MAX];
	char plugin[PATH_MAX]; /* the plugin's path, as written there or in an included file */
};

/*
 * Search the stack that belongs to CONF, which was read from CONF_PATH. Returns 1 if the plugin is
 * in it, 0 if not, or -errno if a file that could not be read might name it.
 */
int plugstack_find(struct plugstack *stack, const struct slurmconf *conf, const char *conf_path);

/* Set PATH to NAME if that is absolute, and otherwise to NAME in the folder of the file BASE. */
void plugstack_resolve(char path[static PATH_MAX], const char *base, const char *name);
