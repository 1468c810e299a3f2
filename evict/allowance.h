/*
 * The milliseconds between a scheduler's SIGTERM and its SIGKILL: as configured, else its default.
 */
#pragma once

#include <stdint.h>

enum {
	PBS_KILL_DELAY_MS = 10 * 1000
};

int64_t allowance_of_slurm(void);

/* Under HTCondor. */
int64_t allowance_of_job(const char *job_ad);
int64_t allowance_of_parallel_job(void);
