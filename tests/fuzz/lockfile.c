#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "evict/eviction.h"
#include "evict/gang/lockdir.h"
#include "sys/text.h"

enum {
	ENDING_BYTES = 32
};

/* Whatever is accepted can be shown, and reads the same when it is written again. */
static void try_kind(const struct record *input, enum lockfile_kind kind)
{
	struct record record = *input;
	struct lockfile file;
	struct lockfile again;

	if (lockfile_parse(&record, kind, &file) != LOCKFILE_VALID)
		return;
	assert(!strchr(EVICTION_TEXT(&file.eviction), '\n') && EVICTION_TEXT(&file.loss)[0]);
	assert(member_state_name(file.state)[0] && checkpoint_result_name(file.result)[0]);
	assert(WAIT_STATUS_TEXT(file.wait_status)[0]);

	int rc = lockfile_format(&record, kind, &file);
	assert(rc == 0);
	enum lockfile_status status = lockfile_parse(&record, kind, &again);
	assert(status == LOCKFILE_VALID && again.token == file.token &&
	       strcmp(again.host, file.host) == 0);
}

static void try_kinds(const struct record *input)
{
	for (enum lockfile_kind kind = LOCKFILE_MEMBER; kind <= LOCKFILE_FAILURE; kind++)
		try_kind(input, kind);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct record input = { .length = size };

	if (size > sizeof(input.text) - ENDING_BYTES)
		return 0;
	memcpy(input.text, data, size);
	try_kinds(&input);

	/* Once more with the right checksum, which the fuzzer would never hit on. */
	(void)text_format(input.text + size, ENDING_BYTES, "check %" PRIu32 "\nend\n",
			  fnv1a(FNV1A_START, input.text, size));
	input.length += strlen(input.text + size);
	try_kinds(&input);
	return 0;
}
