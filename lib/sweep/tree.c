#include "sweep/tree.h"

#include <dirent.h>
#include <errno.h>
#include <sched.h>
#include <stdalign.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sweep/branch.h"

enum {
	MAX_THREADS = 8,
	BATCH_BYTES = 32768,
	BYTES_PER_THREAD = 8192, /* of entries read, before one more thread pays */
};

/*
 * The threads share lists of waiting folders. One that is too large for a batch goes back on its
 * list, so they share a flat folder too. The deepest goes first, which leaves at most one folder
 * open for each thread and level.
 */
struct crew {
	struct walk walk;
	_Atomic size_t bytes_read;

	pthread_mutex_t lock;
	pthread_cond_t news;
	struct branch *waiting[BRANCH_DEEP + 1]; /* by depth */
	unsigned idle;
	unsigned helper_count;
	unsigned max_helpers;
	pthread_t helpers[MAX_THREADS - 1];
};

struct batch {
	size_t length;
	bool is_last;
	alignas(struct dirent64) char entries[BATCH_BYTES];
};

static void read_batch(struct crew *crew, struct branch *branch, struct batch *batch)
{
	long got = 1;

	for (batch->length = 0; got > 0 && BATCH_BYTES - batch->length >= BATCH_BYTES / 4;) {
		got = syscall(SYS_getdents64, branch->fd, batch->entries + batch->length,
			      BATCH_BYTES - batch->length);
		if (got < 0)
			branch_fail(&crew->walk, branch, -errno);
		batch->length += (size_t)MAX(got, 0);
	}
	batch->is_last = got <= 0;
	crew->bytes_read += batch->length;
}

static const struct dirent64 *next_entry(const struct batch *batch, size_t *offset)
{
	while (*offset < batch->length) {
		const struct dirent64 *entry = (const void *)(batch->entries + *offset);

		*offset += entry->d_reclen;
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			return entry;
	}
	return NULL;
}

static bool may_be_folder(const struct dirent64 *entry)
{
	return entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;
}

static void push(struct branch **list, struct branch *branch)
{
	if (branch) {
		branch->next = *list;
		*list = branch;
	}
}

static struct branch *pop(struct branch **list)
{
	struct branch *branch = *list;

	if (branch)
		*list = branch->next;
	return branch;
}

static void list_folders(struct walk *walk, struct branch *branch, const struct batch *batch,
			 struct branch **list)
{
	const struct dirent64 *entry;

	for (size_t offset = 0; (entry = next_entry(batch, &offset));)
		if (may_be_folder(entry))
			push(list, branch_new(walk, branch, entry->d_name));
}

static int by_inode(const void *one, const void *other)
{
	ino64_t left = (*(const struct dirent64 *const *)one)->d_ino;
	ino64_t right = (*(const struct dirent64 *const *)other)->d_ino;

	return (left > right) - (left < right);
}

/* A folder on disk is listed by hash, but its inodes and entries lie in the order of making. */
static void sweep_files(struct walk *walk, struct branch *branch, const struct batch *batch)
{
	const struct dirent64 *files[BATCH_BYTES / offsetof(struct dirent64, d_name)];
	const struct dirent64 *entry;
	size_t count = 0;

	for (size_t offset = 0; (entry = next_entry(batch, &offset));)
		if (!may_be_folder(entry))
			files[count++] = entry;
	qsort(files, count, sizeof(const struct dirent64 *), by_inode);
	for (size_t i = 0; i < count; i++)
		branch_sweep_file(walk, branch, files[i]->d_name);
}

static void *work(void *data);

/* If a thread cannot be started, the others do its share. */
static void consider_helper(struct crew *crew)
{
	size_t deserved = MIN(crew->bytes_read / BYTES_PER_THREAD, crew->max_helpers);

	if (crew->idle == 0 && crew->helper_count < deserved &&
	    pthread_create(&crew->helpers[crew->helper_count], NULL, work, crew) == 0)
		crew->helper_count++;
}

