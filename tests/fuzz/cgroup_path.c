/* A job is found only under a name of its own, and never in what users name themselves. */
#include "slurm/cgroup_path.h"

#include <assert.h>
#include <string.h>

#include "sys/scope.h"
#include "sys/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *text = strndup((const char *)data, size);
	struct cgroup_name name;

	if (cgroup_path_parse_proc(text, &name) == CGROUP_IN_JOB) {
		assert((name.job_id == 0) == (strlen(name.sluid) == CGROUP_SLUID_SIZE - 1));
		assert(strstr(text, name.node) && strstr(text, name.sluid));
		assert(cgroup_name_is(&name, name.job_id, name.sluid, name.node));
	}

	char users_path[4096];
	(void)text_format(users_path, sizeof(users_path), "/user.slice/%s", text);
	assert(cgroup_path_parse(users_path, &name) == CGROUP_OUTSIDE);
	(void)cgroup_path_may_lead_to_jobs(text);
	return 0;
}
