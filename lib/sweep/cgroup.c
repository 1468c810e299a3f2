#include "sweep/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <libcgroup.h>
#include <string.h>

#include "sys/array.h"
#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"

enum {
	MAX_SEARCH_DEPTH = 6,
	PID_LIST_MAX_BYTES = 32 << 20,
};

typedef int hierarchy_visitor(const struct cgroup_mount_point *hierarchy, void *data);
typedef int group_visitor(const char *full_path, void *data);

static int library_error(int code)
{
	return code == ECGOTHER && cgroup_get_last_errno() > 0 ? -cgroup_get_last_errno() : -EIO;
}

/* Call VISIT once for each mounted hierarchy, until it returns other than 0. */
static int each_hierarchy(hierarchy_visitor *visit, void *data)
{
	struct cgroup_mount_point hierarchy;
	char previous[sizeof(hierarchy.path)] = "";
	void *handle = NULL;
	int rc = 0;

	int code = cgroup_get_controller_begin(&handle, &hierarchy);
	if (code == ECGROUPNOTINITIALIZED && (code = cgroup_init()) == 0)
		code = cgroup_get_controller_begin(&handle, &hierarchy);
	for (; code == 0 && rc == 0; code = cgroup_get_controller_next(&handle, &hierarchy)) {
		if (strcmp(hierarchy.path, previous) != 0)
			rc = visit(&hierarchy, data);
		(void)text_copy(previous, sizeof(previous), hierarchy.path);
	}
	if (handle)
		(void)cgroup_get_controller_end(&handle);
	return rc != 0 || code == ECGEOF || code == ECGROUPNOTMOUNTED ? rc : library_error(code);
}

/* Call VISIT for the group PATH and each below it, until it returns other than 0. */
static int each_group(const char *controller, const char *path, enum cgroup_walk_type order,
		      group_visitor *visit, void *data)
{
	struct cgroup_file_info info;
	void *handle = NULL;
	int base_level;
	int rc = 0;

	int code = cgroup_walk_tree_begin(controller, path, 0, &handle, &info, &base_level);
	if (code == 0)
		code = cgroup_walk_tree_set_flags(&handle, (int)order);
	while (code == 0 && rc == 0) {
		if (info.type == CGROUP_FILE_TYPE_DIR)
			rc = visit(info.full_path, data);
		if (rc == 0)
			code = cgroup_walk_tree_next(0, &handle, &info, base_level);
	}
	if (handle)
		(void)cgroup_walk_tree_end(&handle);
	return code == 0 || code == ECGEOF ? rc : library_error(code);
}

struct pid_visit {
	int (*visit)(pid_t pid, void *data);
	void *data;
};

/* cgroup_get_procs() never returns if the group is removed while it reads. */
static ssize_t load_pids(const char *full_path, const char *file, char **text)
{
	char path[PATH_MAX];
	ssize_t length = text_format(path, sizeof(path), "%s/%s", full_path, file);

	if (length == 0)
		length = file_load(AT_FDCWD, path, PID_LIST_MAX_BYTES, text);
	return length == -ENOENT || length == -ENODEV || length == -EOPNOTSUPP ? 0 : length;
}

