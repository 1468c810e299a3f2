#include "cleanup/job_kind.h"

#include <inttypes.h>
#include <string.h>

#include "slurm/controller.h"
#include "slurm/cpus.h"
#include "sys/log.h"

/* The value after PREFIX, such as "SLURM_JOB_ID=", among RUN's variables; or "". */
static const char *variable(const struct run *run, const char *prefix)
{
	for (char *const *entry = run->variables; entry && *entry; entry++)
		if (text_after(*entry, prefix))
			return *entry + strlen(prefix);
	return "";
}

static int ask_about_node(struct controller *controller, struct node_cpus *cpus)
{
	auto_controller_state struct controller_state state = { 0 };
	int rc = controller_read_state(controller, &state);

	*cpus = state.cpus;
	return rc;
}

/* Returns 1, 0 or -errno. */
static int fills_node(const struct run *run, struct controller *controller, uint32_t id)
{
	const char *node = run->node->name;
	unsigned count = cpus_of_job(variable(run, "SLURM_JOB_CPUS_PER_NODE="),
				     variable(run, "SLURM_NODELIST="), node);
	struct node_cpus cpus = cpus_of_node(&run->settings->slurmconf, node);
	struct controller_request request;

	int rc = count > 0 && cpus.usable == 0 ? ask_about_node(controller, &cpus) : 0;
	if (rc < 0 || !cpus_fill_node(count, 1, cpus))
		return rc;
	if (count >= cpus.usable || count * cpus.per_core % cpus.usable != 0)
		return count >= cpus.usable;

	/* Half of the node has the same count as all of it with --hint=nomultithread. */
	rc = controller_read_request(controller, id, &request);
	return rc ?: cpus_fill_node(count, request.threads_per_core, cpus);
}

static bool has_whole_node(const struct run *run)
{
	struct settings *settings = run->settings;
	struct controller controller = { .node = run->node,
					 .timeout_ms = run->config->drain.timeout_ms,
					 .deadline = run->deadline };
	uint32_t id = (uint32_t)strtoul(variable(run, "SLURM_JOB_ID="), NULL, 10);

	/* Only the latest releases of Slurm say so. */
	if (strcmp(variable(run, "SLURM_JOB_EXCLUSIVE="), "NODE") == 0)
		return true;
	if (id > 0 && id == settings->sized_job.id)
		return settings->sized_job.has_whole_node;

	int rc = fills_node(run, &controller, id);
	if (rc < 0)
		log_error("job %" PRIu32 " is taken not to have the whole node: %s", id,
			  controller.error);
	settings->sized_job.id = id;
	settings->sized_job.has_whole_node = rc > 0;
	return rc > 0;
}

bool job_is_of_kinds(const struct run *run, unsigned kinds)
{
	if ((kinds & CONFIG_JOBS_GPU) && !*variable(run, "SLURM_JOB_GPUS="))
		return false;
	if ((kinds & CONFIG_JOBS_MULTI_NODE) &&
	    strtoul(variable(run, "SLURM_JOB_NUM_NODES="), NULL, 10) < 2)
		return false;
	return !(kinds & CONFIG_JOBS_WHOLE_NODE) || has_whole_node(run);
}
