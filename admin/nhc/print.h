/* tidynode config --from-nhc */
#pragma once

#include "admin/command.h"

/* Print the translation of the nhc.conf FILE, and report the lines that are left. */
enum command_exit nhc_print(const struct invocation *invocation, const char *file);
