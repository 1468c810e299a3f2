/* Seeing how a save ends, once it has been asked for. */
#pragma once

#include "evict/command.h"
#include "evict/supervisor.h"
#include "evict/target.h"

enum {
	STATUS_UNKNOWN = -1
};

struct party {
	pid_t pid;
	enum role role;
	bool shell;
	bool ended;
	int wait_status;
};

struct save {
	const struct supervision *supervision;
	const struct inheritance *inheritance;
	const pid_t *spared;
	struct outcome *outcome; /* gets the pids that were signalled and the exit status */
	struct party *parties;
	size_t count;
	pid_t helper;  /* the checkpoint command, while it runs */
	pid_t watcher; /* while the checkpoint file is not complete */
	bool helper_failed;
	bool file_complete;
	int64_t savers_ended_ms;
};

/* A child of the supervisor has ended. */
void save_reaped(struct save *save, pid_t pid, int wait_status);

/* How the save has ended, or SAVE_NONE if it has not. */
enum save_result save_look(struct save *save, int64_t now_ms, int64_t deadline_ms);

void save_free(struct save *save);

/* What an exit means: after the application was asked to save, and before. Both are pure. */
enum save_result save_judge(const struct evict_options *options, int wait_status);
enum save_result save_judge_unasked(const struct evict_options *options, int wait_status);
