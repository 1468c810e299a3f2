#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "cleanup/exempt.h"
#include "cleanup/presence.h"
#include "sys/proc.h"
#include "sys/scope.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct config config = { .logins = CONFIG_LOGINS_KEEP };
	auto_free char *text = strndup((const char *)data, size);
	struct proc_status status;
	struct proc_stat stat;

	if (!text)
		return 0;
	if (proc_status_parse(text, &status) == 0)
		assert(strlen(status.name) < PROC_NAME_MAX);
	(void)proc_stat_parse(text, &stat);
	(void)stepd_job_id(text);
	(void)rules_protection_by_cgroups(&config, text);
	return 0;
}
