#include "admin/clean/recall.h"

#include <errno.h>

#include "admin/history/log_reader.h"
#include "ledger/state.h"

/* The uid in the last event of FILE that passes FILTER and has one, or -1. */
static json_int_t find_uid(const struct log_file *file, const struct log_filter *filter)
{
	auto_log_reader struct log_reader reader = { 0 };
	json_t *event = NULL;
	json_int_t uid = -1;

	if (log_reader_open(&reader, file) < 0)
		return -1;
	while (log_reader_next(&reader, filter, &event) > 0) {
		(void)json_unpack(event, "{sI}", "uid", &uid);
		json_decref(event);
	}
	return uid;
}

int recall_job_from_events(uint32_t id, struct job *job)
{
	struct log_filter filter = { .job_id = id };
	auto_log_files struct log_files logs = { 0 };
	json_int_t uid = -1;

	log_filter_prepare(&filter);
	(void)log_files_open(&logs, STATE_LOGS, 0);
	for (size_t newer = logs.count; newer > 0 && uid < 0; newer--)
		uid = find_uid(&logs.items[newer - 1], &filter);
	if (uid < 0 || uid > JOB_UID_LIMIT)
		return -ENOENT;

	*job = (struct job){
		.id = id, .generation = job_next_generation(), .restarts = -1, .uid = (uid_t)uid
	};
	return 0;
}
