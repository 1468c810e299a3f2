/* Turns what happens to a supervisor into inputs for its machine. For supervisor.c alone. */
#pragma once

#include "evict/machine.h"
#include "evict/save.h"

enum {
	SPARED_MAX = 16
};

struct supervisor {
	const struct supervision *supervision;
	const struct evict_options *options;
	struct outcome *outcome;
	struct machine machine;
	struct inheritance inheritance;
	struct command command;
	struct save save;
	struct gang gang;
	struct gang_report report;
	pid_t spared[SPARED_MAX];
	int signal_fd;
	int64_t now_ms;
	int64_t limit_ms;
	int64_t stalled_ms;
	int64_t outer_due_ms; /* 0 until the outer supervisor is told, and then when to give up */
	bool impatient;	      /* the user wants out, whatever the gang is doing */
	bool failure_told;
};

/* Wait for a signal, a view of the gang or the next tick, and take in what has come. */
void news_gather(struct supervisor *supervisor);

/* Take in the children that have ended or stopped. */
void news_reap(struct supervisor *supervisor);

/* Give the machine INPUT, at the time of the last gathering. */
enum action news_feed(struct supervisor *supervisor, struct input input);
