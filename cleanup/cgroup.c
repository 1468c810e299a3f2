/*
 * The groups are read on descriptors, because libcgroup's walk cannot skip a subtree, and its list
 * of processes runs out of memory if a group is removed meanwhile.
 */
#include "cleanup/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "cleanup/destroy.h"
#include "slurm/cgroup_mounts.h"
#include "sys/array.h"
#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"

enum {
	MAX_DEPTH = 64,
	PID_LIST_MAX_BYTES = 32 << 20,
};

#define GROUP_PATH(hierarchy, job) group_path((char[PATH_MAX]){ 0 }, (hierarchy), (job))

static char *group_path(char path[static PATH_MAX], const char *hierarchy,
			const struct cgroup_job *job)
{
	(void)text_format(path, PATH_MAX, "%s%s", hierarchy, job->path);
	return path;
}

/* The name of the next group directly in GROUP. At the end it is NULL, and errno is 0. */
static const char *next_child(DIR *group)
{
	errno = 0;
	for (const struct dirent *entry; (entry = readdir(group));)
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0)
			return entry->d_name;
	return NULL;
}

/* Returns the length of the list, which is 0 for a group that has gone, or -errno. */
static ssize_t add_pids(DIR *group, const char *file, struct pids *pids)
{
	auto_free char *text = NULL;
	ssize_t length = file_load(dirfd(group), file, PID_LIST_MAX_BYTES, &text);
	if (length < 0)
		return length == -ENOENT || length == -ENODEV || length == -EOPNOTSUPP ? 0 : length;

	char *rest = text;
	for (const char *line; (line = strsep(&rest, "\n")) && *line;)
		if (pids_add(pids, (pid_t)strtol(line, NULL, 10)) < 0)
			return -ENOMEM;
	return length;
}

static int add_pids_of_tree(int parent_fd, const char *name, int depth, struct pids *pids)
{
	if (depth == MAX_DEPTH)
		return -ELOOP;

	auto_closedir DIR *group = folder_open(parent_fd, name);
	if (!group)
		return errno == ENOENT ? 0 : -errno;

	/* Before Linux 5.2, v2 leaves out a process whose main thread has ended. */
	ssize_t length =
		add_pids(group, "cgroup.procs", pids) ?: add_pids(group, "cgroup.threads", pids);
	int rc = length < 0 ? (int)length : 0;

	for (const char *child; rc == 0 && (child = next_child(group));)
		rc = add_pids_of_tree(dirfd(group), child, depth + 1, pids);
	return rc ?: -errno;
}

int cgroup_job_list_pids(const struct cgroup_job *job, struct pids *pids)
{
	return add_pids_of_tree(AT_FDCWD, GROUP_PATH(job->hierarchy, job), 0, pids);
}

int cgroup_job_populated(const struct cgroup_job *job)
{
	auto_pids struct pids pids = { 0 };
	int rc = cgroup_job_list_pids(job, &pids);

	return pids.count > 0 ? 1 : rc;
}

/* Where a search for jobs has got to. */
struct search {
	struct cgroup_jobs *jobs;
	struct cgroup_job group;
};

static int add_job(const struct search *search)
{
	struct cgroup_job *job = array_push(search->jobs->items, search->jobs->count);
	if (!job)
		return -ENOMEM;

	*job = search->group;
	return 0;
}

static int add_unknown(const struct search *search)
{
	int rc = cgroup_job_populated(&search->group);

	if (rc > 0) {
		search->jobs->layout = CGROUP_LAYOUT_UNKNOWN;
		(void)text_copy(search->jobs->unknown, CGROUP_PATH_SIZE, search->group.path);
	}
	return rc < 0 ? rc : 0;
}

static int search_below(int parent_fd, const char *name, const struct search *search);

static int search_group(int parent_fd, const char *name, struct search search)
{
	int rc = text_append(search.group.path, CGROUP_PATH_SIZE, "/%s", name);
	if (rc < 0)
		return rc;

	enum cgroup_location location = cgroup_path_parse(search.group.path, &search.group.name);
	if (location == CGROUP_IN_JOB)
		return add_job(&search);
	if (location == CGROUP_UNKNOWN)
		return add_unknown(&search);
	if (location == CGROUP_OUTSIDE && !cgroup_path_may_lead_to_jobs(search.group.path))
		return 0;
	if (location == CGROUP_ABOVE_JOBS && search.jobs->layout == CGROUP_LAYOUT_NONE)
		search.jobs->layout = CGROUP_LAYOUT_KNOWN;
	return search_below(parent_fd, name, &search);
}

