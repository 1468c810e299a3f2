/* The doctor's checks of Slurm's configuration. */
#pragma once

#include "admin/doctor/audit.h"

/*
 * Check that Slurm starts tidynode's programs, loads its plugin, and has the settings that they
 * depend on. AUDIT->slurm must have been loaded.
 */
void audit_slurm(struct audit *audit);
