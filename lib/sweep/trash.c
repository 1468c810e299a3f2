#include "sweep/trash.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "sweep/claim.h"
#include "sweep/tree.h"
#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"

static int verify(const struct place *trash)
{
	struct stat stat;
	if (fstat(trash->fd, &stat) < 0)
		return -errno;

	bool closed = (stat.st_mode & (S_IRWXG | S_IRWXO)) == 0;
	bool named = strcmp(strrchr(trash->path, '/') + 1, TRASH_NAME) == 0;
	return trash->sealed && closed && named ? 0 : -EPERM;
}

int trash_open(const struct place *home, struct place *trash)
{
	int rc = place_copy(trash, home);

	if (rc == 0)
		rc = place_enter(trash, TRASH_NAME);
	return rc < 0 ? rc : verify(trash);
}

int trash_make(const struct place *home, struct place *trash)
{
	int rc = place_copy(trash, home);

	if (rc == 0)
		rc = claim_folder(trash, TRASH_NAME, &(struct claim){ .mode = S_IRWXU });
	return rc < 0 ? rc : verify(trash);
}

int trash_put(const struct place *trash, int parent_fd, const char *name, int fd, uint32_t job_id)
{
	struct stat meant;
	if (fstat(fd, &meant) < 0)
		return -errno;

	/* The inode number sets it apart from an earlier run of the same job. */
	char entry[NAME_MAX + 1];
	(void)text_format(entry, sizeof(entry), "%" PRIu32 ".%ju", job_id, (uintmax_t)meant.st_ino);
	if (renameat(parent_fd, name, trash->fd, entry) < 0)
		return -errno;

	/* The owner of the parent may have swapped in a folder that they could not remove. */
	struct stat moved;
	if (fstatat(trash->fd, entry, &moved, AT_SYMLINK_NOFOLLOW) < 0 ||
	    moved.st_ino == meant.st_ino)
		return 0;
	(void)renameat(trash->fd, entry, parent_fd, name);
	return -ESTALE;
}

/* Returns the sum of VISIT's results, or -errno. */
static int each_entry(const char *path, int (*visit)(const struct place *, const char *, void *),
		      void *data)
{
	auto_place struct place trash = PLACE_NONE;
	int rc = place_open(&trash, path);
	if (rc == 0)
		rc = verify(&trash);
	if (rc < 0)
		return rc == -ENOENT ? 0 : rc;

	auto_closedir DIR *dir = folder_open(trash.fd, ".");
	if (!dir)
		return -errno;

	const char *name;
	int sum = 0;
	while ((rc = folder_next(dir, &name)) > 0)
		sum += visit ? visit(&trash, name, data) : 1;
	return rc < 0 ? rc : sum;
}

int trash_count(const char *path)
{
	return each_entry(path, NULL, NULL);
}

struct reporter {
	trash_report *report;
	void *data;
};

/* Returns 1 if some of it stays. */
static int remove_entry(const struct place *trash, const char *name, void *data)
{
	const struct reporter *reporter = data;
	const struct policy policy = { .rule = POLICY_EVERYTHING, .detach_mounts = true };
	struct sweep_tally tally = { 0 };
	struct sweep sweep = { .mode = SWEEP_ACT, .tally = &tally };

	(void)tree_sweep_entry(&sweep, trash, name, &policy);
	reporter->report((uint32_t)strtoul(name, NULL, 10), &tally, reporter->data);
	return tally.failures > 0 || tally.mounts_left > 0;
}

int trash_empty(const char *path, trash_report *report, void *data)
{
	return each_entry(path, remove_entry, &(struct reporter){ report, data });
}
