/* What the cpus check knows and the load check needs. */
#pragma once

#include "check/kind.h"

/* How many the node has online. Each count may be -errno instead. */
struct topology {
	int sockets;
	int cores;
	int threads;
};

struct topology topology_read(const struct probe *probe);
