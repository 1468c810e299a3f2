/*
 * What is wrong with this node, kept by cause: "job.812.process", "trash.812", "action.NAME",
 * "check.mount./home". Nothing here calls the controller; drain_publish() does. Failures are
 * -errno.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "sys/text.h"

enum {
	FAULT_TEXT_MAX = 320
};

struct fault {
	char *cause;
	char text[FAULT_TEXT_MAX]; /* one line of printable ASCII */
	int64_t since_ms;	   /* wall clock */
	bool damaged; /* its record cannot be read, and its cause is that file's name */
};

struct faults {
	struct fault *items; /* oldest first */
	size_t count;
};

#define auto_faults __attribute__((cleanup(faults_free)))

/*
 * Record a fault, or give it a new text: "job 812 left pid 4411 (a.out) in state D for 30s". Names
 * that users chose go through ESCAPED(). A text that is too long loses its middle, so that both the
 * job at its start and the error at its end remain.
 */
int fault_set(const char *cause, const char *format, ...) printf_like(2);

/* Also removes the variables that are stored under CAUSE. Returns 0 if there was no such fault. */
int fault_clear(const char *cause);

/*
 * For `resume = no`: have the node drained for the fault CAUSE even if that is cleared first, and
 * leave the drain to an administrator to lift.
 */
int fault_hold(const char *cause);

/* The text of a held fault that the controller has not yet been told of, or "". Returns TEXT. */
char *fault_load_hold(char text[static FAULT_TEXT_MAX]);
int fault_drop_hold(void);

/* Remove the file of a damaged FAULT. */
int fault_remove_damaged(const struct fault *fault);

/* Whether the fault CAUSE is on record. */
bool fault_is_known(const char *cause);

/*
 * Fill FAULTS, which starts zeroed. After an error it holds those that were found. A record that
 * cannot be read is listed as a fault that says so.
 */
int faults_load(struct faults *faults);
void faults_free(struct faults *faults);

/* NULL if there is none. */
const struct fault *faults_find(const struct faults *faults, const char *cause);

/* Change the list alone, as fault_set() and fault_clear() change what is stored. */
int faults_put(struct faults *faults, const char *cause, const char *text);
void faults_drop(struct faults *faults, const char *cause);

/* Make TEXT into a fault's text. Pure. */
void fault_text_fit(char buffer[static FAULT_TEXT_MAX], const char *text);
