#include "cleanup/folders.h"

#include <errno.h>
#include <string.h>
#include <time.h>

#include "sweep/tree.h"
#include "sys/array.h"
#include "sys/scope.h"
#include "sys/thread.h"

enum {
	STALL_MS = 100
};

struct folder {
	const struct config_sweep *config;
	struct sweep *sweep;
	struct policy policy;
	char **keep; /* the folder's globs, then names of our own, then NULL */
	size_t keep_count;
	int result;
};

struct queue {
	struct folder folders[CONFIG_MAX_SWEEPS];
	size_t count;
	_Atomic size_t next;
};

static int add_keep(struct folder *folder, char *glob)
{
	char **slot = array_push(folder->keep, folder->keep_count);

	if (slot)
		*slot = glob;
	return slot ? 0 : -ENOMEM;
}

/* Scratch may lie in a swept folder. It is the job scope's, which may have to keep it. */
static int keep_scratch(struct folder *folder, const struct job *job)
{
	const char *below = text_after(job->scratch, folder->config->head.title);
	if (!below || *below != '/')
		return 0;

	const char *name = strrchr(below, '/') + 1;
	char *glob = calloc(strlen(name) + 1, 2);
	if (!glob)
		return -ENOMEM;
	for (char *at = glob; *name; name++) {
		*at++ = '\\';
		*at++ = *name;
	}

	int rc = add_keep(folder, glob);
	if (rc < 0)
		free(glob);
	return rc;
}

static int keep_if_kept(const struct debt *debt, void *data)
{
	bool kept = debt->kind == DEBT_JOB && job_kept_until_s(&debt->job) > time(NULL);

	return kept ? keep_scratch(data, &debt->job) : 0;
}

static int prepare(const struct pass *pass, struct folder *folder)
{
	const struct config_sweep *config = folder->config;
	int rc = 0;

	for (size_t index = 0; index < config->keep.count && rc == 0; index++)
		rc = add_keep(folder, config->keep.items[index]);
	if (rc == 0 && pass->config->scratch.max_keep_ms > 0 &&
	    debt_each(keep_if_kept, folder) == -ENOMEM)
		rc = -ENOMEM;
	/* In a dry run it is still there, and has been counted. */
	if (rc == 0 && folder->sweep->mode == SWEEP_DRY_RUN && pass->event.job &&
	    pass->event.scopes[SCOPE_JOB].result == RESULT_DONE)
		rc = keep_scratch(folder, pass->event.job);
	if (rc == 0)
		rc = add_keep(folder, NULL);

	folder->policy.keep = folder->keep;
	folder->policy.keep_folders = !config->directories;
	folder->policy.max_age_s = config->max_age_ms / 1000;
	return rc;
}

static void release(struct folder *folder)
{
	for (size_t index = folder->config->keep.count; index < folder->keep_count; index++)
		free(folder->keep[index]);
	free(folder->keep);
}

static int sweep_folder(const struct folder *folder)
{
	const char *path = folder->config->head.title;
	auto_place struct place root = PLACE_NONE;

	int rc = place_open(&root, path);
	if (rc == -ENOENT)
		return 0;
	/* The configuration judged the path as written, not where a link of root's leads. */
	if (rc == 0 && config_sweep_refusal(root.path))
		rc = -EPERM;
	if (rc == 0)
		return tree_sweep(folder->sweep, &root, &folder->policy);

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

int folders_sweep(const struct pass *pass, struct sweep *sweep, const struct policy *policy)
{
	struct queue queue = { 0 };
	int first_error = 0;

	for (size_t index = 0; index < pass->config->sweep_count; index++) {
		const struct config_sweep *config = &pass->config->sweeps[index];
		if (!config->enabled ||
		    (policy->rule == POLICY_BY_AGE && config->max_age_ms == CONFIG_NEVER))
			continue;

		struct folder *folder = &queue.folders[queue.count++];
		*folder = (struct folder){ .config = config, .sweep = sweep, .policy = *policy };
		folder->result = prepare(pass, folder);
	}
	sweep_all(&queue);

	for (size_t index = 0; index < queue.count; index++) {
		release(&queue.folders[index]);
		if (first_error == 0)
			first_error = queue.folders[index].result;
	}
	return first_error;
}
