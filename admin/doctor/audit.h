/* What the doctor looks at, and what it finds. It only reads. */
#pragma once

#include <jansson.h>
#include <limits.h>

#include "config/config.h"
#include "slurm/conf.h"
#include "sys/text.h"

/* A release of Slurm as one number that sorts: 22.05 is 2205. */
#define RELEASE(major, minor) ((major)*100 + (minor))

struct audit {
	const struct config *config; /* NULL if it is invalid */
	struct slurmconf slurm;
	char slurm_file[PATH_MAX];
	int release;	  /* of the Slurm that is installed now */
	json_t *findings; /* an array of { finding, problem, where, mend } */
	bool short_of_memory;
};

struct finding {
	const char *name;
	const char *where; /* the file that the mend goes into; NULL if it is a command */
	char problem[1024];
	char mend[1024];
};

#define finding_problem(finding, ...) \
	(void)text_format((finding)->problem, sizeof((finding)->problem), __VA_ARGS__)
#define finding_mend(finding, ...) \
	(void)text_format((finding)->mend, sizeof((finding)->mend), __VA_ARGS__)

void audit_add(struct audit *audit, const struct finding *finding);

/* Add a finding that is mended by adding ITEM to what slurm.conf has for KEY. */
void audit_add_missing_item(struct audit *audit, const char *name, const char *problem,
			    const char *key, const char *item);

/* The file that decides a top-level key if it is added there: the last one read. */
const char *audit_config_file(const struct audit *audit);

/* Each of these looks at one topic. All but the first two need slurm.conf. */
void audit_configuration(struct audit *audit);
void audit_host(struct audit *audit);
void audit_programs(struct audit *audit);
void audit_slurm_settings(struct audit *audit);
void audit_plugin(struct audit *audit);
