#include "check/repair.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#include "cleanup/destroy.h"
#include "state/lock.h"
#include "sys/child.h"
#include "sys/scope.h"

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
		if (lock < 0)
			(void)text_printed(problem, "is still running");
		return;
	}

	int status = destroy_run_action(
		probe->run->mode, check->repair.items, environment, deadline,
		&(struct child_output){ .text = output, .size = sizeof(output) });
	if (status != 0)
		child_describe_failure(problem, status, allowed_ms, output);
}
