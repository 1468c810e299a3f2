#include "cleanup/files.h"

#include <errno.h>
#include <string.h>

#include "cleanup/job_files.h"
#include "cleanup/tree.h"
#include "sys/scope.h"
#include "sys/thread.h"

enum {
	STALL_MS = 100
};

struct folder {
	const struct config_sweep *config;
	struct sweep *sweep;
	struct file_rule rule;
	struct strings kept_scratch; /* globs, and then NULL */
	int result;
};

struct queue {
	struct folder folders[CONFIG_MAX_SWEEPS];
	size_t count;
	_Atomic size_t next;
};

/* Scratch may lie in a swept folder. It belongs to the job scope, which may have to keep it. */
static int keep_scratch(struct folder *folder, const char *path)
{
	char glob[2 * NAME_MAX + 1] = "";
	const char *below = text_after(path, folder->config->head.title);
	if (!below || *below != '/')
		return 0;

	for (const char *name = strrchr(below, '/') + 1; *name; name++)
		(void)text_append(glob, sizeof(glob), "\\%c", *name);
	return strings_add(&folder->kept_scratch, glob);
}

static int prepare(const struct run *run, struct folder *folder, const struct strings *held)
{
	const struct config_sweep *config = folder->config;
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < held->count; i++)
		rc = keep_scratch(folder, held->items[i]);
	/* After a dry run of the job scope, scratch is still there and must not be counted twice.
	 */
	for (size_t i = 0; rc == 0 && run->cleaned && !run_may_destroy(run) && i < SCRATCH_MAX; i++)
		rc = keep_scratch(folder, run->cleaned->scratch[i].path);
	if (rc == 0)
		rc = strings_add(&folder->kept_scratch, NULL);

	folder->rule.keep = config->keep.items;
	folder->rule.kept_scratch = folder->kept_scratch.items;
	folder->rule.keep_folders = !config->directories;
	folder->rule.max_age_s = config->max_age_ms / 1000;
	return rc;
}

static int sweep_folder(const struct folder *folder)
{
	const char *path = folder->config->head.title;
	auto_safe_dir struct safe_dir root = SAFE_DIR_NONE;

	int rc = safe_dir_open(&root, path);
	if (rc == -ENOENT)
		return 0;
	/* The configuration judged the path as written, not where a link of root's leads. */
	if (rc == 0 && config_sweep_refusal(root.path) &&
	    !(folder->config->system_folder && config_is_service_folder(root.path)))
		rc = -EPERM;
	if (rc == 0)
		return tree_sweep(folder->sweep, &root, NULL, &folder->rule);

	sweep_note(folder->sweep, &(struct sweep_item){ .kind = SWEEP_FOLDER,
							.verdict = SWEEP_FAILED,
							.error = rc,
							.name = path });
	return rc;
}

static void *sweep_queue(void *data)
{
	struct queue *queue = data;

	for (size_t index; (index = queue->next++) < queue->count;)
		if (queue->folders[index].result == 0)
			queue->folders[index].result = sweep_folder(&queue->folders[index]);
	return NULL;
}

/* One thread takes the folders in turn. Whenever it is slow, another takes over the rest. */
static void sweep_all(struct queue *queue)
{
	pthread_t slow[CONFIG_MAX_SWEEPS];
	size_t slow_count = 0;

	while (queue->next < queue->count && slow_count < ARRAY_SIZE(slow) &&
	       pthread_create(&slow[slow_count], NULL, sweep_queue, queue) == 0)
		slow_count += !thread_join_within(slow[slow_count], STALL_MS);
	(void)sweep_queue(queue);
	while (slow_count > 0)
		(void)pthread_join(slow[--slow_count], NULL);
}

int files_sweep(const struct run *run, struct sweep *sweep, const struct file_rule *rule,
		const struct job *owner)
{
	struct queue queue = { 0 };
	auto_strings struct strings held = { 0 };

	int first_error = job_files_list_held(run, rule->uids->uid, &held);
	if (first_error == 0 && owner)
		first_error = job_files_list_lasting(run, owner, &held);
	if (first_error < 0)
		return first_error;
	for (size_t index = 0; index < run->config->sweep_count; index++) {
		const struct config_sweep *config = &run->config->sweeps[index];
		if (!config->enabled ||
		    (rule->kind == FILES_BY_AGE && config->max_age_ms == CONFIG_NEVER))
			continue;

		struct folder *folder = &queue.folders[queue.count++];
		*folder = (struct folder){ .config = config, .sweep = sweep, .rule = *rule };
		folder->result = prepare(run, folder, &held);
	}
	sweep_all(&queue);

	for (size_t index = 0; index < queue.count; index++) {
		strings_free(&queue.folders[index].kept_scratch);
		if (first_error == 0)
			first_error = queue.folders[index].result;
	}
	return first_error;
}
