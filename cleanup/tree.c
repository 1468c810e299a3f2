#include "cleanup/tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "cleanup/destroy.h"
#include "sys/scope.h"

#ifndef STATX_ATTR_MOUNT_ROOT
#define STATX_ATTR_MOUNT_ROOT 0x2000
#endif

enum {
	/*
	 * A folder this deep may give up its descriptor while the walk is further down. So it must
	 * be read to its end first, and all below it is one thread's work.
	 */
	DEEP = 32,
	OPEN_STRIDE = 8, /* see stays_open() */
	MAX_THREADS = 8,
	BATCH_BYTES = 32768,
	BYTES_PER_THREAD = 8192, /* of entries read, before one more thread is worth starting */
	OTHERS_BYTES = 16384,	 /* of entries in other owners' folders: some 500 */
	BLOCK_BYTES = 512,
};

struct walk {
	struct sweep *sweep;
	const struct file_rule *rule;
	const char *root_path;
	_Atomic size_t others_bytes; /* read in other owners' folders */
	_Atomic int first_error;
};

/* A folder that is being swept, or waits to be. */
struct dir_node {
	struct dir_node *parent; /* NULL for the root */
	struct dir_node *next;	 /* in a list of those that wait to be entered, or opened again */
	struct dir_node *open_above; /* the nearest folder above it that has its descriptor */
	uint64_t identity;
	int fd; /* -1 until it is entered */
	unsigned depth;
	uid_t uid;
	enum sweep_verdict verdict;
	_Atomic unsigned references; /* one for each reader, and each node in it */
	_Atomic bool occupied;	     /* something in it stays */
	bool entered;
	bool is_open; /* it and each folder above it let in their group or others */
	char name[];
};

static void push(struct dir_node **list, struct dir_node *node)
{
	if (node) {
		node->next = *list;
		*list = node;
	}
}

static struct dir_node *pop(struct dir_node **list)
{
	struct dir_node *node = *list;

	if (node)
		*list = node->next;
	return node;
}

/* What the walk does to one file or folder. */

/* Write "/NAME" so that it ends at END. Returns its start. */
static char *prepend(char *end, const char *name)
{
	for (size_t length = strlen(name); length > 0;)
		*--end = name[--length];
	*--end = '/';
	return end;
}

static const char *path_of(const struct walk *walk, const struct dir_node *parent, const char *name,
			   char buffer[static PATH_MAX])
{
	size_t root_length = strnlen(walk->root_path, PATH_MAX / 2);
	const char *limit = buffer + root_length + strlen("/...");
	char *start = buffer + PATH_MAX - 1;

	*start = '\0';
	if (!parent)
		return walk->root_path;
	start = prepend(start, name);
	for (; parent->parent && limit + strlen(parent->name) < start; parent = parent->parent)
		start = prepend(start, parent->name);
	if (parent->parent)
		start = prepend(start, "...");
	return memcpy(start - root_length, walk->root_path, root_length);
}

/* Record what came of the entry of PARENT that ITEM names. */
static void note(struct walk *walk, struct dir_node *parent, struct sweep_item item)
{
	char path[PATH_MAX];
	int none = 0;

	if (item.error == -ENOENT)
		return;
	if (item.error < 0) {
		item.verdict = SWEEP_FAILED;
		(void)atomic_compare_exchange_strong(&walk->first_error, &none, item.error);
	}
	if (parent && item.verdict != SWEEP_REMOVED)
		parent->occupied = true;
	if (sweep_wants_name(walk->sweep, &item))
		item.name = path_of(walk, parent, item.name, path);
	sweep_note(walk->sweep, &item);
}

static void fail_folder(struct walk *walk, struct dir_node *node, int error)
{
	node->occupied = true;
	note(walk, node->parent,
	     (struct sweep_item){ SWEEP_FOLDER, .error = error, .name = node->name });
}

/* An empty NAME means FD itself. Answers from the cache, so a dead mount there cannot block us. */
static int inspect(int fd, const char *name, struct statx *stat)
{
	int flags = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC;

	return statx(fd, name, flags, STATX_BASIC_STATS | STATX_BTIME, stat) < 0 ? -errno : 0;
}

