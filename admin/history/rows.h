/*
 * Show an event as rows of a table, one for each thing that was done. Every row repeats the time,
 * the job and the user, so that it still makes sense when grep picks it out.
 */
#pragma once

#include "admin/table.h"

/* An empty table with the right columns. */
struct table history_rows_table(void);

/*
 * Add the rows of EVENT, whose fields may be missing or of any type. A periodic check that found
 * and did nothing has no rows.
 */
void history_rows_add(struct table *table, const json_t *event);
