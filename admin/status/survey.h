/* The state of the node, as the document that `tidynode status --json` prints. */
#pragma once

#include <jansson.h>

#include "cleanup/pass.h"

/* A new reference, or NULL without memory. It changes nothing and never calls the controller. */
json_t *survey_take(const struct pass *pass);
