#include "spank/step.h"

#include <errno.h>
#include <slurm/slurm.h>
#include <stdarg.h>
#include <string.h>

#include "ledger/ledger.h"
#include "spank/cluster.h"
#include "spank/requeued.h"

int step_fail(struct step *step, const char *format, ...)
{
	va_list arguments;

	if (step->failure[0])
		return -1;
	va_start(arguments, format);
	(void)vsnprintf(step->failure, sizeof(step->failure), format, arguments);
	va_end(arguments);
	return -1;
}

int step_cannot(struct step *step, const char *verb, const char *object, int error)
{
	return step_fail(step, "cannot %s %s: %s", verb, ESCAPED(object), record_strerror(error));
}

const char *step_getenv(spank_t spank, const char *name)
{
	char **entry = NULL;

	if (spank_get_item(spank, S_JOB_ENV, &entry) != ESPANK_SUCCESS)
		return NULL;
	for (; entry && *entry; entry++) {
		const char *rest = text_after(*entry, name);
		if (rest && *rest == '=')
			return rest + 1;
	}
	return NULL;
}

int step_setenv(struct step *step, spank_t spank, const char *name, const char *value)
{
	spank_err_t error = spank_setenv(spank, name, value, 1);

	if (error != ESPANK_SUCCESS)
		return step_fail(step, "cannot set %s: %s", name, spank_strerror(error));
	return 0;
}

bool step_is_private(const struct step *step)
{
	return setup_is_private(&step->job.setup) && !step->options->opt_out;
}

static enum step_kind kind_of(uint32_t id)
{
	switch (id) {
	case SLURM_BATCH_SCRIPT:
		return STEP_BATCH;
	case SLURM_EXTERN_CONT:
		return STEP_EXTERN;
	case SLURM_INTERACTIVE_STEP:
		return STEP_INTERACTIVE;
	default:
		return STEP_TASKS;
	}
}

static int load_record(struct step *step, uint32_t job_id, uid_t uid)
{
	const struct setup *setup = &step->job.setup;

	if (requeued_catch_up(step, job_id) < 0)
		return -1;

	int rc = ledger_find_live(job_id, &step->job);
	if (rc == -ENOENT) /* older than tidynode on this node */
		return 0;
	if (rc < 0 || step->job.uid != uid)
		return step_cannot(step, "read", "the record of the job", rc < 0 ? rc : -EBADMSG);
	if (setup->failure[0])
		return step_fail(step, "%s", setup->failure);
	if (step->options->opt_out && setup_is_private(setup) && !setup->may_opt_out)
		return step_fail(step, "--no-private-tmp is not allowed here");
	return 0;
}

int step_load(struct step *step, spank_t spank)
{
	uint32_t job_id;
	uid_t uid;

	*step = (struct step){ .options = options_given(), .node_root_fd = -1 };
	if (spank_get_item(spank, S_JOB_ID, &job_id) != ESPANK_SUCCESS ||
	    spank_get_item(spank, S_JOB_STEPID, &step->id) != ESPANK_SUCCESS ||
	    spank_get_item(spank, S_JOB_UID, &uid) != ESPANK_SUCCESS)
		return step_fail(step, "Slurm does not say which job this is");
	step->kind = kind_of(step->id);

	/* This step then starts the hooks itself, and they must see the node's folders. */
	if (step->kind == STEP_EXTERN && cluster_runs_hooks_in_job())
		return 0;
	return load_record(step, job_id, uid);
}
