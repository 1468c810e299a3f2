/* What mpirun prints, and a job's on_exit_remove. How the stream is cut makes no difference. */
#include <assert.h>
#include <string.h>

#include "evict/mpirun/abort.h"
#include "evict/mpirun/allocation.h"
#include "evict/mpirun/installation.h"
#include "sys/scope.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *bytes = (const char *)data;
	struct stderr_relay whole = { .aborting_rank = -1 };
	struct stderr_relay cut = whole;

	stderr_relay_scan(&whole, bytes, size);
	stderr_relay_scan(&cut, bytes, size / 2);
	stderr_relay_scan(&cut, bytes + size / 2, size - size / 2);
	assert(whole.aborting_rank >= -1 && whole.aborting_rank == cut.aborting_rank);

	auto_free char *text = strndup(bytes, size);
	assert(installation_kind_name(installation_kind(text)));
	assert(!htcondor_reruns(text, 143) || strcasestr(text, "Exit"));
	return 0;
}