static int search_below(int parent_fd, const char *name, const struct search *search)
{
	auto_closedir DIR *group = folder_open(parent_fd, name);
	if (!group)
		return errno == ENOENT ? 0 : -errno;

	int rc = 0;
	for (const char *child; rc == 0 && (child = next_child(group));)
		rc = search_group(dirfd(group), child, *search);
	return rc ?: -errno;
}

/* Returns 1 if it has jobs. */
static int search_hierarchy(const char *mount_point, struct cgroup_jobs *jobs)
{
	struct search search = { .jobs = jobs };

	int rc = text_copy(search.group.hierarchy, CGROUP_PATH_SIZE, mount_point);
	if (rc == 0)
		rc = search_below(AT_FDCWD, mount_point, &search);
	return rc < 0 ? rc : jobs->count > 0;
}

/* Where Slurm tracks jobs unless it is told otherwise. */
static const char *usual_hierarchy(void)
{
	struct statfs fs;
	bool is_v2 = statfs("/sys/fs/cgroup", &fs) == 0 && fs.f_type == CGROUP2_SUPER_MAGIC;

	return is_v2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/freezer";
}

int cgroup_jobs_list(struct cgroup_jobs *jobs)
{
	/* Starting libcgroup would be a fifth of an idle Epilog, so the usual place goes first. */
	*jobs = (struct cgroup_jobs){ .layout = CGROUP_LAYOUT_NONE };
	int rc = search_hierarchy(usual_hierarchy(), jobs);
	if (rc != 0 || jobs->layout != CGROUP_LAYOUT_NONE)
		return rc < 0 ? rc : 0;

	auto_cgroup_mounts struct cgroup_mounts mounts = { 0 };
	rc = cgroup_mounts_list(&mounts);
	for (size_t i = 0; rc == 0 && i < mounts.count; i++)
		rc = search_hierarchy(mounts.items[i].path, jobs);
	return rc < 0 ? rc : 0;
}

void cgroup_jobs_free(struct cgroup_jobs *jobs)
{
	free(take_pointer(jobs->items));
	jobs->count = 0;
}

const struct cgroup_job *cgroup_jobs_find(const struct cgroup_jobs *jobs, uint32_t id,
					  const char *sluid, const char *node)
{
	for (size_t i = 0; i < jobs->count; i++)
		if (cgroup_name_is(&jobs->items[i].name, id, sluid, node))
			return &jobs->items[i];
	return NULL;
}

static void thaw_tree(enum sweep_mode mode, int parent_fd, const char *name, int depth)
{
	auto_closedir DIR *group = depth < MAX_DEPTH ? folder_open(parent_fd, name) : NULL;

	if (!group)
		return;
	(void)destroy_thaw_cgroup(mode, dirfd(group));
	for (const char *child; (child = next_child(group));)
		thaw_tree(mode, dirfd(group), child, depth + 1);
}

void cgroup_job_thaw(enum sweep_mode mode, const struct cgroup_job *job)
{
	thaw_tree(mode, AT_FDCWD, GROUP_PATH(job->hierarchy, job), 0);
}

static void remove_tree(enum sweep_mode mode, int parent_fd, const char *name, int depth)
{
	auto_closedir DIR *group = depth < MAX_DEPTH ? folder_open(parent_fd, name) : NULL;

	if (!group)
		return;
	for (const char *child; (child = next_child(group));)
		remove_tree(mode, dirfd(group), child, depth + 1);
	(void)destroy_empty_dir(mode, parent_fd, name);
}

void cgroup_job_remove(enum sweep_mode mode, const struct cgroup_job *job)
{
	auto_cgroup_mounts struct cgroup_mounts mounts = { 0 };

	/* libcgroup does not list a v2 hierarchy that has no controllers. */
	remove_tree(mode, AT_FDCWD, GROUP_PATH(job->hierarchy, job), 0);
	(void)cgroup_mounts_list(&mounts);
	for (size_t i = 0; i < mounts.count; i++)
		remove_tree(mode, AT_FDCWD, GROUP_PATH(mounts.items[i].path, job), 0);
}

static bool is_frozen(const char *freezer, const char *group)
{
	char path[PATH_MAX];
	char state[32];

	return text_format(path, sizeof(path), "%s%s/freezer.state", freezer, group) == 0 &&
	       file_read(AT_FDCWD, path, state, sizeof(state)) > 0 && !text_after(state, "THAWED");
}

void cgroup_release_frozen(enum sweep_mode mode, const char *freezer, int proc_fd, pid_t pid)
{
	static const char label[] = "freezer:";
	auto_free char *text = NULL;
	char *group = cgroup_path_read(proc_fd, &text) == 0 ? strstr(text, label) : NULL;
	if (!group)
		return;

	group += strlen(label);
	group[strcspn(group, "\n")] = '\0';
	if (is_frozen(freezer, group))
		(void)destroy_thaw_process(mode, freezer, pid);
}
