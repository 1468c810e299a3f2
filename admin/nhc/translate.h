/* What one line of an nhc.conf becomes. */
#pragma once

#include "admin/nhc/line.h"

/*
 * Write the sections for LINE, whose command is set and whose hosts are set or refused, or record
 * the variables that it sets. If it is refused, what was written is to be dropped.
 */
void translate_line(struct nhc_line *line);
