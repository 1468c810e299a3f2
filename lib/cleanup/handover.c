#include "cleanup/handover.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ledger/requeue.h"
#include "slurm/plugstack.h"
#include "sys/units.h"

_Static_assert((int)CONFIG_MAX_JOB_NAMES == SETUP_MAX_NAMES, "a record holds what is configured");

/* In doubt it is. */
static bool plugin_is_loaded(const struct site *site)
{
	struct plugstack stack;
	if (site->slurmconf_error < 0)
		return true;

	int rc = plugstack_find(&stack, &site->slurmconf, site->node.conf);
	return rc != 0 && (stack.plugin[0] != '/' || access(stack.plugin, F_OK) == 0);
}

static bool slurm_has_container(const struct slurmconf *conf)
{
	const char *type =
		slurmconf_get(conf, "NamespaceType") ?: slurmconf_get(conf, "JobContainerType");

	return type && (strstr(type, "tmpfs") || strstr(type, "linux"));
}

static bool slurm_signals_children(const struct site *site)
{
	auto_slurmconf struct slurmconf conf = { 0 };
	char path[PATH_MAX];
	bool signals = false;

	if (site->slurmconf_error < 0)
		return false;
	plugstack_resolve(path, site->node.conf, "cgroup.conf");
	(void)slurmconf_load(&conf, path);
	const char *value = slurmconf_get(&conf, "SignalChildrenProcesses");
	return value && boolean_parse(value, &signals) == 0 && signals;
}

/* A wish may be anything that the user likes. */
static int64_t number_in(const char *variable)
{
	const char *text = getenv(variable);
	int64_t value;

	return text && number_parse(text, 0, INT64_MAX, &value) == 0 ? value : 0;
}

static void copy_list(struct setup *setup, struct setup_list *list, const struct config_list *names)
{
	for (size_t i = 0; i < names->count; i++)
		if (setup_list_add(list, names->items[i]) < 0)
			(void)text_format(setup->failure, sizeof(setup->failure),
					  "this name is too long: %s", ESCAPED(names->items[i]));
}

static void plan_scratch(const struct config *config, struct setup *setup)
{
	copy_list(setup, &setup->variables, &config->scratch.variables);
	setup->max_keep_ms = config->scratch.max_keep_ms;
	setup->keep_ms = MIN(number_in("SPANK_" SETUP_WISH_KEEP), setup->max_keep_ms);
}

static void plan_private(struct pass *pass, struct setup *setup)
{
	const struct config *config = pass->config;

	/* Were it added while the job runs, the early and the late steps would each have a /tmp. */
	if (!plugin_is_loaded(pass->site)) {
		event_add_problem(&pass->event,
				  "no private folders: plugstack.conf does not load %s",
				  PLUGSTACK_PLUGIN);
		return;
	}
	setup->may_opt_out = config->private.allow_opt_out;
	if (setup->may_opt_out && number_in("SPANK_" SETUP_WISH_OPT_OUT))
		return;

	copy_list(setup, &setup->folders, &config->private.directories);
	setup->ipc = config->private.ipc;
	setup->in_container = slurm_has_container(&pass->site->slurmconf);
}

void handover_plan(struct pass *pass, struct job *job)
{
	job->setup.signals_children = slurm_signals_children(pass->site);
	if (pass->mode != SWEEP_ACT)
		return;
	job->setup.has_scratch = job->scratch[0];
	if (job->scratch[0])
		plan_scratch(pass->config, &job->setup);
	if (pass->config->private.enabled)
		plan_private(pass, &job->setup);
}

/* LIST is as in "1-9,18", or NULL. */
static bool lists_exit_code(const char *list, long code)
{
	while (list && (list = strpbrk(list, "0123456789"))) {
		char *end;
		long first = strtol(list, &end, 10);
		long last = *end == '-' ? strtol(end + 1, &end, 10) : first;

		if (first <= code && code <= last)
			return true;
		list = end;
	}
	return false;
}

/* With RequeueExit, Slurm counts the restart only after the Epilog. */
static bool may_return(const struct pass *pass, const struct job *job, int64_t restarts)
{
	const struct slurmconf *conf = &pass->site->slurmconf;
	long code = WEXITSTATUS(number_in("SLURM_JOB_EXIT_CODE"));

	if (restarts > (pass->prolog_missed ? 0 : job->restarts))
		return true;
	return lists_exit_code(slurmconf_get(conf, "RequeueExit"), code) ||
	       lists_exit_code(slurmconf_get(conf, "RequeueExitHold"), code);
}

void handover_expect_return(struct pass *pass, const struct job *job, int64_t restarts)
{
	const struct config *config = pass->config;

	if (pass->mode != SWEEP_ACT || !(config->private.enabled || config->scratch.enabled) ||
	    !may_return(pass, job, restarts) || !plugin_is_loaded(pass->site))
		return;

	int rc = requeue_note_put(job->id, MAX(restarts, job->restarts + 1));
	if (rc < 0)
		event_add_problem(&pass->event, "cannot write to %s: %s", STATE_RUNTIME,
				  strerror(-rc));
}
