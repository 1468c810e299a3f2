#include "config/paths.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "config/config.h"

/* These hold the system, at any depth. */
static const char *const system_trees[] = {
	"/bin",	   "/boot", "/dev",  "/etc",  "/lib", "/lib32", "/lib64",
	"/libx32", "/proc", "/root", "/sbin", "/sys", "/usr",	NULL,
};

/* These hold the state of services. A job's own folder can be there, but a sweep cannot. */
static const char *const service_trees[] = {
	"/run",	     "/var/backups", "/var/cache", "/var/lib", "/var/log",
	"/var/mail", "/var/run",     "/var/spool", "/var/www", NULL,
};

static const char *const temporary_trees[] = {
	"/dev/hugepages*", "/dev/mqueue",	 "/dev/shm", "/run/shm",
	"/usr/tmp",	   "/var/lib/hugetlbfs", NULL,
};

/* These may hold a scratch folder, but hold much else. */
static const char *const system_folders[] = {
	"/", "/media", "/mnt", "/opt", "/srv", "/var", NULL,
};

static const char *const home_trees[] = {
	"/home*", "/users", "/*/home", "/*/homes", "/*/home[0-9]*", "/*/*/home", NULL,
};

static bool matches(const char *path, const char *const *patterns, int flags)
{
	for (; *patterns; patterns++)
		if (fnmatch(*patterns, path, FNM_PATHNAME | flags) == 0)
			return true;
	return false;
}

static bool in_tree(const char *path, const char *const *trees)
{
	return matches(path, trees, FNM_LEADING_DIR);
}

const char *config_sweep_refusal(const char *path)
{
	if (in_tree(path, temporary_trees))
		return NULL;
	if (in_tree(path, system_trees) || in_tree(path, service_trees) ||
	    matches(path, system_folders, 0))
		return "a system folder";
	return in_tree(path, home_trees) ? "a home folder" : NULL;
}

bool config_path_within(const char *path, const char *folder)
{
	size_t length = strlen(folder);

	return strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
}

/* Drop doubled and trailing slashes and "." parts. Returns false at a "..". */
static bool tidy(char *path)
{
	char *end = path;

	for (const char *part = path + strspn(path, "/"); *part; part += strspn(part, "/")) {
		size_t length = strcspn(part, "/");

		if (length == 2 && part[0] == '.' && part[1] == '.')
			return false;
		if (length != 1 || part[0] != '.') {
			*end++ = '/';
			memmove(end, part, length);
			end += length;
		}
		part += length;
	}
	*(end == path ? end + 1 : end) = '\0';
	return true;
}

const char *config_vet_path(char *path)
{
	if (*path != '/')
		return "not an absolute path";
	if (!tidy(path))
		return "a path cannot go through ..";
	if (path[strlen(path) - 1] == ' ')
		return "the path ends in a space";
	return NULL;
}

static const char *vet_literal_path(char *path)
{
	if (strchr(path, '$'))
		return "variables are not expanded";
	if (strpbrk(path, "*?["))
		return "a pattern is not allowed here; name the folder itself";
	return config_vet_path(path);
}

const char *config_vet_swept_path(char *path)
{
	const char *objection = vet_literal_path(path);
	if (objection)
		return objection;
	if (strchr(path, '%'))
		return "%u and the like work only in the scratch path";
	return config_sweep_refusal(path);
}

/* The file is replaced as root, so a slip must not be able to name one of the system's. */
const char *config_vet_metrics_path(char *path)
{
	const char *objection = vet_literal_path(path);
	if (!objection && fnmatch("*.prom", path, 0) != 0)
		return "the name must end in .prom, or the node exporter does not read it";
	return objection;
}

static const char *vet_placeholders(const char *path)
{
	bool has_job = false;

	for (const char *mark = strchr(path, '%'); mark; mark = strchr(mark + 2, '%')) {
		if (!mark[1] || !strchr("uUjn%", mark[1]))
			return "only %u, %U, %j, %n and %% are known";
		/* Job 23 of user1 and job 3 of user12 would share a folder. */
		if (mark[1] != '%' && mark[2] == '%' && mark[3] && mark[3] != '%')
			return "two placeholders touch, so two jobs could get the same path";
		has_job |= mark[1] == 'j';
	}
	return has_job ? NULL : "the path lacks %j, so jobs would share the folder and lose it";
}

const char *config_vet_scratch_path(char *path)
{
	const char *objection = vet_literal_path(path);
	if (objection)
		return objection;
	objection = vet_placeholders(path);
	if (objection)
		return objection;
	if (strcspn(path + 1, "%") < strcspn(path + 1, "/"))
		return "the first folder of the path must be a fixed one";
	if (in_tree(path, system_trees) && !in_tree(path, temporary_trees))
		return "inside a system folder";
	return NULL;
}

static bool is_safe_name(const char *name)
{
	if (!name || !*name || *name == '.')
		return false;
	for (; *name; name++)
		if (*name == '/' || (unsigned char)*name < ' ' || *name == '\x7f')
			return false;
	return true;
}

/* Like snprintf() for what %LETTER stands for, or -EINVAL. */
static int expand(char letter, const struct config_job *job, char *out, size_t size)
{
	const char *name = letter == 'n' ? job->node : job->user;

	if (letter == '%')
		return snprintf(out, size, "%%");
	if (letter == 'j')
		return snprintf(out, size, "%u", job->id);
	if (letter == 'U' || (letter == 'u' && !job->user))
		return snprintf(out, size, "%u", job->uid);
	if ((letter == 'u' || letter == 'n') && is_safe_name(name))
		return snprintf(out, size, "%s", name);
	return -EINVAL;
}

int config_scratch_path(const char *pattern, const struct config_job *job, char *path, size_t size)
{
	for (size_t used = 0; used < size; pattern++) {
		if (*pattern != '%') {
			path[used++] = *pattern;
			if (!*pattern)
				return 0;
			continue;
		}
		int length = expand(*++pattern, job, path + used, size - used);
		if (length < 0)
			return -EINVAL;
		used += (size_t)length;
	}
	return -ENAMETOOLONG;
}
