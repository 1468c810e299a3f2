/* Show a summary on standard output. Each function sorts it first, and returns 0 or -ENOMEM. */
#pragma once

#include "admin/history/summary.h"

/* One page, with the first few rows of each part. */
int summary_print_text(struct summary *summary);

/* Every row. tidynode(8) describes the fields. */
int summary_print_json(struct summary *summary);