static struct file_facts describe(const struct dir_node *parent, const char *name,
				  const struct statx *stat)
{
	return (struct file_facts){
		.name = name,
		.at_top = parent->depth == 0,
		.path_is_open = parent->is_open,
		.mode = stat->stx_mode,
		.uid = stat->stx_uid,
		.accessed_s = stat->stx_atime.tv_sec,
		.modified_s = stat->stx_mtime.tv_sec,
		.changed_s = stat->stx_ctime.tv_sec,
		.born_s = stat->stx_mask & STATX_BTIME ? stat->stx_btime.tv_sec : 0,
	};
}

/*
 * Returns SWEEP_LOCKED_ERROR if a process has a lock or a lease on the entry NAME, or else 0 or
 * -errno. /proc/locks would not do: in a container it leaves out a lock whose taker has exited.
 */
static int test_lock(int dir_fd, const char *name)
{
	struct flock range = { .l_type = F_WRLCK };
	auto_close int fd =
		openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0)
		return errno == EWOULDBLOCK ? SWEEP_LOCKED_ERROR : -errno;
	if ((fcntl(fd, F_GETLK, &range) == 0 && range.l_type != F_UNLCK) ||
	    (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK))
		return SWEEP_LOCKED_ERROR;
	return 0;
}

/*
 * Deal with a mount at NAME. Returns whether it is gone, so that what it covered can be swept.
 * A dry run cannot look under it, and counts an empty mount point of the given KIND.
 */
static bool clear_mount(struct walk *walk, struct dir_node *parent, const char *name,
			enum sweep_kind kind)
{
	int rc = rules_mount_may_go(walk->rule, name, mount_owner(parent->fd, name))
			 ? destroy_mount(walk->sweep->mode, parent->fd, name)
			 : -EBUSY;

	note(walk, parent,
	     (struct sweep_item){ SWEEP_MOUNT, rc < 0 ? SWEEP_MOUNTED : SWEEP_REMOVED,
				  .name = name });
	if (rc == DESTROY_SKIPPED)
		note(walk, parent, (struct sweep_item){ kind, SWEEP_REMOVED, .name = name });
	return rc == 0;
}

/* Judge the entry NAME, which is no folder, and remove it if it may go. False at a mount. */
static bool sweep_file(struct walk *walk, struct dir_node *parent, const char *name)
{
	struct statx stat;
	struct sweep_item item = { SWEEP_FILE, .name = name };

	item.error = inspect(parent->fd, name, &stat);
	if (item.error == 0) {
		if (stat.stx_attributes & STATX_ATTR_MOUNT_ROOT)
			return false;

		struct file_facts facts = describe(parent, name, &stat);
		item.verdict = rules_judge_file(walk->rule, &facts);
		item.uid = stat.stx_uid;
		item.bytes = stat.stx_blocks * BLOCK_BYTES;
		if (item.verdict == SWEEP_REMOVED && rules_lock_matters(walk->rule, &facts))
			item.error = test_lock(parent->fd, name);
		if (item.verdict == SWEEP_REMOVED && item.error == 0)
			item.error = destroy_file(walk->sweep->mode, parent->fd, name);
	}
	/* Before Linux 5.8, and on a user's FUSE, a mount shows only as an error. */
	if (item.error < 0 && mount_is_at(parent->fd, name))
		return false;
	note(walk, parent, item);
	return true;
}

static void sweep_file_or_mount(struct walk *walk, struct dir_node *parent, const char *name)
{
	while (!sweep_file(walk, parent, name) && clear_mount(walk, parent, name, SWEEP_FILE))
		continue;
}

/* A node with one reference for NAME in PARENT, which may be a folder. NULL after a failure. */
static struct dir_node *node_new(struct walk *walk, struct dir_node *parent, const char *name)
{
	size_t size = strlen(name) + 1;
	struct dir_node *node = calloc(1, sizeof(*node) + size);
	if (!node) {
		note(walk, parent,
		     (struct sweep_item){ SWEEP_FOLDER, .error = -ENOMEM, .name = name });
		return NULL;
	}
	memcpy(node->name, name, size);
	node->fd = -1;
	node->references = 1;
	if (parent) {
		node->parent = parent;
		node->depth = parent->depth + 1;
		parent->references++;
	}
	return node;
}

static struct dir_node *node_of_root(struct walk *walk, int fd)
{
	auto_free struct dir_node *root = node_new(walk, NULL, "");
	if (!root)
		return NULL;

