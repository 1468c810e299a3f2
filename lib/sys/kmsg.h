/* The kernel's log, as /dev/kmsg gives it: "PRIORITY,SEQUENCE,MICROSECONDS,FLAGS;TEXT". */
#pragma once

#include <stdint.h>
#include <stdio.h>

#define KMSG_PATH "/dev/kmsg"

enum {
	KMSG_RECORD_MAX = 8192 /* the kernel refuses a read that a record does not fit */
};

struct kmsg_message {
	int64_t sequence;
	int64_t at_ms;	  /* since boot, by the kernel's own clock */
	const char *text; /* with \xNN for what is not printable ASCII */
};

struct kmsg {
	FILE *file;
	int64_t next; /* the sequence number of the first message that has not been given yet */
	char line[KMSG_RECORD_MAX];
	char buffer[KMSG_RECORD_MAX];
};

#define auto_kmsg __attribute__((cleanup(kmsg_close)))

/* Open PATH, to read from the message with the number NEXT on. Returns 0 or -errno. */
int kmsg_open(struct kmsg *log, const char *path, int64_t next);

/* Fill MESSAGE, which lasts until the next call. Returns 1, 0 at the end, or -errno. */
int kmsg_next(struct kmsg *log, struct kmsg_message *message);

void kmsg_close(struct kmsg *log);

/* Take LINE apart, in place. Returns 0, or -EBADMSG for a line that begins no record. */
int kmsg_parse(char *line, struct kmsg_message *message);
