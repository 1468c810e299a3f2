/* Asking for a save: sending the signal, or running the checkpoint command. */
#pragma once

#include "evict/save.h"

/* Ask because of EVICTION, and fill SAVE in. Returns false if nothing can take the signal yet. */
bool ask_to_save(struct save *save, const struct command *command, const struct eviction *eviction);
