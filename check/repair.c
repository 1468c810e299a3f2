#include "check/repair.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "cleanup/destroy.h"
#include "state/lock.h"
#include "sys/scope.h"
#include "sys/signals.h"
#include "sys/units.h"

static void describe(int status, int64_t allowed_ms, char *output, char problem[static TEXT_MAX])
{
	char *first_line = text_trim(output);

	if (status == -ETIMEDOUT)
		(void)text_printed(problem, "timed out after %s", DURATION_TEXT(allowed_ms));
	else if (status < 0)
		(void)text_printed(problem, "could not run: %s", strerror(-status));
	else if (WIFSIGNALED(status))
		(void)text_printed(problem, "died of %s", SIGNAL_TEXT(WTERMSIG(status)));
	else
		(void)text_printed(problem, "exited with %d", WEXITSTATUS(status));

	first_line[strcspn(first_line, "\r\n")] = '\0';
	if (first_line[0])
		(void)text_append(problem, TEXT_MAX, ": %.100s", ESCAPED(first_line));
}

void check_repair(const struct probe *probe, char problem[static TEXT_MAX])
{
	const struct config_check *check = probe->check;
	const char *lock_name = TEXT("repair.%016" PRIx64, text_hash(CHECK_CAUSE(check)));
	/*
	 * A third of the time that is left is kept for repeating the check. An idle check has no
	 * such limit, but a Prolog may be waiting for its repair.
	 */
	int64_t left_ms = MIN(deadline_left_ms(probe->limit), probe->config->deadline_ms);
	int64_t allowed_ms =
		MIN(check->repair_timeout_ms ?: CONFIG_REPAIR_TIMEOUT_MS, left_ms * 2 / 3);
	struct deadline deadline = deadline_in(allowed_ms);
	char *environment[] = { "PATH=" CONFIG_PROGRAM_PATH,
				TEXT("SLURMD_NODENAME=%s", probe->node),
				TEXT("TIDYNODE_FAILURE=%s", probe->failure), NULL };
	char output[TEXT_MAX] = "";

	/* Hooks that end together must not each restart the service that another is starting. */
	problem[0] = '\0';
	auto_close int lock = lock_take(lock_name, LOCK_EXCLUSIVE, deadline_in(0));
	if (lock == -ETIMEDOUT) {
		lock = lock_take(lock_name, LOCK_SHARED, deadline);
		return;
	}

	int status = destroy_run_action(
		probe->run->mode, check->repair.items, environment, deadline,
		&(struct child_output){ .text = output, .size = sizeof(output) });
	if (status != 0)
		describe(status, allowed_ms, output, problem);
}
