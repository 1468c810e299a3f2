/* An owed cleanup holds a job's whole ledger record. */
#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "state/ledger.h"
#include "state/owed.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct record record;
	static struct owed owed;
	static struct job again;

	if (size >= sizeof(record.text))
		return 0;
	memcpy(record.text, data, size);
	record.text[size] = '\0';
	record.length = size;
	(void)ledger_name_parse(record.text, &(struct ledger_name){ 0 });
	if (owed_parse(&record, &owed) < 0)
		return 0;

	record_start(&record, "job", 1);
	job_put(&record, &owed.job);
	if (record_finish(&record) < 0)
		return 0;
	assert(record_parse(&record, "job", 1) == 1 && job_get(&record, &again) == 0);
	assert(again.uid == owed.job.uid && again.steps_left == owed.job.steps_left);
	for (size_t i = 0; i < SCRATCH_MAX; i++)
		assert(strcmp(again.scratch[i].path, owed.job.scratch[i].path) == 0);
	return 0;
}
