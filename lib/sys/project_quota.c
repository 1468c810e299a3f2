#include "sys/project_quota.h"

#include <errno.h>
#include <linux/dqblk_xfs.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/quota.h>

#include "sys/safe_dir.h"

static int control(unsigned int command, const char *device, uint32_t project, void *data)
{
	return quotactl((int)QCMD(command, PRJQUOTA), device, (int)project, data) < 0 ? -errno : 0;
}

/* A file system that only counts, as with pqnoenforce, would take a limit and ignore it. */
static int check_enforcement(const struct mount_info *mount)
{
	struct fs_quota_statv state = { .qs_version = FS_QSTATV_VERSION1 };

	if (strcmp(mount->type, "xfs") != 0 && strcmp(mount->type, "ext4") != 0)
		return -EOPNOTSUPP;

	int rc = control(Q_XGETQSTATV, mount->source, 0, &state);
	if (rc < 0 && rc != -ENOSYS && rc != -EINVAL)
		return rc;
	return state.qs_flags & FS_QUOTA_PDQ_ENFD ? 0 : -EOPNOTSUPP;
}

int quota_check(int fd)
{
	struct mount_info mount;

	return mount_describe(fd, &mount) ?: check_enforcement(&mount);
}

int quota_set_limit(int fd, uint32_t project, int64_t bytes)
{
	struct dqblk limits = {
		.dqb_bhardlimit = ((uint64_t)bytes + QIF_DQBLKSIZE - 1) / QIF_DQBLKSIZE,
		.dqb_valid = QIF_BLIMITS,
	};
	struct mount_info mount;
	int rc = mount_describe(fd, &mount) ?: check_enforcement(&mount);

	return rc < 0 ? rc : control(Q_SETQUOTA, mount.source, project, &limits);
}

int quota_join_project(int fd, uint32_t project)
{
	struct fsxattr attributes;

	if (ioctl(fd, FS_IOC_FSGETXATTR, &attributes) < 0)
		return -errno;
	attributes.fsx_projid = project;
	attributes.fsx_xflags |= FS_XFLAG_PROJINHERIT;
	return ioctl(fd, FS_IOC_FSSETXATTR, &attributes) < 0 ? -errno : 0;
}
