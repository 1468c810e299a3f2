#include "admin/clean/recall.h"

#include <errno.h>

#include "admin/history/lines.h"
#include "admin/history/logs.h"
#include "ledger/state.h"

struct search {
	struct query query;
	json_int_t uid;
};

static int take_line(const char *line, size_t length, void *data)
{
	struct search *search = data;
	json_auto_t *event = NULL;

	if (line && query_match(&search->query, line, length, &event) > 0)
		(void)json_unpack(event, "{sI}", "uid", &search->uid);
	return 0;
}

int recall_job_from_events(uint32_t id, struct job *job)
{
	struct search search = { .query = { .job_id = id }, .uid = -1 };
	auto_logs struct logs logs = { 0 };

	query_prepare(&search.query);
	(void)logs_open(&logs, STATE_LOGS, 0);
	for (size_t newer = logs.count; newer > 0 && search.uid < 0; newer--)
		(void)lines_each(logs.files[newer - 1].fd, take_line, &search);
	if (search.uid < 0 || search.uid > JOB_UID_LIMIT)
		return -ENOENT;

	*job = (struct job){ .id = id,
			     .generation = job_next_generation(),
			     .restarts = -1,
			     .uid = (uid_t)search.uid };
	return 0;
}