	root->is_open = true;
	root->fd = mount_open_within(fd, ".");
	if (root->fd < 0) {
		fail_folder(walk, root, root->fd);
		return NULL;
	}
	return take_pointer(root);
}

/* Inode numbers are soon reused, but not within the same instant. */
static uint64_t identity_of(const struct statx *stat)
{
	uint64_t born_ns = stat->stx_mask & STATX_BTIME ? stat->stx_btime.tv_nsec : 0;

	return stat->stx_ino ^ (born_ns << 32);
}

/* The open folder is judged, since its name may mean another by now. */
static int judge_folder(struct walk *walk, struct dir_node *node, int fd)
{
	struct statx stat;
	int rc = inspect(fd, "", &stat);
	if (rc < 0)
		return rc;

	struct file_facts entry = describe(node->parent, node->name, &stat);
	node->verdict = rules_judge_file(walk->rule, &entry);
	node->uid = stat.stx_uid;
	node->identity = identity_of(&stat);
	node->is_open = node->parent->is_open && (entry.mode & (S_IXGRP | S_IXOTH));
	if (rules_enter_folder(node->verdict) && rules_lock_matters(walk->rule, &entry))
		return test_lock(fd, ".");
	return 0;
}

static int open_folder(struct walk *walk, struct dir_node *node)
{
	int fd;

	do
		fd = mount_open_within(node->parent->fd, node->name);
	while (fd == -EXDEV && clear_mount(walk, node->parent, node->name, SWEEP_FOLDER));
	return fd;
}

/*
 * Of the deep folders above the one at hand, the nearest 8 stay open, then 8 of every 8th, 8 of
 * every 64th, and so on. So a folder is opened again only a few times, however deep the tree is.
 */
static bool stays_open(unsigned depth, unsigned distance)
{
	for (; depth % OPEN_STRIDE == 0; depth /= OPEN_STRIDE)
		distance /= OPEN_STRIDE;
	return distance < OPEN_STRIDE;
}

/* Give NODE its descriptor, and close those that are now too far above it. */
static void hold_open(struct dir_node *node, int fd)
{
	node->fd = fd;
	node->open_above = node->parent;
	for (struct dir_node *below = node, *above; (above = below->open_above)->depth >= DEEP;) {
		if (stays_open(above->depth, node->depth - above->depth)) {
			below = above;
		} else {
			close_fdp(&above->fd);
			below->open_above = above->open_above;
		}
	}
}

/* Open and judge NODE. Returns whether it is to be read; if not, it has been dealt with. */
static bool enter_folder(struct walk *walk, struct dir_node *node)
{
	struct dir_node *parent = node->parent;
	if (parent->fd < 0) /* see regain_parent() */
		return false;

	auto_close int fd = open_folder(walk, node);
	int rc = fd < 0 ? fd : judge_folder(walk, node, fd);
	if (rc == -ENOTDIR)
		sweep_file_or_mount(walk, parent, node->name);
	else if (rc < 0 && rc != -EXDEV)
		fail_folder(walk, node, rc);
	if (rc < 0)
		return false;

	node->entered = true;
	if (!rules_enter_folder(node->verdict))
		return false;
	hold_open(node, take_fd(&fd));
	return true;
}

static int open_again(struct dir_node *node)
{
	struct statx stat;
	auto_close int fd = mount_open_within(node->parent->fd, node->name);
	int rc = fd < 0 ? fd : inspect(fd, "", &stat);

	if (rc == -ENOENT || (rc == 0 && identity_of(&stat) != node->identity))
		return -ESTALE;
	if (rc == 0)
		hold_open(node, take_fd(&fd));
	return rc;
}

/*
 * Go down again from the nearest open folder. Not up through "..", for which Linux climbs to the
 * top of a bind mount each time. If a folder on the way was moved, it and those below it stay
 * without a descriptor, and what is left in them waits for another sweep.
 */
static int regain_parent(const struct dir_node *node)
{
	struct dir_node *closed = NULL;
	int rc = 0;

	for (struct dir_node *above = node->parent; above->fd < 0; above = above->parent)
		push(&closed, above);
	while (rc == 0 && closed)
		rc = open_again(pop(&closed));
	return rc;
}

