/* The doctor's checks that do not need slurm.conf. */
#pragma once

#include "admin/doctor/audit.h"

/* Find settings in tidynode.conf that are valid, but that a site is unlikely to want for long. */
void audit_node_config(struct audit *audit);

/* Find other software on the node that harms jobs, or that conflicts with tidynode.conf. */
void audit_node_software(struct audit *audit);
