/* Removing old files, in the background. */
#pragma once

#include "cleanup/run.h"

/* Start a round, unless one was started within age_interval. */
void age_start(struct run *run);
