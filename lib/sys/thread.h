/* Waiting for a thread that may be stuck on a dead mount. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Join THREAD if it ends within PATIENCE_MS. Returns whether it did. */
bool thread_join_within(pthread_t thread, int64_t patience_ms);