static void remove_folder(struct walk *walk, const struct dir_node *node)
{
	struct sweep_item item = { SWEEP_FOLDER, node->verdict, .uid = node->uid,
				   .name = node->name };

	if (item.verdict == SWEEP_REMOVED && node->occupied)
		item.verdict = SWEEP_NOT_EMPTY;
	if (item.verdict == SWEEP_REMOVED)
		item.error = destroy_empty_dir(walk->sweep->mode, node->parent->fd, node->name);
	/* In a shared folder, what someone has put there since is no fault. */
	if (item.error == -ENOTEMPTY && walk->rule->kind != FILES_ALL) {
		item.verdict = SWEEP_NOT_EMPTY;
		item.error = 0;
	}
	note(walk, node->parent, item);
}

static void leave(struct walk *walk, struct dir_node *node)
{
	int rc = node->parent->fd < 0 && node->fd >= 0 ? regain_parent(node) : 0;

	close_fdp(&node->fd);
	if (rc < 0)
		fail_folder(walk, node, rc);
	else if (node->parent->fd < 0)
		node->parent->occupied = true;
	else
		remove_folder(walk, node);
}

/* The last reference removes the folder if it is to go, and releases the parent in turn. */
static void node_release(struct walk *walk, struct dir_node *node)
{
	while (node && --node->references == 0) {
		struct dir_node *parent = node->parent;

		if (node->entered)
			leave(walk, node);
		close_fdp(&node->fd);
		free(node);
		node = parent;
	}
}

/* The order of the walk, and its threads. */

/*
 * The threads share lists of waiting folders. One that is too large for a batch goes back on its
 * list, so they share a flat folder too. The deepest goes first, which leaves at most one folder
 * open for each thread and level.
 */
struct thread_pool {
	struct walk walk;
	_Atomic size_t bytes_read;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct dir_node *waiting[DEEP + 1]; /* by depth */
	unsigned idle;
	unsigned thread_count;
	unsigned max_threads;
	pthread_t threads[MAX_THREADS - 1];
};

struct batch {
	size_t length;
	bool is_last;
	alignas(struct dirent64) char entries[BATCH_BYTES];
};

static void read_entries(struct walk *walk, struct dir_node *node, struct batch *batch)
{
	long got = 1;

	for (batch->length = 0; got > 0 && BATCH_BYTES - batch->length >= BATCH_BYTES / 4;) {
		got = syscall(SYS_getdents64, node->fd, batch->entries + batch->length,
			      BATCH_BYTES - batch->length);
		if (got < 0)
			fail_folder(walk, node, -errno);
		batch->length += (size_t)MAX(got, 0);
	}
	batch->is_last = got <= 0;
	if (node->verdict == SWEEP_OTHER_OWNER)
		walk->others_bytes += batch->length;
}

/* Whether so much has been read of other owners' folders that the rest of them must wait. */
static bool must_postpone(struct walk *walk, const struct dir_node *node)
{
	if (!walk->rule->in_a_hurry || node->verdict != SWEEP_OTHER_OWNER ||
	    walk->others_bytes <= OTHERS_BYTES)
		return false;
	walk->sweep->tally->postponed = true;
	return true;
}

