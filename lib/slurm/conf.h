/* slurm.conf, read as Slurm reads it, but without libslurm and without a call. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct slurmconf_entry {
	const char *key; /* as written: compare without case */
	const char *value;
	bool attribute; /* follows NodeName=, PartitionName= or the like on its line */
	bool starts_line;
};

struct slurmconf {
	struct slurmconf_entry *entries; /* in the order read, included files in their place */
	size_t count;
	char **texts; /* what the entries point into */
	size_t text_count;
};

#define auto_slurmconf __attribute__((cleanup(slurmconf_free)))

/* Where Slurm's own commands would find slurm.conf, a configless cache included, or NULL. */
const char *slurmconf_locate(void);

/*
 * Read PATH and what it includes into CONF, which starts zeroed and is freed whatever the result.
 * Returns 0, -ENOENT for a NULL or empty PATH, -ELOOP if includes nest too deep, or -errno.
 */
int slurmconf_load(struct slurmconf *conf, const char *path);

/* The same for TEXT. Includes are passed over. */
int slurmconf_parse(struct slurmconf *conf, const char *text);

void slurmconf_free(struct slurmconf *conf);

/* The last value of the cluster-wide KEY, or NULL. Walk the entries for repeats and attributes. */
const char *slurmconf_get(const struct slurmconf *conf, const char *key);

/* Whether the comma-separated value of KEY holds FLAG, in any case. */
bool slurmconf_has_flag(const struct slurmconf *conf, const char *key, const char *flag);

/* Whether the value of KEY, a list of exit codes and ranges such as "1-9,85", holds CODE. */
bool slurmconf_has_exit_code(const struct slurmconf *conf, const char *key, long code);

/*
 * Whether PrologFlags has Alloc, or a flag that implies it on every release. DeferBatch does so
 * only from 26.05 on.
 */
bool slurmconf_prolog_at_alloc(const struct slurmconf *conf);

/* SlurmdSpoolDir of NODE, with %n and %h expanded. Returns 0 or -ENAMETOOLONG. */
int slurmconf_spool_dir(const struct slurmconf *conf, const char *node, char *path, size_t size);

/* SlurmUser, or Slurm's default where that is not set. */
const char *slurmconf_user(const struct slurmconf *conf);