static void share(struct crew *crew, struct branch *list)
{
	if (!list)
		return;

	(void)pthread_mutex_lock(&crew->lock);
	for (struct branch *branch; (branch = pop(&list));)
		push(&crew->waiting[branch->depth], branch);
	(void)pthread_cond_broadcast(&crew->news);
	(void)pthread_mutex_unlock(&crew->lock);
}

static struct branch *pop_deepest(struct crew *crew)
{
	for (int depth = BRANCH_DEEP; depth >= 0; depth--)
		if (crew->waiting[depth])
			return pop(&crew->waiting[depth]);
	return NULL;
}

/* Returns NULL once nothing waits and no thread can add to it. */
static struct branch *take(struct crew *crew)
{
	struct branch *branch;

	(void)pthread_mutex_lock(&crew->lock);
	crew->idle++;
	while (!(branch = pop_deepest(crew)) && crew->idle <= crew->helper_count)
		(void)pthread_cond_wait(&crew->news, &crew->lock);
	if (branch) {
		crew->idle--;
		consider_helper(crew);
	} else {
		(void)pthread_cond_broadcast(&crew->news);
	}
	(void)pthread_mutex_unlock(&crew->lock);
	return branch;
}

static void sweep_one_batch(struct crew *crew, struct branch *branch, struct batch *batch)
{
	struct branch *more = NULL;

	if (branch->fd >= 0 || branch_enter(&crew->walk, branch)) {
		read_batch(crew, branch, batch);
		list_folders(&crew->walk, branch, batch, &more);
		if (!batch->is_last) {
			branch->holds++;
			push(&more, branch);
		}
		share(crew, more);
		sweep_files(&crew->walk, branch, batch);
	}
	branch_release(&crew->walk, branch);
}

static void sweep_deep_tree(struct crew *crew, struct branch *branch, struct batch *batch)
{
	for (struct branch *stack = NULL; branch; branch = pop(&stack)) {
		for (bool more = branch_enter(&crew->walk, branch); more; more = !batch->is_last) {
			read_batch(crew, branch, batch);
			list_folders(&crew->walk, branch, batch, &stack);
			sweep_files(&crew->walk, branch, batch);
		}
		branch_release(&crew->walk, branch);
	}
}

static void *work(void *data)
{
	struct crew *crew = data;
	struct batch batch;

	for (struct branch *branch; (branch = take(crew));)
		if (branch->depth < BRANCH_DEEP)
			sweep_one_batch(crew, branch, &batch);
		else
			sweep_deep_tree(crew, branch, &batch);
	return NULL;
}

static unsigned thread_limit(void)
{
	cpu_set_t cpus;

	/* It fails when there are more than the set can hold. */
	if (sched_getaffinity(0, sizeof(cpus), &cpus) < 0)
		return MAX_THREADS;
	return (unsigned)MIN(CPU_COUNT(&cpus), MAX_THREADS);
}

int tree_sweep_entry(struct sweep *sweep, const struct place *parent, const char *name,
		     const struct policy *policy)
{
	struct crew crew = {
		.walk = { .sweep = sweep, .policy = policy, .root_path = parent->path },
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.news = PTHREAD_COND_INITIALIZER,
		.max_helpers = thread_limit() - 1,
	};
	struct branch *root = branch_root(&crew.walk, parent->fd);
	if (!root)
		return crew.walk.first_error;

	if (name) {
		share(&crew, branch_new(&crew.walk, root, name));
		branch_release(&crew.walk, root);
	} else {
		share(&crew, root);
	}
	(void)work(&crew);
	for (unsigned i = 0; i < crew.helper_count; i++)
		(void)pthread_join(crew.helpers[i], NULL);
	return crew.walk.first_error;
}

int tree_sweep(struct sweep *sweep, const struct place *root, const struct policy *policy)
{
	return tree_sweep_entry(sweep, root, NULL, policy);
}