static void read_batch(struct thread_pool *pool, struct dir_node *node, struct batch *batch)
{
	bool postponed = must_postpone(&pool->walk, node);

	if (!postponed)
		read_entries(&pool->walk, node, batch);
	/* Entries that were read past the limit are dropped. */
	if (postponed || must_postpone(&pool->walk, node)) {
		batch->length = 0;
		batch->is_last = true;
	}
	pool->bytes_read += batch->length;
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

static void list_folders(struct walk *walk, struct dir_node *node, const struct batch *batch,
			 struct dir_node **list)
{
	const struct dirent64 *entry;

	for (size_t offset = 0; (entry = next_entry(batch, &offset));)
		if (may_be_folder(entry))
			push(list, node_new(walk, node, entry->d_name));
}

static int by_inode(const void *one, const void *other)
{
	ino64_t left = (*(const struct dirent64 *const *)one)->d_ino;
	ino64_t right = (*(const struct dirent64 *const *)other)->d_ino;

	return (left > right) - (left < right);
}

/* A folder on disk is listed in hash order, but is faster to empty in the order of its inodes. */
static void sweep_files(struct walk *walk, struct dir_node *node, const struct batch *batch)
{
	const struct dirent64 *files[BATCH_BYTES / offsetof(struct dirent64, d_name)];
	const struct dirent64 *entry;
	size_t count = 0;

	for (size_t offset = 0; (entry = next_entry(batch, &offset));)
		if (!may_be_folder(entry))
			files[count++] = entry;
	qsort(files, count, sizeof(const struct dirent64 *), by_inode);
	for (size_t i = 0; i < count; i++)
		sweep_file_or_mount(walk, node, files[i]->d_name);
}

static void *sweep_folders(void *data);

/* If a thread cannot be started, the others do its share. */
static void add_thread_if_useful(struct thread_pool *pool)
{
	size_t useful = MIN(pool->bytes_read / BYTES_PER_THREAD, pool->max_threads);

	if (pool->idle == 0 && pool->thread_count < useful &&
	    pthread_create(&pool->threads[pool->thread_count], NULL, sweep_folders, pool) == 0)
		pool->thread_count++;
}

static void share(struct thread_pool *pool, struct dir_node *list)
{
	if (!list)
		return;

	(void)pthread_mutex_lock(&pool->lock);
	for (struct dir_node *node; (node = pop(&list));)
		push(&pool->waiting[node->depth], node);
	(void)pthread_cond_broadcast(&pool->changed);
	(void)pthread_mutex_unlock(&pool->lock);
}

static struct dir_node *pop_deepest(struct thread_pool *pool)
{
	for (int depth = DEEP; depth >= 0; depth--)
		if (pool->waiting[depth])
			return pop(&pool->waiting[depth]);
	return NULL;
}

/* Returns NULL once nothing waits and no thread can add to it. */
static struct dir_node *take(struct thread_pool *pool)
{
	struct dir_node *node;

	(void)pthread_mutex_lock(&pool->lock);
	pool->idle++;
	while (!(node = pop_deepest(pool)) && pool->idle <= pool->thread_count)
		(void)pthread_cond_wait(&pool->changed, &pool->lock);
	if (node) {
		pool->idle--;
		add_thread_if_useful(pool);
	} else {
		(void)pthread_cond_broadcast(&pool->changed);
	}
	(void)pthread_mutex_unlock(&pool->lock);
	return node;
}

static void sweep_one_batch(struct thread_pool *pool, struct dir_node *node, struct batch *batch)
{
	struct dir_node *more = NULL;

	if (node->fd >= 0 || enter_folder(&pool->walk, node)) {
		read_batch(pool, node, batch);
		list_folders(&pool->walk, node, batch, &more);
		if (!batch->is_last) {
			node->references++;
			push(&more, node);
		}
		share(pool, more);
		sweep_files(&pool->walk, node, batch);
	}
	node_release(&pool->walk, node);
}

static void sweep_deep_tree(struct thread_pool *pool, struct dir_node *node, struct batch *batch)
{
	for (struct dir_node *stack = NULL; node; node = pop(&stack)) {
		for (bool more = enter_folder(&pool->walk, node); more; more = !batch->is_last) {
			read_batch(pool, node, batch);
			list_folders(&pool->walk, node, batch, &stack);
			sweep_files(&pool->walk, node, batch);
		}
		node_release(&pool->walk, node);
	}
}

static void *sweep_folders(void *data)
{
	struct thread_pool *pool = data;
	struct batch batch;

	for (struct dir_node *node; (node = take(pool));)
		if (node->depth < DEEP)
			sweep_one_batch(pool, node, &batch);
		else
			sweep_deep_tree(pool, node, &batch);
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

int tree_sweep(struct sweep *sweep, const struct safe_dir *parent, const char *name,
	       const struct file_rule *rule)
{
	struct thread_pool pool = {
		.walk = { .sweep = sweep, .rule = rule, .root_path = parent->path },
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.max_threads = thread_limit() - 1,
	};
	struct dir_node *root = node_of_root(&pool.walk, parent->fd);
	if (!root)
		return pool.walk.first_error;

	if (name) {
		share(&pool, node_new(&pool.walk, root, name));
		node_release(&pool.walk, root);
	} else {
		share(&pool, root);
	}
	(void)sweep_folders(&pool);
	for (unsigned i = 0; i < pool.thread_count; i++)
		(void)pthread_join(pool.threads[i], NULL);
	return pool.walk.first_error;
}
