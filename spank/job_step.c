#include "spank/job_step.h"

#include <errno.h>
#include <slurm/slurm.h>
#include <stdarg.h>
#include <string.h>
#include <sys/wait.h>

#include "spank/cluster.h"
#include "spank/program.h"
#include "state/ledger.h"
#include "state/requeue.h"
#include "sys/scope.h"

#define PROLOG SBINDIR "/tidynode-prolog"

enum {
	PROLOG_TIMEOUT_MS = 120 * 1000 /* a last resort, since the Prolog has its own deadline */
};

int job_step_fail(struct job_step *step, const char *format, ...)
{
	va_list arguments;

	if (step->failure[0])
		return -1;
	va_start(arguments, format);
	(void)vsnprintf(step->failure, sizeof(step->failure), format, arguments);
	va_end(arguments);
	return -1;
}

int job_step_cannot(struct job_step *step, const char *verb, const char *object, int error)
{
	return job_step_fail(step, "cannot %s %s: %s", verb, ESCAPED(object),
			     record_strerror(error));
}

const char *job_step_getenv(spank_t spank, const char *name)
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

int job_step_setenv(struct job_step *step, spank_t spank, const char *name, const char *value)
{
	spank_err_t error = spank_setenv(spank, name, value, 1);

	if (error != ESPANK_SUCCESS)
		return job_step_fail(step, "cannot set %s: %s", name, spank_strerror(error));
	return 0;
}

bool job_step_is_private(const struct job_step *step)
{
	return setup_is_private(&step->job.setup) && !step->options->no_private_tmp;
}

static enum job_step_kind kind_of(uint32_t id)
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

/*
 * Slurm may skip the Prolog of a requeued job, so the Epilog leaves a file that says how to run it
 * (ledger/requeue.h). The Prolog removes that file when it has finished. Because of the lock, only
 * one of several steps that start together runs it.
 */
static int run_prolog_if_skipped(uint32_t job_id)
{
	struct deadline deadline = deadline_in(PROLOG_TIMEOUT_MS);
	struct requeue_note note;

	auto_close int lock = requeue_note_lock(job_id, deadline);
	int rc = lock < 0 ? lock : requeue_note_get(job_id, &note);
	if (rc < 0)
		return rc == -ENOENT ? 0 : rc;
	return program_run((char *[]){ PROLOG, NULL }, note.environment, deadline);
}

static int load_record(struct job_step *step, uint32_t job_id, uid_t uid)
{
	const struct setup *setup = &step->job.setup;

	int status = run_prolog_if_skipped(job_id);
	if (status < 0)
		return job_step_cannot(step, "run", PROLOG, status);
	if (status != 0)
		return job_step_fail(step, PROLOG " failed; the node's log says why");

	int rc = ledger_find_live(job_id, &step->job);
	if (rc == -ENOENT) /* The job started before tidynode was installed. */
		return 0;
	if (rc < 0 || step->job.uid != uid)
		return job_step_cannot(step, "read", "the record of the job",
				       rc < 0 ? rc : -EBADMSG);
	if (setup->failure[0])
		return job_step_fail(step, "%s", setup->failure);
	if (step->options->no_private_tmp && setup_is_private(setup) && !setup->may_opt_out)
		return job_step_fail(step, "--no-private-tmp is not allowed here");
	return 0;
}

int job_step_load(struct job_step *step, spank_t spank)
{
	uint32_t job_id;
	uid_t uid;

	*step = (struct job_step){ .options = plugin_options_given(), .node_root_fd = -1 };
	if (spank_get_item(spank, S_JOB_ID, &job_id) != ESPANK_SUCCESS ||
	    spank_get_item(spank, S_JOB_STEPID, &step->id) != ESPANK_SUCCESS ||
	    spank_get_item(spank, S_JOB_UID, &uid) != ESPANK_SUCCESS)
		return job_step_fail(step, "Slurm does not say which job this is");
	step->kind = kind_of(step->id);

	/* With RunInJob the extern step starts the hooks, which must see the node's folders. */
	if (step->kind == STEP_EXTERN && cluster_runs_hooks_in_job())
		return 0;
	return load_record(step, job_id, uid);
}
