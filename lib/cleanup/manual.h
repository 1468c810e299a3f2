/* The Epilog's rules, applied by hand. A dry run changes neither the node nor the ledger. */
#pragma once

#include "cleanup/pass.h"

/* Fill JOB from the newest record or debt of job ID. Returns 0 or -ENOENT. */
int manual_recall_job(uint32_t id, struct job *job);

/* Clean up after JOB, unless it may still be live. The outcome is in the pass's event. */
void manual_clean_job(struct pass *pass, struct job *job);
