/* How a supervised command ended. */
#pragma once

#include <sys/types.h>

#include "evict/gang/gang.h"
#include "evict/options.h"

enum {
	SIGNALLED_SHOWN = 8
};

struct outcome {
	int start_error; /* an errno if the command could not be run; then it "exited" 126 or 127 */
	int wait_status; /* the command's, or after an eviction the application's */
	struct eviction eviction; /* EVICTION_NONE if there was none */
	enum save_result save;
	bool asked; /* the application was asked to save */
	int64_t took_ms;
	size_t survivors; /* descendants that had not yet died of SIGKILL */
	size_t signalled_count;
	pid_t signalled[SIGNALLED_SHOWN];
	struct gang_view gang; /* the last news, or zeroed */
};

/* The result for the job: the worst of this member's and the gang's. */
enum save_result outcome_job_save(const struct outcome *outcome);

/* The closing line, without what follows from it for the job. Returns BUFFER. */
char *outcome_describe(char *buffer, size_t size, const struct outcome *outcome,
		       const struct evict_options *options);
