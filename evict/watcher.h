/*
 * A child that makes the stop file and watches the checkpoint files. The supervisor touches neither
 * itself during an eviction, because any access may hang with the file server.
 */
#pragma once

#include "evict/app.h"
#include "sys/child.h"

enum {
	EVIDENCE_NAME_MAX = 256
};

/* A statement about the checkpoint files holds only if it holds for each of their patterns. */
struct evidence {
	int64_t looked_ms; /* when the look began; 0 before the first one */
	bool saved;	   /* a file was written since the watcher started, and all are at rest */
	bool recent;	   /* the same, but it may have been written a few seconds earlier */
	bool progressed;   /* a whole file was written since the attempt began */
	bool finished;	   /* so was one of --finished-file */
	bool writing;	   /* a file of any pattern is still open for writing */
	int stop_file_error;
	char written[EVIDENCE_NAME_MAX]; /* the newest whole file */
	char missing[EVIDENCE_NAME_MAX]; /* the first pattern that has no file since the start */
};

/* It starts zeroed. */
struct watcher {
	struct child child;
	bool started;
	int fd;
	struct evidence evidence;
};

enum watcher_task {
	WATCHER_LOOKS,
	WATCHER_MAKES_STOP_FILE, /* and then looks */
};

/* Returns once the watcher has seen the files as they are now, unless it hangs. */
void watcher_start(struct watcher *watcher, struct app *app, enum watcher_task task);

/* Bring WATCHER->evidence up to date. If it has no look yet, wait for one until DEADLINE. */
void watcher_receive(struct watcher *watcher, struct deadline deadline);

void watcher_stop(struct watcher *watcher);
