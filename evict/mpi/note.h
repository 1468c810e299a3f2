/*
 * What the slots tell each other beyond the gang's news: small files in the gang's folder, each
 * written once, that only the job's owner can have written. Failures are -errno.
 */
#pragma once

#include <limits.h>
#include <stdint.h>

enum {
	NOTE_TEXT_MAX = 16000,
	WHOLE_JOB = -1,
};

/* Where the notes of one attempt are. */
struct notes {
	char folder[PATH_MAX];
	int64_t token; /* the gang's; before there is one, minus the number of the attempt */
};

enum note_kind {
	/* One for each slot. */
	NOTE_HOST,
	NOTE_COMMAND, /* the shell command that starts its MPI daemon */
	NOTE_EXIT,    /* that daemon's exit code */
	/* For the WHOLE_JOB. */
	NOTE_STOP,	 /* an enum stop_reason */
	NOTE_FIRST_EXIT, /* the first rank that exited with code 0 */
	NOTE_CAUSE,	 /* the first thing that went wrong by itself */
	NOTE_CASUALTY,	 /* the first that may only have followed from another */
};

/* These two have no deadline: they are for a child that the wrapper ends with the job. */
int note_post(const struct notes *notes, enum note_kind kind, int slot, const char *text);
int note_await(const struct notes *notes, enum note_kind kind, int slot,
	       char text[static NOTE_TEXT_MAX]);

/* The same two for a number from 0 to 255, which note_await_code() returns. */
int note_post_code(const struct notes *notes, enum note_kind kind, int slot, int code);
int note_await_code(const struct notes *notes, enum note_kind kind, int slot);

/* The same for NOTE_STOP, which may come before the folder. It gives 0 on failure. */
int note_await_stop(const struct notes *notes);

/* This and those below give a stalled file server up after a few seconds. */
void note_post_stop(const struct notes *notes, int reason);

/* Look once. NFS may answer a second look from its memory of the first. */
int note_fetch(const struct notes *notes, enum note_kind kind, int slot,
	       char text[static NOTE_TEXT_MAX]);

/* Post "WHO on slot SLOT (this host) WHAT" for the whole job, unless another slot was first. */
void note_ending(const struct notes *notes, enum note_kind kind, const char *who, int slot,
		 const char *what);
