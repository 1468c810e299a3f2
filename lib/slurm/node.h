/* Which node this is to Slurm, and where its slurm.conf is. */
#pragma once

#include <limits.h>

#include "sys/deadline.h"

struct node {
	char name[256];
	char conf[PATH_MAX]; /* empty if unknown; libslurm then searches for the file */
};

/*
 * The name is SLURMD_NODENAME, else CONFIGURED (node_name, or NULL), else what a hook remembered,
 * else the short host name. slurm.conf is SLURM_CONF, else as remembered; it is not looked at.
 */
void node_find(struct node *node, const char *configured);

/* If NODE's slurm.conf does not exist, search the usual places. This can hang on a dead mount. */
void node_locate_conf(struct node *node);

/* Store NODE, if it has changed, for programs that Slurm does not start. Returns 0 or -errno. */
int node_remember(const struct node *node);
