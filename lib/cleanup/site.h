/* What a program finds when it starts: the configuration, the node and Slurm's settings. */
#pragma once

#include <stdbool.h>

#include "config/config.h"
#include "slurm/conf.h"
#include "slurm/node.h"

struct site {
	struct config *config; /* the last valid one, or the defaults, unless config_valid */
	bool config_valid;
	struct config_error config_error;
	struct node node;
	struct slurmconf slurmconf;
	int slurmconf_error;	    /* 0 or -errno */
	char controller_error[256]; /* once it has failed, it is not asked again */
};

#define auto_site __attribute__((cleanup(site_close)))

/* Fill SITE, which starts zeroed, and change nothing. Fails only without memory. */
int site_open(struct site *site);

/* Keep the node's name and a valid configuration for later programs. Returns 0 or -errno. */
int site_remember(const struct site *site);

void site_close(struct site *site);
