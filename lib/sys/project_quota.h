/* Project quotas of XFS and ext4. Failures are -errno; -EOPNOTSUPP if none are in force there. */
#pragma once

#include <stdint.h>

/* Returns 0 if they are in force on the file system of FD. */
int quota_check(int fd);

/* Limit PROJECT to BYTES on the file system of FD. With 0 it has no limit. */
int quota_set_limit(int fd, uint32_t project, int64_t bytes);

/* Count whatever is made in the open folder FD from now on as part of PROJECT. */
int quota_join_project(int fd, uint32_t project);
