/* The doctor's check that the node's disks can hold the job folders that are configured. */
#pragma once

#include "admin/doctor/audit.h"

void audit_folders(struct audit *audit);

/* Whether the size of any folder is limited by a tmpfs. */
bool audit_has_tmpfs(const struct config *config);
