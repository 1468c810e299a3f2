/* The doctor's checks of what rootless containers need: subordinate ids, a store, systemd --user.
 */
#pragma once

#include "admin/doctor/audit.h"

/* It needs slurm.conf, which names an exempt user. */
void audit_containers(struct audit *audit);
