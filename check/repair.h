/* A check's `repair`: a program of the site's that may put right what the check has found. */
#pragma once

#include "check/kind.h"

/*
 * Run the repair of PROBE's check, or wait for the one that another process is running. Sets
 * PROBLEM to "", or to what went wrong, as in "exited with 1: no such unit".
 */
void check_repair(const struct probe *probe, char problem[static TEXT_MAX]);
