/* What the doctor has read and what it has found, and the helpers that its checks share. */
#pragma once

#include <glob.h>
#include <jansson.h>
#include <limits.h>

#include "config/config.h"
#include "slurm/conf.h"
#include "sys/text.h"

struct audit {
	const struct config *config; /* NULL if it is invalid */
	struct slurmconf slurm;
	char slurm_file[PATH_MAX];
	int slurm_version; /* the installed one, as from SLURM_VERSION_NUM() */
	json_t *findings;  /* an array of findings as --json prints them */
	bool out_of_memory;
};

struct finding {
	const char *name;
	const char *where; /* the file that the fix goes into; NULL if the fix is a command */
	char problem[1024];
	char fix[1024];
	bool is_note; /* a site may well want it so, and the exit status does not change */
};

#define finding_problem(finding, ...) \
	(void)text_format((finding)->problem, sizeof((finding)->problem), __VA_ARGS__)
#define finding_fix(finding, ...) \
	(void)text_format((finding)->fix, sizeof((finding)->fix), __VA_ARGS__)

void audit_add(struct audit *audit, const struct finding *finding);

/* Add a finding whose fix is to add ITEM to the list that slurm.conf has for KEY. */
void audit_add_missing_item(struct audit *audit, const char *name, const char *problem,
			    const char *key, const char *item);

/* The string that a finding or a warning has for KEY, or NULL. */
const char *audit_text_at(const json_t *object, const char *key);

/* Whether the configuration gives each job a /tmp of its own. */
bool audit_has_private_tmp(const struct audit *audit);

/* The configuration file that was read last. A key that is set there overrides the other files. */
const char *audit_config_file(const struct audit *audit);

/*
 * The text of all files that match the glob PATTERN, which may use braces. The caller frees it. A
 * file that cannot be read counts as empty. Returns NULL if memory runs out.
 */
char *audit_read_files(const char *pattern);

/* Cut the next line that is not blank off the text *REST, and trim it. Returns NULL at the end. */
char *audit_next_line(char **rest);

/* Whether a file that matches PATTERN has WORDS, in any case, outside a comment. */
bool audit_files_mention(const char *pattern, const char *words);
