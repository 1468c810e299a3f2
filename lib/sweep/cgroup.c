/*
 * The groups are read on descriptors, because libcgroup's walk cannot skip a subtree, and its list
 * of processes runs out of memory if a group is removed meanwhile.
 */
#include "sweep/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "slurm/cgroup_mounts.h"
#include "sys/array.h"
#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"

enum {
	MAX_DEPTH = 64,
	PID_LIST_MAX_BYTES = 32 << 20,
};

/* Returns 0 to go on. */
typedef int group_visitor(int parent_fd, const char *name, void *data);

/* VISIT each group directly in the group NAME, which may be gone. */
static int each_child(int parent_fd, const char *name, group_visitor *visit, void *data)
{
	auto_closedir DIR *dir = folder_open(parent_fd, name);
	if (!dir)
		return errno == ENOENT ? 0 : -errno;

	for (int rc = 0;;) {
		errno = 0;
		const struct dirent *entry = readdir(dir);
		if (!entry)
			return -errno;
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0)
			rc = visit(dirfd(dir), entry->d_name, data);
		if (rc != 0)
			return rc;
	}
}

struct descent {
	group_visitor *before; /* the groups below; either may be NULL */
	group_visitor *after;
	void *data;
	int depth;
};

static int descend(int parent_fd, const char *name, void *data)
{
	struct descent descent = *(struct descent *)data;
	if (++descent.depth > MAX_DEPTH)
		return -ELOOP;

	int rc = descent.before ? descent.before(parent_fd, name, descent.data) : 0;
	if (rc == 0)
		rc = each_child(parent_fd, name, descend, &descent);
	return rc == 0 && descent.after ? descent.after(parent_fd, name, descent.data) : rc;
}

static int each_group(const char *hierarchy, const char *path, struct descent descent)
{
	char full_path[PATH_MAX];
	int rc = text_format(full_path, sizeof(full_path), "%s%s", hierarchy, path);

	return rc < 0 ? rc : descend(AT_FDCWD, full_path, &descent);
}

struct pid_visit {
	int (*visit)(pid_t pid, void *data);
	void *data;
};

static ssize_t load_pids(int parent_fd, const char *group, const char *file, char **text)
{
	char path[PATH_MAX];
	ssize_t length = text_format(path, sizeof(path), "%s/%s", group, file);

	if (length == 0)
		length = file_load(parent_fd, path, PID_LIST_MAX_BYTES, text);
	return length == -ENOENT || length == -ENODEV || length == -EOPNOTSUPP ? 0 : length;
}

static int visit_pids(int parent_fd, const char *name, void *data)
{
	const struct pid_visit *pids = data;
	auto_free char *processes = NULL;
	auto_free char *threads = NULL;

	ssize_t length = load_pids(parent_fd, name, "cgroup.procs", &processes);
	char *text = processes;
	/* Before Linux 5.2, v2 leaves out a process whose main thread has ended. */
	if (length == 0) {
		length = load_pids(parent_fd, name, "cgroup.threads", &threads);
		text = threads;
	}
	if (length <= 0)
		return (int)length;

	int rc = 0;
	for (const char *line; rc == 0 && (line = strsep(&text, "\n")) && *line;)
		rc = pids->visit((pid_t)strtol(line, NULL, 10), pids->data);
	return rc;
}

int cgroup_job_each_pid(const struct cgroup_job *job, int (*visit)(pid_t pid, void *data),
			void *data)
{
	struct pid_visit pids = { visit, data };

	return each_group(job->hierarchy, job->path, (struct descent){ visit_pids, .data = &pids });
}

static int stop_at_first(pid_t pid, void *data)
{
	(void)pid;
	(void)data;
	return 1;
}

int cgroup_job_populated(const struct cgroup_job *job)
{
	return cgroup_job_each_pid(job, stop_at_first, NULL);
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

static int search_group(int parent_fd, const char *name, void *data)
{
	struct search search = *(struct search *)data;
	int rc = text_append(search.group.path, CGROUP_PATH_SIZE, "/%s", name);
	if (rc < 0)
		return rc;

	enum cgroup_place place = cgroup_path_parse(search.group.path, &search.group.name);
	if (place == CGROUP_IN_JOB)
		return add_job(&search);
	if (place == CGROUP_UNKNOWN)
		return add_unknown(&search);
	if (place == CGROUP_OUTSIDE && !cgroup_path_may_lead_to_jobs(search.group.path))
		return 0;
	if (place == CGROUP_ABOVE_JOBS && search.jobs->layout == CGROUP_LAYOUT_NONE)
		search.jobs->layout = CGROUP_LAYOUT_KNOWN;
	return each_child(parent_fd, name, search_group, &search);
}

/* Returns 1 if it has jobs. */
static int search_hierarchy(const char *mount_point, struct cgroup_jobs *jobs)
{
	struct search search = { .jobs = jobs };

	int rc = text_copy(search.group.hierarchy, CGROUP_PATH_SIZE, mount_point);
	if (rc == 0)
		rc = each_child(AT_FDCWD, mount_point, search_group, &search);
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

static int thaw_group(int parent_fd, const char *name, void *data)
{
	auto_close int fd = openat(parent_fd, name, O_PATH | O_DIRECTORY | O_CLOEXEC);

	(void)data;
	if (fd >= 0 && file_write(fd, "freezer.state", "THAWED") == -ENOENT)
		(void)file_write(fd, "cgroup.freeze", "0");
	return 0;
}

void cgroup_job_thaw(const struct cgroup_job *job)
{
	(void)each_group(job->hierarchy, job->path, (struct descent){ .before = thaw_group });
}

static int remove_group(int parent_fd, const char *name, void *data)
{
	(void)data;
	(void)unlinkat(parent_fd, name, AT_REMOVEDIR);
	return 0;
}

void cgroup_job_remove(const struct cgroup_job *job)
{
	const struct descent removal = { .after = remove_group };
	auto_cgroup_mounts struct cgroup_mounts mounts = { 0 };

	/* libcgroup does not list a v2 hierarchy that has no controllers. */
	(void)each_group(job->hierarchy, job->path, removal);
	(void)cgroup_mounts_list(&mounts);
	for (size_t i = 0; i < mounts.count; i++)
		(void)each_group(mounts.items[i].path, job->path, removal);
}

static bool is_frozen(const char *freezer, const char *group)
{
	char path[PATH_MAX];
	char state[32];

	return text_format(path, sizeof(path), "%s%s/freezer.state", freezer, group) == 0 &&
	       file_read(AT_FDCWD, path, state, sizeof(state)) > 0 && !text_after(state, "THAWED");
}

/* A frozen process cannot exit, so its pid cannot come to mean another. */
void cgroup_release_frozen(int proc_fd, pid_t pid)
{
	static const char label[] = "freezer:";
	auto_free char *text = NULL;
	char *group = cgroup_path_read(proc_fd, &text) == 0 ? strstr(text, label) : NULL;
	if (!group)
		return;

	auto_cgroup_mounts struct cgroup_mounts mounts = { 0 };
	char path[PATH_MAX];
	group += strlen(label);
	group[strcspn(group, "\n")] = '\0';
	if (cgroup_mounts_list(&mounts) == 0 && mounts.freezer[0] &&
	    is_frozen(mounts.freezer, group) &&
	    text_format(path, sizeof(path), "%s/cgroup.procs", mounts.freezer) == 0)
		(void)file_write(AT_FDCWD, path, TEXT("%d", pid));
}
