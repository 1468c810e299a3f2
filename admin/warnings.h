/*
 * What a valid configuration says that cannot be what was meant: a name that does not exist, a list
 * in another language's syntax, a wait that the deadline cuts short. The hooks never look for
 * these, since that takes the name service.
 */
#pragma once

#include <jansson.h>

#include "config/config.h"

/*
 * Returns an array, which the caller owns, of { warning, file, line, cause, mend }; or NULL without
 * memory. mend is a line of configuration that cures it, or null. All text is printable ASCII.
 */
json_t *warnings_find(const struct config *config);

/* "FILE:LINE: CAUSE" for one of those. Returns BUFFER. */
enum {
	WARNING_TEXT_MAX = 1024
};
char *warning_text(char buffer[static WARNING_TEXT_MAX], const json_t *warning);
