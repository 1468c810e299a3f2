/* The metrics file, for the text file collector of Prometheus's node exporter. */
#pragma once

#include "config/config.h"
#include "report/event.h"

/*
 * Count EVENT and bring the file up to date, if CONFIG asks for metrics. Takes at most two seconds
 * whatever hangs. Returns 0 or -errno, which is worth a warning but must not fail a hook.
 */
int metrics_record(const struct event *event, const struct config *config);
