/* A dry run's items, printed as the workers find them, so that memory does not grow with them. */
#pragma once

#include <stdbool.h>

#include "sweep/sweep.h"

struct item_printer {
	bool json;
	bool hides_other_owners; /* with --all, every entry is some other user's many times over */
	int output_fd;		 /* a worker's own standard output is /dev/null */
	_Atomic bool started;
};

/* It lives in shared memory. Returns NULL after saying why. */
struct item_printer *item_printer_open(bool json);
void item_printer_close(struct item_printer **printer);
#define auto_item_printer __attribute__((cleanup(item_printer_close)))

/* A sweep_observer whose DATA is the printer. */
bool item_printer_observe(const struct sweep_item *item, void *data);
