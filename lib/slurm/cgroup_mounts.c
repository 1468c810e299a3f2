#include "slurm/cgroup_mounts.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#ifdef HAVE_LIBCGROUP
#include <libcgroup.h>
#else
#include <mntent.h>
#endif

#include "sys/array.h"
#include "sys/scope.h"
#include "sys/text.h"

/* A later mount of a hierarchy, such as a container's, may show only a part of it. */
static int add_if_first(struct cgroup_mounts *mounts, const char *path)
{
	struct stat status;
	if (stat(path, &status) < 0)
		return errno == ENOENT ? 0 : -errno;

	for (size_t i = 0; i < mounts->count; i++)
		if (mounts->items[i].device == status.st_dev)
			return 0;

	struct cgroup_mount *mount = array_push(mounts->items, mounts->count);
	if (!mount)
		return -ENOMEM;

	mount->device = status.st_dev;
	return text_copy(mount->path, sizeof(mount->path), path);
}

#ifdef HAVE_LIBCGROUP

int cgroup_mounts_list(struct cgroup_mounts *mounts)
{
	struct cgroup_mount_point controller;
	void *handle = NULL;
	int rc = 0;

	*mounts = (struct cgroup_mounts){ 0 };
	int code = cgroup_get_controller_begin(&handle, &controller);
	if (code == ECGROUPNOTINITIALIZED)
		code = cgroup_init() ?: cgroup_get_controller_begin(&handle, &controller);
	for (; code == 0 && rc == 0; code = cgroup_get_controller_next(&handle, &controller)) {
		rc = add_if_first(mounts, controller.path);
		if (rc == 0 && strcmp(controller.name, "freezer") == 0)
			rc = text_copy(mounts->freezer, sizeof(mounts->freezer), controller.path);
	}
	if (handle)
		(void)cgroup_get_controller_end(&handle);
	return rc != 0 || code == ECGEOF || code == ECGROUPNOTMOUNTED ? rc : -EIO;
}

#else

int cgroup_mounts_list(struct cgroup_mounts *mounts)
{
	*mounts = (struct cgroup_mounts){ 0 };
	FILE *table = setmntent("/proc/self/mounts", "re");
	if (!table)
		return -errno;

	int rc = 0;
	for (const struct mntent *entry; rc == 0 && (entry = getmntent(table));) {
		if (strcmp(entry->mnt_type, "cgroup") != 0 &&
		    strcmp(entry->mnt_type, "cgroup2") != 0)
			continue;
		rc = add_if_first(mounts, entry->mnt_dir);
		if (rc == 0 && !mounts->freezer[0] && hasmntopt(entry, "freezer"))
			rc = text_copy(mounts->freezer, sizeof(mounts->freezer), entry->mnt_dir);
	}
	if (rc == 0 && ferror(table))
		rc = -EIO;
	(void)endmntent(table);
	return rc;
}

#endif

void cgroup_mounts_free(struct cgroup_mounts *mounts)
{
	free(take_pointer(mounts->items));
	mounts->count = 0;
}
