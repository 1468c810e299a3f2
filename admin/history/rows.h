/* An event as rows of a table: one for each thing that was done, each whole, for grep's sake. */
#pragma once

#include "admin/table.h"

/* An empty table with the right columns. */
struct table rows_table(void);

/* Add the rows of EVENT, whose fields may be missing or of any type. A quiet check has none. */
void rows_add(struct table *table, const json_t *event);
