#include "sweep/sweep.h"

#include "sys/text.h"

const char *sweep_kind_name(enum sweep_kind kind)
{
	static const char *const names[SWEEP_KINDS] = {
		[SWEEP_PROCESS] = "process",	     [SWEEP_SEGMENT] = "segment",
		[SWEEP_SEMAPHORES] = "semaphores",   [SWEEP_MESSAGE_QUEUE] = "message queue",
		[SWEEP_POSIX_QUEUE] = "POSIX queue", [SWEEP_FILE] = "file",
		[SWEEP_FOLDER] = "folder",	     [SWEEP_MOUNT] = "mount",
	};

	return names[kind];
}

const char *sweep_verdict_text(enum sweep_verdict verdict)
{
	static const char *const texts[] = {
		[SWEEP_REMOVED] = "removed",
		[SWEEP_TRASHED] = "moved to the trash",
		[SWEEP_OTHER_OWNER] = "another user's",
		[SWEEP_CLOSED] = "another user's, and closed",
		[SWEEP_KEEP_GLOB] = "matches keep",
		[SWEEP_KEEP_FOLDERS] = "folders are kept",
		[SWEEP_RECENT] = "used recently",
		[SWEEP_NOT_EMPTY] = "not empty",
		[SWEEP_MOUNTED] = "a mount point",
		[SWEEP_OURSELVES] = "runs this cleanup",
		[SWEEP_SPARED] = "may belong to a live job",
		[SWEEP_SURVIVED] = "outlived SIGKILL",
		[SWEEP_FAILED] = "cannot be removed",
	};

	return texts[verdict];
}

static bool is_observed(const struct sweep *sweep, enum sweep_kind kind)
{
	return sweep->observer && !sweep->muted[kind];
}

bool sweep_wants_name(const struct sweep *sweep, const struct sweep_item *item)
{
	return item->verdict == SWEEP_FAILED || is_observed(sweep, item->kind);
}

/* The count rises last, so that whoever sees it finds the details whole. */
static void count_failure(struct sweep_tally *tally, const struct sweep_item *item)
{
	if (tally->failures == 0) {
		tally->first_failure.kind = item->kind;
		tally->first_failure.error = item->error;
		tally->first_failure.id = item->id;
		(void)text_copy(tally->first_failure.name, PATH_MAX, item->name);
	}
	tally->failures++;
}

void sweep_note(struct sweep *sweep, const struct sweep_item *item)
{
	if (item->verdict == SWEEP_REMOVED || item->verdict == SWEEP_TRASHED) {
		sweep->tally->removed[item->kind]++;
		if (item->bytes > 0)
			sweep->tally->bytes += item->bytes;
	} else if (item->verdict == SWEEP_MOUNTED) {
		sweep->tally->mounts_left++;
	}
	if (!sweep_wants_name(sweep, item))
		return;

	(void)pthread_mutex_lock(&sweep->lock);
	if (item->verdict == SWEEP_FAILED)
		count_failure(sweep->tally, item);
	if (is_observed(sweep, item->kind) && !sweep->observer(item, sweep->observer_data))
		sweep->muted[item->kind] = true;
	(void)pthread_mutex_unlock(&sweep->lock);
}

void sweep_note_survivor(struct sweep *sweep, const struct sweep_survivor *survivor)
{
	struct sweep_tally *tally = sweep->tally;
	struct sweep_item item = {
		.kind = SWEEP_PROCESS,
		.verdict = SWEEP_SURVIVED,
		.uid = survivor->uid,
		.id = survivor->pid,
		.name = survivor->command,
	};

	if (tally->survivor_count < SWEEP_MAX_SURVIVORS)
		tally->survivors[tally->survivor_count] = *survivor;
	tally->survivor_count++;
	sweep_note(sweep, &item);
}
