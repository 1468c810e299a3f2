#include "spank/scratch.h"

#include <string.h>
#include <sys/param.h>

#include "ledger/ledger.h"
#include "sys/log.h"
#include "sys/units.h"

/* The TMPDIR that the outer step was given. Variables named so survive srun --export=NONE. */
#define OUTER_TMPDIR "SLURM_TIDYNODE_TMPDIR"

static const char *choose_tmpdir(const struct step *step)
{
	const struct job *job = &step->job;

	for (size_t i = 0; i < job->setup.variables.count; i++)
		if (strcmp(job->setup.variables.names[i], "TMPDIR") == 0)
			return job->scratch;
	if (step_is_private(step) && setup_list_holding(&job->setup.folders, "/tmp"))
		return "/tmp";
	return job->setup.has_scratch ? job->scratch : "/tmp";
}

/* A TMPDIR from the login node is replaced, but not one that the job has chosen since. */
static int set_tmpdir(struct step *step, spank_t spank)
{
	const char *outer = step_getenv(spank, OUTER_TMPDIR);
	const char *inherited = step_getenv(spank, "TMPDIR");
	const char *tmpdir = choose_tmpdir(step);

	step->inner = outer && step->kind != STEP_BATCH;
	bool chosen = step->inner && inherited && strcmp(inherited, outer) != 0;
	if (!chosen && step_setenv(step, spank, "TMPDIR", tmpdir) < 0)
		return -1;
	return step_setenv(step, spank, OUTER_TMPDIR, tmpdir);
}

int scratch_announce(struct step *step, spank_t spank)
{
	const struct job *job = &step->job;
	const struct setup_list *variables = &job->setup.variables;

	if (!job->setup.has_scratch && !step_is_private(step))
		return 0;
	for (size_t i = 0; i < variables->count; i++)
		if (strcmp(variables->names[i], "TMPDIR") != 0 &&
		    step_setenv(step, spank, variables->names[i], job->scratch) < 0)
			return -1;
	return set_tmpdir(step, spank);
}

int scratch_keep(struct step *step)
{
	struct setup *setup = &step->job.setup;
	int64_t keep_ms = MIN(step->options->keep_ms, setup->max_keep_ms);
	if (keep_ms <= setup->keep_ms)
		return 0;

	setup->keep_ms = keep_ms;
	int rc = ledger_put(&step->job);
	return rc < 0 ? step_cannot(step, "record", "--keep-scratch", rc) : 0;
}

void scratch_warn(const struct step *step)
{
	int64_t wish_ms = step->options->keep_ms;
	int64_t max_ms = step->job.setup.max_keep_ms;

	if (wish_ms <= max_ms || step->inner)
		return;
	if (max_ms == 0)
		log_warning("--keep-scratch: this node keeps no scratch after a job");
	else if (wish_ms != INT64_MAX)
		log_warning("--keep-scratch: %s is kept for %s, the most that is allowed",
			    ESCAPED(step->job.scratch), DURATION_TEXT(max_ms));
}
