/*
 * What a kind of check consists of, and what it may call. To add a kind, write kind_NAME.c with a
 * struct check_kind called check_kind_NAME, and add NAME to the list in kind.c.
 */
#pragma once

#include <glob.h>
#include <stdio.h>

#include "cleanup/run.h"
#include "config/schema.h"
#include "config/validate.h"
#include "drain/fault.h"
#include "sys/deadline.h"
#include "sys/scope.h"

#define HEALTH_CAUSE_PREFIX "check." /* of the faults that checks set */

enum {
	CHECK_CAUSE_MAX = CONFIG_MAX_VALUE_BYTES + 32
};

/*
 * One run of one check. It runs in a child that is killed at the deadline, so a check may block.
 * This struct lies in memory that the child shares with its parent.
 */
struct probe {
	const struct run *run; /* NULL while suggesting */
	const struct config *config;
	const struct config_check *check; /* NULL while suggesting */
	const char *node;		  /* Slurm's name for this node */
	const char *root;	  /* the prefix of /proc, /sys and /dev; "" except in tests */
	char **variables;	  /* the environment to try it in again; NULL for our own */
	struct deadline deadline; /* a check that has a reason to wait may extend it */
	struct deadline limit;	  /* the deadline of the whole run */
	bool may_store;		  /* it may keep a record for its next run; not so in a dry run */

	bool timed_out;
	pid_t stuck; /* a process that outlived SIGKILL, or 0 */
	char found[FAULT_TEXT_MAX];
	char failure[FAULT_TEXT_MAX]; /* empty if it passed */
};

struct check_kind {
	struct config_section section; /* its name, keys and validation; must be the first member */
	void (*run)(struct probe *probe);
	/* Print sections that the node passes as it is now. May be NULL. */
	void (*suggest)(const struct probe *probe, FILE *out);
	bool needs_own_child; /* it is slow or changes its process, so no other check shares that */
	bool reads_variables; /* its result may depend on what Slurm tells a hook about the job */
};

/* The kind that SECTION, one of config_check_sections, belongs to. */
const struct check_kind *check_kind_of(const struct config_section *section);

/* The name of CHECK's fault and records, such as "check.mount./home". Returns BUFFER. */
char *check_cause(char buffer[static CHECK_CAUSE_MAX], const struct config_check *check);
#define CHECK_CAUSE(check) check_cause((char[CHECK_CAUSE_MAX]){ 0 }, (check))

/* Append to what was found, or to the failure, as in "expected 8 devices, found 7". */
void probe_found(struct probe *probe, const char *format, ...) printf_like(2);
void probe_fail(struct probe *probe, const char *format, ...) printf_like(2);

/* Read the file that FORMAT names below the root, without its last newline. Returns 0 or -errno. */
int probe_read(const struct probe *probe, char *buffer, size_t size, const char *format, ...)
	printf_like(4);

/* Fill MATCHES, which starts zeroed, with the sorted paths that PATTERN matches below the root. */
void probe_glob(const struct probe *probe, const char *pattern, glob_t *matches);

/* A config_validator for a POSIX extended regular expression. */
const char *check_validate_regex(char *text);

/* Whether NAME can stand between single quotes in a suggestion. */
bool probe_can_quote(const char *name);

/* Read the decimal number at *TEXT and move past it. Returns false unless it is from 0 to MAX. */
bool probe_take_number(const char **text, uint64_t max, uint64_t *number);
