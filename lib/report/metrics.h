/* The metrics file, for the text file collector of Prometheus's node exporter. */
#pragma once

#include "config/config.h"
#include "report/event.h"
#include "sys/deadline.h"

/*
 * Count EVENT and bring the file up to date, if CONFIG asks for metrics. A dead mount costs three
 * seconds, and nothing keeps it more than a quarter of a second past DEADLINE. Returns 0 or -errno,
 * which is worth a warning but must not fail a hook.
 */
int metrics_record(const struct event *event, const struct config *config,
		   struct deadline deadline);
