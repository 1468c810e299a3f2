/* What slurm.conf and gres.conf say about a node's GPUs, which decides how Slurm numbers them. */
#pragma once

#include "slurm/conf.h"
#include "sys/array.h"

struct gres_gpus {
	unsigned count;	      /* by Gres= in slurm.conf; 0 if that does not say */
	struct strings files; /* those of the GPUs, in the order in which they are named */
	bool autodetect;      /* Slurm then sorts them as the vendor's library does */
	bool order_unknown;   /* their numbers also depend on something else */
};

static inline void gres_gpus_free(struct gres_gpus *gres)
{
	strings_free(&gres->files);
}
#define auto_gres_gpus __attribute__((cleanup(gres_gpus_free)))

/* How many GPUs CONF, the entries of slurm.conf, gives NODE. */
unsigned gres_count_gpus(const struct slurmconf *conf, const char *node);

/* Fill all but the count of GRES from CONF, the entries of gres.conf. Returns 0 or -ENOMEM. */
int gres_find_gpus(const struct slurmconf *conf, const char *node, struct gres_gpus *gres);

/* The same from the gres.conf beside the file SLURM_CONF, which need not exist; or -errno. */
int gres_load_gpus(const char *slurm_conf, const char *node, struct gres_gpus *gres);
