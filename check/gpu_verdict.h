/* What the gpu check makes of the driver's answers. */
#pragma once

#include "check/kind.h"
#include "cleanup/gpus.h"

/* Fail PROBE for the count, and for the worst fault of each GPU that is not in the set REPORTED. */
void gpu_verdict_give(struct probe *probe, const struct gpus *gpus, uint64_t reported);

/* "reset it" or "reboot the node". */
const char *gpu_remedy_text(enum gpu_remedy remedy);
