/* tidynode doctor: check the installation, and print each problem with its fix. */
#include <errno.h>
#include <string.h>

#include "admin/command.h"
#include "admin/doctor/audit_containers.h"
#include "admin/doctor/audit_node.h"
#include "admin/doctor/audit_slurm.h"
#include "admin/doctor/audit_ssh.h"
#include "admin/doctor/versions.h"
#include "admin/table.h"
#include "cleanup/settings.h"
#include "slurm/node.h"
#include "sys/log.h"

static struct config *load_config(struct audit *audit)
{
	struct finding finding = { .name = "invalid-configuration" };
	struct config *config = NULL;
	struct config_error error;

	if (settings_load_config(&config, &error) == 0)
		return config;
	finding_problem(&finding, "nothing is cleaned up until this is fixed: %s", error.text);
	finding_fix(&finding, "tidynode config  # after editing %s", error.file);
	audit_add(audit, &finding);
	return NULL;
}

static bool load_slurm(struct audit *audit)
{
	struct finding finding = { .name = "no-slurm-conf" };
	struct node node;

	node_find(&node, NULL);
	node_locate_conf(&node);
	(void)text_copy(audit->slurm_file, sizeof(audit->slurm_file), node.conf);
	int rc = slurmconf_load(&audit->slurm, node.conf);
	if (rc == 0)
		return true;

	finding_problem(&finding, "cannot read %s or a file that it includes: %s",
			node.conf[0] ? node.conf : "slurm.conf", strerror(-rc));
	finding_fix(&finding, "SLURM_CONF=/path/to/slurm.conf tidynode doctor");
	audit_add(audit, &finding);
	return false;
}

static void run_checks(struct audit *audit)
{
	auto_config struct config *config = load_config(audit);

	audit->config = config;
	audit->slurm_version = version_of_slurmd();
	audit_node_config(audit);
	if (load_slurm(audit)) {
		audit_slurm(audit);
		audit_containers(audit);
	}
	audit_ssh(audit);
	audit_node_software(audit);
	slurmconf_free(&audit->slurm);
	audit->config = NULL;
}

static void add_row(struct table *table, const char *name, enum colour colour, const char *label,
		    const char *text)
{
	table_cell(table, COLOUR_WARNING, "%s", name);
	table_cell(table, colour, "%s%s", label, text);
}

static bool is_note(const json_t *finding)
{
	return json_is_true(json_object_get(finding, "note"));
}

static bool has_problem(const json_t *findings)
{
	for (size_t i = 0; i < json_array_size(findings); i++)
		if (!is_note(json_array_get(findings, i)))
			return true;
	return false;
}

static int print_table(const json_t *findings)
{
	struct table table = {
		.columns = { { .heading = "FINDING" },
			     { .heading = "WHAT IS WRONG, AND THE LINE THAT FIXES IT" } }
	};

	for (size_t i = 0; i < json_array_size(findings); i++) {
		const json_t *finding = json_array_get(findings, i);
		const char *where = audit_text_at(finding, "where");

		add_row(&table, audit_text_at(finding, "finding"), COLOUR_NONE,
			is_note(finding) ? "note: " : "", audit_text_at(finding, "problem"));
		add_row(&table, "", COLOUR_NONE, where ? "  in " : "  run", where ? where : "");
		add_row(&table, "", COLOUR_BOLD, "    ", audit_text_at(finding, "mend"));
	}

	int rc = table_print(&table);
	if (!has_problem(findings))
		printf("No problems were found.\n");
	return rc;
}

static enum command_exit run(const struct invocation *invocation)
{
	json_auto_t *findings = json_array();
	struct audit audit = { .findings = findings };

	run_checks(&audit);
	if (audit.out_of_memory) {
		log_error("cannot finish the audit: %s", strerror(ENOMEM));
		return COMMAND_FAILED;
	}

	int rc = invocation->json ? output_json(json_incref(findings)) : print_table(findings);
	return rc < 0 || has_problem(findings) ? COMMAND_FAILED : COMMAND_OK;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "Audit the installation and print the line that fixes each finding",
	.details =
		"It reads this node's files, changes nothing and makes no call to the controller.\n"
		"It exits with 1 if it finds anything other than a note.\n",
	.examples = "  tidynode doctor\n"
		    "  SLURM_CONF=/tmp/new-slurm.conf tidynode doctor\n"
		    "  tidynode doctor --json | jq -r '.[].finding'\n",
	.run = run,
};
