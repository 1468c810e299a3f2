#include "admin/doctor/audit.h"

/* Paths and values come from files that may hold anything. */
static json_t *printable(const char *text)
{
	char copy[PATH_MAX];

	(void)text_copy(copy, sizeof(copy), text);
	for (char *next = copy; *next; next++)
		if (*next < ' ' || *next > '~')
			*next = '?';
	return json_string(copy);
}

void audit_add(struct audit *audit, const struct finding *finding)
{
	json_t *entry = json_pack("{ss so so so}", "finding", finding->name, "problem",
				  printable(finding->problem), "where",
				  finding->where ? printable(finding->where) : json_null(), "mend",
				  printable(finding->mend));

	audit->short_of_memory |= json_array_append_new(audit->findings, entry) < 0;
}

void audit_add_missing_item(struct audit *audit, const char *name, const char *problem,
			    const char *key, const char *item)
{
	struct finding finding = { .name = name, .where = audit->slurm_file };
	const char *present = slurmconf_get(&audit->slurm, key);

	finding_problem(&finding, "%s", problem);
	if (present && *present)
		finding_mend(&finding, "%s=%s,%s", key, present, item);
	else
		finding_mend(&finding, "%s=%s", key, item);
	audit_add(audit, &finding);
}

const char *audit_config_file(const struct audit *audit)
{
	const struct config_list *files = &audit->config->files;

	return files->count > 0 ? files->items[files->count - 1] : CONFIG_DEFAULT_FILE;
}
