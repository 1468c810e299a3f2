/* What a program finds when it starts: the configuration, the node and Slurm's settings. */
#pragma once

#include <stdbool.h>

#include "config/config.h"
#include "slurm/conf.h"
#include "slurm/node.h"

struct settings {
	struct config *config; /* the last valid one, or the defaults, unless config_valid */
	bool config_valid;
	struct config_error config_error;
	struct node node;
	struct slurmconf slurmconf;
	int slurmconf_error;	    /* 0 or -errno */
	char controller_error[256]; /* once it has failed, it is not asked again */
	struct {
		uint32_t id;
		bool has_whole_node;
	} sized_job; /* the last that cleanup/job_kind.c has looked into */
};

#define auto_settings __attribute__((cleanup(settings_free)))

/*
 * config_load() of the installed files, except that a file is refused if it has become empty and
 * the last valid configuration spared something that this one does not.
 */
int settings_load_config(struct config **config, struct config_error *error);

/* Fill SETTINGS, which starts zeroed, and change nothing. Fails only without memory. */
int settings_load(struct settings *settings);

/* Keep the node's name and a valid configuration for later programs. Returns 0 or -errno. */
int settings_remember(const struct settings *settings);

/* Whether plugstack.conf loads our plugin. If that cannot be told, it is taken to. */
bool settings_plugin_is_loaded(const struct settings *settings);

void settings_free(struct settings *settings);
