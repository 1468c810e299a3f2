/*
 * What the slots tell each other beyond the gang's protocol. A message is a small file in the
 * gang's folder. It is written once, and is used only if nobody but the job's owner can have
 * written it. Failures are -errno.
 */
#pragma once

#include <limits.h>
#include <stdint.h>

enum {
	MESSAGE_TEXT_MAX = 16000,
	WHOLE_JOB = -1,
};

/* Where the messages of one attempt are. */
struct mailbox {
	char folder[PATH_MAX];
	int64_t token; /* the gang's; until there is one, minus the number of the attempt, or 0 */
};

enum message_kind {
	/* There is one of each of these for each slot. */
	MESSAGE_HOST,
	MESSAGE_PLACE,	 /* what it has, and can share; see layout.c */
	MESSAGE_PLAN,	 /* its ranks, and the slots that share its MPI daemon */
	MESSAGE_COMMAND, /* the shell command that starts its MPI daemon */
	MESSAGE_EXIT,	 /* that daemon's exit code */
	/* There is one of these for each host, with a hash of its name in place of a slot. */
	MESSAGE_FIRST_ON_HOST,
	/* There is one of each of these for the WHOLE_JOB. */
	MESSAGE_STOP,		   /* an enum stop_reason */
	MESSAGE_FIRST_EXIT,	   /* the first rank that exited with code 0 */
	MESSAGE_PRIMARY_FAILURE,   /* the first thing that went wrong by itself */
	MESSAGE_SECONDARY_FAILURE, /* the first failure that may only have followed from another */
};

/* These five have no deadline, so only a child that is killed with the job may call them. */
int message_post(const struct mailbox *mailbox, enum message_kind kind, int slot, const char *text);

/* Returns -EEXIST if another has posted it, or is about to. */
int message_post_first(const struct mailbox *mailbox, enum message_kind kind, int slot,
		       const char *text);

int message_await(const struct mailbox *mailbox, enum message_kind kind, int slot,
		  char text[static MESSAGE_TEXT_MAX]);

/* Wait for a message that holds a number from 0 to 255, and return that. */
int message_await_code(const struct mailbox *mailbox, enum message_kind kind, int slot);

/* The same for MESSAGE_STOP, making the folder if it is not there yet. Returns 0 on failure. */
int message_await_stop(const struct mailbox *mailbox);

/* This function and those below it give up on a stalled file server after a few seconds. */
void message_post_stop(const struct mailbox *mailbox, int reason);

/* Read a message once. NFS may answer a second try from its memory of the first. */
int message_fetch(const struct mailbox *mailbox, enum message_kind kind, int slot,
		  char text[static MESSAGE_TEXT_MAX]);

/* Post "WHO on slot SLOT (this host) WHAT" for the whole job, unless another slot was first. */
void message_post_ending(const struct mailbox *mailbox, enum message_kind kind, const char *who,
			 int slot, const char *what);
