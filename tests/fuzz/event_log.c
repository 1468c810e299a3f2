/* Any line of the event log is skipped, or gives whole rows and a summary. */
#include <assert.h>
#include <string.h>

#include "admin/history/log_reader.h"
#include "admin/history/rows.h"
#include "admin/history/summary_print.h"
#include "sys/scope.h"

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc;
	(void)argv;
	return freopen("/dev/null", "w", stdout) ? 0 : 1;
}

static void add_to_summary(const json_t *event)
{
	static struct summary summary; /* too large to make anew for each input */

	summary_add(&summary, event);
	assert(summary_print_text(&summary) == 0 && summary_print_json(&summary) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *line = strndup((const char *)data, size);
	struct log_filter filters[] = { {}, { .by_user = true, .uid = 2001, .since_s = 1 } };

	for (size_t i = 0; i < ARRAY_SIZE(filters); i++) {
		json_auto_t *event = NULL;
		struct table table = history_rows_table();

		log_filter_prepare(&filters[i]);
		if (log_filter_match(&filters[i], line, strlen(line), &event) == 1) {
			history_rows_add(&table, event);
			add_to_summary(event);
		}
		assert(table.count % 6 == 0);
		(void)table_print(&table);
	}
	return 0;
}
