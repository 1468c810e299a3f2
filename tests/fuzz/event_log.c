/* Any line of the event log is passed over, or gives whole rows. */
#include <assert.h>
#include <string.h>

#include "admin/history/query.h"
#include "admin/history/rows.h"
#include "sys/scope.h"

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc;
	(void)argv;
	return freopen("/dev/null", "w", stdout) ? 0 : 1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *line = strndup((const char *)data, size);
	struct query queries[] = { {}, { .by_user = true, .uid = 2001, .since_s = 1 } };

	for (size_t i = 0; i < ARRAY_SIZE(queries); i++) {
		json_auto_t *event = NULL;
		struct table table = rows_table();

		query_prepare(&queries[i]);
		if (query_match(&queries[i], line, strlen(line), &event) == 1)
			rows_add(&table, event);
		assert(table.count % 6 == 0);
		(void)table_print(&table);
	}
	return 0;
}
