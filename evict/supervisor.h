/* Run one command, and turn an eviction into one checkpoint. */
#pragma once

#include "evict/outcome.h"
#include "evict/outer.h"
#include "evict/timing.h"

struct supervision {
	const struct evict_options *options;
	struct timing timing;
	const char *program; /* NULL: look ARGV[0] up in PATH */
	char *const *argv;
	const sigset_t *mask;		/* the command's signal mask; NULL: the caller's */
	int rank;			/* for messages, and for %r; NO_RANK if it has none */
	const struct gang_config *gang; /* NULL: alone */
	const struct outer *outer;	/* NULL: there is none to tell */
	bool caller_ends_family;	/* an eviction leaves the descendants to the caller */
};

/*
 * Returns once the command has ended, and after an eviction its descendants too. All signals stay
 * blocked. Returns 0, or -errno if supervising could not begin. Logs nothing but the gang's
 * troubles.
 */
int supervise(const struct supervision *supervision, struct outcome *outcome);
