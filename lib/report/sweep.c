#include "report/sweep.h"

#include <errno.h>
#include <string.h>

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

static bool is_listed(const struct sweep *sweep, const struct sweep_item *item)
{
	return sweep->list && !sweep->list_is_full[item->kind] &&
	       (item->verdict == SWEEP_REMOVED || item->verdict == SWEEP_TRASHED ||
		item->verdict == SWEEP_SURVIVED || item->verdict == SWEEP_FAILED);
}

bool sweep_wants_name(const struct sweep *sweep, const struct sweep_item *item)
{
	return item->verdict == SWEEP_FAILED || sweep->observer || is_listed(sweep, item);
}

static const char *keep_name(struct sweep_list *list, const char *name)
{
	size_t size = strlen(name) + 1;
	const char *kept = memcpy(list->names + list->names_used, name, size);

	list->names_used += size;
	return kept;
}

static void add_to_list(struct sweep *sweep, const struct sweep_item *item)
{
	struct sweep_list *list = sweep->list;
	size_t names_size = strlen(item->name) + 1 + (item->cgroup ? strlen(item->cgroup) + 1 : 0);

	if (list->per_kind[item->kind] == SWEEP_MAX_LISTED ||
	    names_size > sizeof(list->names) - list->names_used) {
		list->cut = true;
		sweep->list_is_full[item->kind] = true;
		return;
	}
	list->items[list->count] = *item;
	list->items[list->count].name = keep_name(list, item->name);
	if (item->cgroup)
		list->items[list->count].cgroup = keep_name(list, item->cgroup);
	list->per_kind[item->kind]++;
	list->count++;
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
	if (is_listed(sweep, item))
		add_to_list(sweep, item);
	if (sweep->observer)
		sweep->observer(item, sweep->observer_data);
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

const char *sweep_strerror(int error)
{
	return error == SWEEP_LOCKED_ERROR ? "another process has locked it" : strerror(-error);
}

bool sweep_met_tree_in_use(const struct sweep_tally *tally)
{
	int error = tally->failures > 0 ? -tally->first_failure.error : 0;

	return error == ENOTEMPTY || error == EISDIR || error == ENOTDIR || error == ESTALE ||
	       error == EBUSY;
}

char *sweep_describe_failure(const struct sweep_tally *tally, char why[static TEXT_MAX])
{
	char name[TEXT_MAX / 2];

	if (tally->first_failure.name[0])
		(void)text_escape(name, sizeof(name), tally->first_failure.name);
	else
		(void)text_format(name, sizeof(name), "%d", tally->first_failure.id);
	return text_printed(why, "cannot remove %s %s: %s",
			    sweep_kind_name(tally->first_failure.kind), name,
			    sweep_strerror(tally->first_failure.error));
}
