#include "admin/doctor/audit_folders.h"

#include <errno.h>

#include "cleanup/storage.h"
#include "config/validate.h"
#include "sys/child.h"

enum {
	PROBE_MS = 2000
};

/* Report mode makes no folder, so without this the first sign would be a drain in enforce mode. */
static void check_folder(struct audit *audit, const char *pattern,
			 const struct config_storage *storage, bool must_be_local)
{
	const struct config_job job = { .id = 1, .user = "user", .node = "node" };
	struct finding finding = { .name = "folder-storage", .where = audit_config_file(audit) };
	char path[PATH_MAX];
	char why[TEXT_MAX];
	struct child child;

	if ((!storage->mount_point && !storage->size && !storage->max_size && !must_be_local) ||
	    config_scratch_path(pattern, &job, path, sizeof(path)) < 0)
		return;

	/* In a child, since the folder may be on a dead mount. */
	if (child_fork(&child) == 0) {
		struct size_limit limit = storage_plan_limit(storage, path, 0);
		int rc = storage_check_mounted(audit->config, path)
				 ?: storage_check_limit(path, &limit);

		child_exit(rc == 0 && must_be_local && !storage_is_local(path) ? -EREMOTE : rc);
	}
	int rc = child_wait(&child, deadline_in(PROBE_MS));
	(void)child_kill(&child);
	if (!storage_explain(audit->config, path, rc, TEXT("make %.300s", ESCAPED(pattern)), why))
		return;

	finding_problem(&finding, "the Prolog %s", why);
	if (rc == -ENOMEDIUM) {
		finding.where = NULL;
		finding_fix(&finding, "mount '%s'",
			    ESCAPED(config_mount_point_of(audit->config, path)));
	} else if (rc == -EOPNOTSUPP) {
		finding.where = "/etc/fstab, among the options of that disk";
		finding_fix(&finding, "prjquota");
	} else {
		finding_fix(&finding, "remove = no");
	}
	audit_add(audit, &finding);
}

void audit_folders(struct audit *audit)
{
	const struct config *config = audit->config;

	for (size_t i = 0; config && i < CONFIG_MAX_SCRATCH; i++) {
		const struct config_scratch *scratch = config_scratch_at(config, i);

		if (scratch)
			check_folder(audit, scratch->path, &scratch->storage,
				     storage_must_be_local(scratch));
	}
	for (size_t i = 0; config && i < config->private_folder_count; i++) {
		const struct config_private *folder = &config->private_folders[i];

		check_folder(
			audit,
			TEXT("%s/" JOB_HOLDER_PREFIX "%%j", folder->location ?: folder->head.title),
			&folder->storage, false);
	}
}

static bool is_tmpfs(const struct config_storage *storage, const char *path)
{
	bool in_memory = config_path_within(path, "/dev/shm") || config_path_within(path, "/run");

	return storage->tmpfs || (in_memory && (storage->size || storage->max_size));
}

bool audit_has_tmpfs(const struct config *config)
{
	bool found = false;

	for (size_t i = 0; i < CONFIG_MAX_SCRATCH; i++) {
		const struct config_scratch *scratch = config_scratch_at(config, i);

		found |= scratch && is_tmpfs(&scratch->storage, scratch->path);
	}
	for (size_t i = 0; i < config->private_folder_count; i++) {
		const struct config_private *folder = &config->private_folders[i];

		found |= is_tmpfs(&folder->storage, folder->location ?: folder->head.title);
	}
	return found;
}
