/* Running a probe only for as long as the node stays idle. */
#pragma once

#include "check/kind.h"
#include "cleanup/presence.h"

/*
 * runner_run() of one probe, in a process that has no other children. ABSENCE shows that nobody was
 * on the node. If a job or other work arrives, or the configuration changes, the probe gives way:
 * it is left with timed_out, no failure, and the cause as what it found. Either way, every process
 * that it started is ended first.
 */
void watch_run_probe(struct probe *probe, struct absence *absence);
