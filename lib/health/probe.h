/*
 * One run of one check. It takes place in a child that the runner kills at the probe's deadline,
 * so a check may block. The probe lies in memory that the two share.
 */
#pragma once

#include <glob.h>
#include <stdio.h>

#include "cleanup/pass.h"
#include "drain/fault.h"
#include "sys/deadline.h"

struct probe {
	const struct pass *pass; /* NULL while suggesting */
	const struct config *config;
	const struct config_check *check; /* NULL while suggesting */
	const char *node;		  /* Slurm's name for it */
	const char *root;		  /* what /proc, /sys and /dev lie in: "" but in tests */
	struct deadline deadline;	  /* a check that has cause to wait may put it off ... */
	struct deadline limit;		  /* ... as far as this */

	bool timed_out;
	pid_t stuck; /* a process that outlived SIGKILL, or 0 */
	char found[FAULT_TEXT_MAX];
	char failure[FAULT_TEXT_MAX]; /* empty if it passed */
};

struct check_kind {
	void (*run)(struct probe *probe);
	/* Print sections that the node passes as it is now. May be NULL. */
	void (*suggest)(const struct probe *probe, FILE *out);
};

extern const struct check_kind mount_probe, space_probe, memory_probe, cpus_probe, link_probe,
	infiniband_probe, process_probe, file_probe, device_probe, command_probe;

/* In the order of enum config_check_kind. */
extern const struct check_kind *const check_kinds[CONFIG_CHECK_COMMAND + 1];

/* Add to what was found, or to what is wrong: "expected 8 devices, found 7". */
void probe_found(struct probe *probe, const char *format, ...) printf_like(2);
void probe_fail(struct probe *probe, const char *format, ...) printf_like(2);

/* Read the file that FORMAT names below the root, without its last newline. Returns 0 or -errno. */
int probe_read(const struct probe *probe, char *buffer, size_t size, const char *format, ...)
	printf_like(4);

/* Fill MATCHES, which starts zeroed, with the sorted paths that PATTERN matches below the root. */
void probe_glob(const struct probe *probe, const char *pattern, glob_t *matches);
#define auto_glob __attribute__((cleanup(globfree)))

/* Whether NAME can stand between single quotes in a suggestion. */
bool probe_can_quote(const char *name);
