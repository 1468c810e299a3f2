/* How many CPUs Slurm gives out on a node, and how many of them a job has. All of this is pure. */
#pragma once

#include "slurm/conf.h"

struct node_cpus {
	unsigned usable;   /* without those that are reserved for the system; 0 if unknown */
	unsigned per_core; /* 1 if Slurm schedules whole cores */
};

/* As CONF defines NODE. That is unknown for a dynamic node and for one with a CpuSpecList. */
struct node_cpus cpus_of_node(const struct slurmconf *conf, const char *node);

/* NODE's count among COUNTS, as in "48(x2),4", for the job on NODES; or 0 if there is none. */
unsigned cpus_of_job(const char *counts, const char *nodes, const char *node);

/*
 * Whether COUNT is all of NODE's cores for a job that uses THREADS of each. Slurm leaves the other
 * threads out of the count, although no other job can have them.
 */
bool cpus_fill_node(unsigned count, unsigned threads, struct node_cpus node);
