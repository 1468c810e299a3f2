/* The doctor's checks of what users have besides their jobs: subordinate ids, lingering services.
 */
#pragma once

#include "admin/doctor/audit.h"

/* It needs slurm.conf, which names an exempt user. */
void audit_users(struct audit *audit);
