/* The doctor's checks of sshd's PAM stack. */
#pragma once

#include "admin/doctor/audit.h"

void audit_ssh(struct audit *audit);
