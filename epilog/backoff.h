/*
 * An owed cleanup that keeps failing is tried less and less often. The failures are counted until a
 * reboot, and anew after each job that it stems from.
 */
#pragma once

#include "cleanup/run.h"

/* The pause after FAILURES in a row, the first and last of which were SPAN_MS apart. Pure. */
int64_t backoff_pause_ms(int64_t failures, int64_t span_ms);

/* Whether RUN, an Epilog or a check, is to pass over OWED this time. */
bool backoff_holds(const struct run *run, const struct owed *owed);

void backoff_note_failure(const struct owed *owed);
void backoff_forget(const struct owed *owed);

/* Forget the failures of the cleanups that are no longer owed. */
void backoff_drop_stale(void);
