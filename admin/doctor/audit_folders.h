/* The doctor's check that the node's disks can hold the job folders that are configured. */
#pragma once

#include "admin/doctor/audit.h"

void audit_folders(struct audit *audit);
