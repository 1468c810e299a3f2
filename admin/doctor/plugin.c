/* Whether the SPANK plugin is loaded where it is needed, and fits the Slurm that is installed. */
#include <errno.h>
#include <glob.h>
#include <string.h>

#include "admin/doctor/audit.h"
#include "admin/doctor/release.h"
#include "slurm/plugstack.h"

#define PLUGIN_LINE "required " PLUGINDIR "/" PLUGSTACK_PLUGIN
/* Slurm's own folder is compiled into it. These are the distributions' and configure's. */
#define USUAL_PLUGIN_FOLDERS "/usr/lib/*/slurm-wlm:/usr/lib64/slurm:/usr/local/lib/slurm:" PLUGINDIR

/* Slurm looks for a bare NAME in the folders of PluginDir. */
static int find_release(const struct audit *audit, const char *name)
{
	const char *configured = slurmconf_get(&audit->slurm, "PluginDir");
	__attribute__((cleanup(globfree))) glob_t found = {};
	char pattern[PATH_MAX];

	if (*name == '/')
		return release_of_plugin(name);

	(void)text_format(pattern, sizeof(pattern), "{%s}/%s",
			  configured ? configured : USUAL_PLUGIN_FOLDERS, name);
	for (char *colon = pattern; (colon = strchr(colon, ':'));)
		*colon = ',';
	return glob(pattern, GLOB_BRACE, NULL, &found) == 0 ? release_of_plugin(found.gl_pathv[0])
							    : -ENOENT;
}

static void check_release(struct audit *audit, const struct plugstack *stack)
{
	struct finding finding = { .name = "plugin-release" };
	int release = find_release(audit, stack->plugin);

	if (release == audit->release)
		return;
	if (release < 0) {
		finding = (struct finding){ "plugin-unreadable", stack->file, .mend = PLUGIN_LINE };
		finding_problem(&finding, "cannot read the plugin %s: %s", stack->plugin,
				strerror(-release));
	} else {
		finding_problem(&finding,
				"%s was built for Slurm %d.%02d, and Slurm %d.%02d refuses it",
				stack->plugin, release / 100, release % 100, audit->release / 100,
				audit->release % 100);
		finding_mend(&finding, "make clean install-plugin  # or upgrade the package");
	}
	audit_add(audit, &finding);
}

void audit_plugin(struct audit *audit)
{
	struct plugstack stack;
	struct finding finding = {
		.name = "private-without-plugin",
		.problem = "private is configured, but without the plugin no job gets it",
		.where = stack.file,
		.mend = PLUGIN_LINE,
	};

	if (plugstack_find(&stack, &audit->slurm, audit->slurm_file) > 0)
		check_release(audit, &stack);
	else if (audit->config && audit->config->private.enabled)
		audit_add(audit, &finding);
}
