/* What NHC's shell would make of a line's command, worked out without running anything. */
#pragma once

#include "admin/nhc/line.h"

/*
 * Fill LINE's words from its command, with quotes, variables and arithmetic resolved. Anything else
 * that the shell would act on is refused.
 */
void shell_split(struct nhc_line *line);

/* Whether WORD starts with NAME=. */
bool shell_is_assignment(const char *word);
