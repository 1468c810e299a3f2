/* What mpirun prints, and a job's on_exit_remove. How the stream is cut makes no difference. */
#include <assert.h>
#include <string.h>

#include "evict/mpi/installation.h"
#include "evict/mpi/job.h"
#include "evict/mpi/relay.h"
#include "sys/scope.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *bytes = (const char *)data;
	struct relay whole = { .aborting_rank = -1 };
	struct relay cut = whole;

	relay_scan(&whole, bytes, size);
	relay_scan(&cut, bytes, size / 2);
	relay_scan(&cut, bytes + size / 2, size - size / 2);
	assert(whole.aborting_rank >= -1 && whole.aborting_rank == cut.aborting_rank);

	auto_free char *text = strndup(bytes, size);
	assert(installation_kind_name(installation_kind(text)));
	assert(!job_is_rerun(text, 143) || strcasestr(text, "Exit"));
	return 0;
}
