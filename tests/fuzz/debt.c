/* A debt holds a job's whole ledger record. */
#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "ledger/debt.h"
#include "ledger/ledger.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct record record;
	static struct debt debt;
	static struct job again;

	if (size >= sizeof(record.text))
		return 0;
	memcpy(record.text, data, size);
	record.text[size] = '\0';
	record.length = size;
	(void)ledger_name_parse(record.text, &(struct ledger_name){ 0 });
	if (debt_parse(&record, &debt) < 0)
		return 0;

	record_start(&record, "job", 1);
	job_put(&record, &debt.job);
	if (record_finish(&record) < 0)
		return 0;
	assert(record_parse(&record, "job", 1) == 1 && job_get(&record, &again) == 0);
	assert(again.uid == debt.job.uid && again.duties == debt.job.duties);
	assert(strcmp(again.scratch, debt.job.scratch) == 0);
	return 0;
}
