/* Tell by its cgroup whether a process that a user's cleanup kills looks like a service. Pure. */
#pragma once

#include "admin/history/tally.h"

enum process_origin {
	ORIGIN_UNKNOWN,
	ORIGIN_SERVICE, /* a system unit, a container or a virtual machine: root has started it */
	ORIGIN_LOGIN,
	ORIGIN_USER, /* Slurm, cron or the like has started it for its user */
};

/*
 * NAME and CGROUP are as an event has them, and CGROUP may be "". For ORIGIN_SERVICE, fills GLOB
 * for protect_cgroups, with nothing in it that is special between quotes.
 */
enum process_origin services_classify(const char *name, const char *cgroup,
				      char glob[static TALLY_NAME_SIZE]);
