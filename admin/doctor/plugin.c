/* Whether the SPANK plugin is loaded where it is needed, and fits the Slurm that is installed. */
#include <errno.h>
#include <glob.h>
#include <string.h>

#include "admin/doctor/audit.h"
#include "admin/doctor/release.h"
#include "admin/doctor/search.h"

#define PLUGIN_NAME "spank_tidynode.so"
#define PLUGIN_LINE "required " PLUGINDIR "/" PLUGIN_NAME
/* Slurm's own folder is compiled into it. These are the distributions' and configure's. */
#define USUAL_PLUGIN_FOLDERS "/usr/lib/*/slurm-wlm:/usr/lib64/slurm:/usr/local/lib/slurm:" PLUGINDIR

enum {
	MAX_INCLUDE_DEPTH = 8
};

struct stack {
	char file[PATH_MAX];
	char plugin[PATH_MAX]; /* as the stack names it */
	int depth;
};

/* Resolve NAME against the folder of the file BASE. */
static void resolve(char path[static PATH_MAX], const char *base, const char *name)
{
	const char *slash = *name == '/' ? NULL : strrchr(base, '/');

	(void)text_format(path, PATH_MAX, "%.*s%s", slash ? (int)(slash + 1 - base) : 0, base,
			  name);
}

static bool names_plugin(char *line, void *data)
{
	struct stack *stack = data;
	char *rest = NULL;
	const char *verb = strtok_r(line, " \t", &rest);
	const char *path = strtok_r(NULL, " \t", &rest);
	char pattern[PATH_MAX];

	if (*verb == '#' || !path)
		return false;
	if (strcasecmp(verb, "include") != 0)
		return strstr(path, PLUGIN_NAME) &&
		       text_copy(stack->plugin, sizeof(stack->plugin), path) == 0;
	if (stack->depth == MAX_INCLUDE_DEPTH)
		return false;

	resolve(pattern, stack->file, path);
	stack->depth++;
	bool found = search_files(pattern, names_plugin, stack);
	stack->depth--;
	return found;
}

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

static void check_release(struct audit *audit, const struct stack *stack)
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
	const char *configured = slurmconf_get(&audit->slurm, "PlugStackConfig");
	struct stack stack = {};

	resolve(stack.file, audit->slurm_file, configured ? configured : "plugstack.conf");
	if (search_file(stack.file, names_plugin, &stack)) {
		check_release(audit, &stack);
	} else if (audit->config && audit->config->private.enabled) {
		struct finding finding = {
			.name = "private-without-plugin",
			.problem = "private is configured, but without the plugin no job gets it",
			.where = stack.file,
			.mend = PLUGIN_LINE,
		};
		audit_add(audit, &finding);
	}
}