static int visit_pids(const char *full_path, void *data)
{
	const struct pid_visit *pids = data;
	auto_free char *processes = NULL;
	auto_free char *threads = NULL;

	/* Before Linux 5.2, v2 leaves out a process whose main thread has ended. */
	ssize_t length = load_pids(full_path, "cgroup.procs", &processes);
	char *text = processes;
	if (length == 0) {
		length = load_pids(full_path, "cgroup.threads", &threads);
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
	return each_group(job->controller, job->path, CGROUP_WALK_TYPE_PRE_DIR, visit_pids,
			  &(struct pid_visit){ visit, data });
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

static int add_job(struct cgroup_jobs *jobs, const struct cgroup_job *job)
{
	struct cgroup_job *item = array_push(jobs->items, jobs->count);
	if (!item)
		return -ENOMEM;

	*item = *job;
	return 0;
}

static int add_unknown(struct cgroup_jobs *jobs, const struct cgroup_job *group)
{
	int rc = cgroup_job_populated(group);

	if (rc > 0) {
		jobs->layout = CGROUP_LAYOUT_UNKNOWN;
		(void)text_copy(jobs->unknown, sizeof(jobs->unknown), group->path);
	}
	return rc < 0 ? rc : 0;
}

static int search(struct cgroup_jobs *jobs, int parent_fd, const char *name,
		  const struct cgroup_job *group, int depth);

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_SEARCH_DEPTH
static int classify(struct cgroup_jobs *jobs, int parent_fd, const char *name,
		    struct cgroup_job group, int depth)
{
	int rc = text_append(group.path, sizeof(group.path), "/%s", name);
	if (rc < 0)
		return rc;

	enum cgroup_place place = cgroup_path_parse(group.path, &group.name);
	if (place == CGROUP_IN_JOB)
		return add_job(jobs, &group);
	if (place == CGROUP_UNKNOWN)
		return add_unknown(jobs, &group);
	if (place == CGROUP_ABOVE_JOBS && jobs->layout == CGROUP_LAYOUT_NONE)
		jobs->layout = CGROUP_LAYOUT_KNOWN;
	if (place == CGROUP_OUTSIDE &&
	    (depth >= MAX_SEARCH_DEPTH || !cgroup_path_may_lead_to_jobs(group.path)))
		return 0;
	return search(jobs, parent_fd, name, &group, depth + 1);
}

/* The library's walk cannot skip a subtree, and a job's has hundreds of files. */
// NOLINTNEXTLINE(misc-no-recursion)
static int search(struct cgroup_jobs *jobs, int parent_fd, const char *name,
		  const struct cgroup_job *group, int depth)
{
	auto_closedir DIR *dir = folder_open(parent_fd, name);
	if (!dir)
		return errno == ENOENT ? 0 : -errno;

	for (int rc = 0; rc == 0;) {
		errno = 0;
		const struct dirent *entry = readdir(dir);
		if (!entry)
			break;
		if (entry->d_type == DT_DIR && entry->d_name[0] != '.')
			rc = classify(jobs, dirfd(dir), entry->d_name, *group, depth);
		if (rc < 0)
			return rc;
	}
	return -errno;
}

/* Returns 1 if this hierarchy has jobs. */
static int search_hierarchy(const struct cgroup_mount_point *hierarchy, void *data)
{
	struct cgroup_jobs *jobs = data;
	struct cgroup_job root = { 0 };

	(void)text_copy(root.controller, sizeof(root.controller), hierarchy->name);
	int rc = search(jobs, AT_FDCWD, hierarchy->path, &root, 0);
	return rc < 0 ? rc : jobs->count > 0;
}

static int search_freezer(const struct cgroup_mount_point *hierarchy, void *data)
{
	return strcmp(hierarchy->name, "freezer") == 0 ? search_hierarchy(hierarchy, data) : 0;
}

static int search_others(const struct cgroup_mount_point *hierarchy, void *data)
{
	return strcmp(hierarchy->name, "freezer") != 0 ? search_hierarchy(hierarchy, data) : 0;
}

/* On v1, proctrack/cgroup uses the freezer. Without it, task/cgroup may still have made groups. */
int cgroup_jobs_list(struct cgroup_jobs *jobs)
{
	*jobs = (struct cgroup_jobs){ .layout = CGROUP_LAYOUT_NONE };

	int rc = each_hierarchy(search_freezer, jobs);
	if (rc == 0)
		rc = each_hierarchy(search_others, jobs);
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

static int thaw_group(const char *full_path, void *data)
{
	auto_close int fd = open(full_path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	(void)data;
	if (fd >= 0 && file_write(fd, "freezer.state", "THAWED") == -ENOENT)
		(void)file_write(fd, "cgroup.freeze", "0");
	return 0;
}

void cgroup_job_thaw(const struct cgroup_job *job)
{
	(void)each_group(job->controller, job->path, CGROUP_WALK_TYPE_PRE_DIR, thaw_group, NULL);
}

static int remove_group(const char *full_path, void *data)
{
	(void)data;
	(void)rmdir(full_path);
	return 0;
}

static int remove_from_hierarchy(const struct cgroup_mount_point *hierarchy, void *path)
{
	(void)each_group(hierarchy->name, path, CGROUP_WALK_TYPE_POST_DIR, remove_group, NULL);
	return 0;
}

void cgroup_job_remove(const struct cgroup_job *job)
{
	(void)each_hierarchy(remove_from_hierarchy, (void *)job->path);
}

static bool is_frozen(int proc_fd, const char *mount_point)
{
	static const char label[] = "freezer:";
	auto_free char *text = NULL;
	char *group = cgroup_path_read(proc_fd, &text) == 0 ? strstr(text, label) : NULL;
	if (!group)
		return false;

	char path[PATH_MAX];
	char state[32];
	group += strlen(label);
	return text_format(path, sizeof(path), "%s%s/freezer.state", mount_point,
			   strsep(&group, "\n")) == 0 &&
	       file_read(AT_FDCWD, path, state, sizeof(state)) > 0 && !text_after(state, "THAWED");
}

struct process {
	int proc_fd;
	pid_t pid;
};

/* A frozen process cannot exit, so its pid cannot come to mean another. */
static int move_to_top(const struct cgroup_mount_point *hierarchy, void *data)
{
	const struct process *process = data;
	char path[PATH_MAX];
	char pid[16];

	if (strcmp(hierarchy->name, "freezer") == 0 &&
	    is_frozen(process->proc_fd, hierarchy->path) &&
	    text_format(path, sizeof(path), "%s/cgroup.procs", hierarchy->path) == 0 &&
	    text_format(pid, sizeof(pid), "%d", process->pid) == 0)
		(void)file_write(AT_FDCWD, path, pid);
	return 0;
}

void cgroup_release_frozen(int proc_fd, pid_t pid)
{
	(void)each_hierarchy(move_to_top, &(struct process){ proc_fd, pid });
}
