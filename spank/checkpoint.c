#include "spank/checkpoint.h"

#include <errno.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

#include "spank/cluster.h"
#include "spank/wrapper.h"
#include "sys/signals.h"
#include "sys/units.h"

#define EVICT BINDIR "/tidynode-evict"

/* An inner step may start in another folder, and must still find the batch script's gang. */
static int choose_lock_dir(char path[static PATH_MAX], const struct step *step, spank_t spank)
{
	const char *given = step->options->lock_dir;
	const char *submit_dir = step_getenv(spank, "SLURM_SUBMIT_DIR");

	if (given[0] == '/')
		return text_copy(path, PATH_MAX, given);
	return text_format(path, PATH_MAX, "%s%s%s", submit_dir ? submit_dir : ".",
			   given[0] ? "/" : "", given);
}

static void add_times(struct wrapper *wrapper, const struct options *options)
{
	int64_t allowed_ms = MAX(cluster_kill_wait_ms(), 1);

	wrapper_add(wrapper, "--time-allowed=%s", DURATION_TEXT(allowed_ms));
	if (options->timeout_ms != OPTION_NOT_GIVEN)
		wrapper_add(wrapper, "--checkpoint-timeout=%s", DURATION_TEXT(options->timeout_ms));
}

static void add_signals(struct wrapper *wrapper, const struct step *step)
{
	int number = step->options->signal == OPTION_NOT_GIVEN ? SIGUSR1 : step->options->signal;

	wrapper_add(wrapper, "--signal=%s", SIGNAL_TEXT(number));
	if (!cluster_tracks_by_cgroup() || step->job.setup.signals_children)
		wrapper_add(wrapper, "--all-signalled");
}

static void add_gang(struct wrapper *wrapper, const struct step *step, const char *lock_dir)
{
	wrapper_add(wrapper, "--lock-dir=%s", lock_dir);
	if (step->kind == STEP_BATCH) {
		wrapper_add(wrapper, "--rank=0");
		wrapper_add(wrapper, "--size=1");
	} else {
		wrapper_add(wrapper, "--outer-batch");
	}
}

int checkpoint_wrap(struct step *step, spank_t spank)
{
	struct wrapper wrapper = { .program = EVICT };
	char lock_dir[PATH_MAX];

	if (!options_want_checkpoints(step->options) || step->kind == STEP_INTERACTIVE)
		return 0;
	if (access(EVICT, X_OK) < 0)
		return step_cannot(step, "run", EVICT, -errno);

	int rc = choose_lock_dir(lock_dir, step, spank);
	if (rc < 0)
		return step_cannot(step, "use", "--checkpoint-lock-dir", rc);

	add_signals(&wrapper, step);
	add_times(&wrapper, step->options);
	add_gang(&wrapper, step, lock_dir);
	wrapper_add(&wrapper, "--");
	rc = wrapper_install(&wrapper, spank);
	return rc < 0 ? step_cannot(step, "put the task under", EVICT, rc) : 0;
}

int checkpoint_vet_launch(spank_t spank)
{
	if (!options_want_checkpoints(options_given()) || wrapper_fits(spank))
		return 0;

	slurm_error(
		"before Slurm 23.11, the --checkpoint options do not work with --multi-prog: add "
		"--checkpoint-signal=none, and start each line with tidynode-evict");
	return -1;
}
