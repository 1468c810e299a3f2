#include "config/validate.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "slurm/hostlist.h"
#include "sys/text.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* The operating system. Nothing at or below these may be swept or used for scratch. */
static const char *const system_trees[] = {
	"/bin",	   "/boot", "/dev",  "/etc",  "/lib", "/lib32", "/lib64",
	"/libx32", "/proc", "/root", "/sbin", "/sys", "/usr",	NULL,
};

/* The state of services. A job's scratch folder may be below these, but a sweep may not. */
static const char *const service_trees[] = {
	"/run",	     "/var/backups", "/var/cache", "/var/lib", "/var/log",
	"/var/mail", "/var/run",     "/var/spool", "/var/www", NULL,
};

/* Container runtimes keep users' files in such trees. These may be swept with system_folder. */
static const char *const runtime_trees[] = {
	"/run/*", "/var/cache/*", "/var/lib/*", "/var/run/*", NULL,
};

static const char *const own_trees[] = { "/run/tidynode", "/var/*/tidynode", NULL };

/* Temporary folders, which are allowed although they lie in the trees above. */
static const char *const temporary_trees[] = {
	"/dev/hugepages*", "/dev/mqueue",	 "/dev/shm", "/run/shm",
	"/usr/tmp",	   "/var/lib/hugetlbfs", NULL,
};

/* These may not be swept themselves, but a folder below them may. */
static const char *const system_folders[] = {
	"/", "/media", "/mnt", "/opt", "/srv", "/var", NULL,
};

static const char *const home_trees[] = {
	"/home*", "/users", "/*/home", "/*/homes", "/*/home[0-9]*", "/*/*/home", NULL,
};

static bool made_of(const char *text, const char *characters)
{
	return text[strspn(text, characters)] == '\0';
}

const char *config_validate_name(char *text)
{
	if (!*text)
		return "it is empty";
	return *text == ' ' || text[strlen(text) - 1] == ' ' ? "it starts or ends with a space"
							     : NULL;
}

const char *config_validate_word(char *text)
{
	return strpbrk(text, " ,/") ? "expected a single name" : config_validate_name(text);
}

/* Leading zeros are dropped: 01000 is the id 1000, and is not octal. */
static const char *validate_id(char *text)
{
	size_t zeros = strspn(text, "0");

	zeros -= text[zeros] == '\0';
	memmove(text, text + zeros, strlen(text + zeros) + 1);
	return strtoull(text, NULL, 10) >= UINT32_MAX ? "the id is too large" : NULL;
}

/* A directory service's groups may have spaces in their names. */
const char *config_validate_group(char *text)
{
	if (*text && made_of(text, DIGITS))
		return validate_id(text);
	if (*text && made_of(text, DIGITS "-+. "))
		return "expected a name or one id; ranges are not read";
	if (strpbrk(text, ",:/*?[") || strspn(text, "@%$") > 0)
		return "expected one plain name or id; a list is written {a, b}";
	return config_validate_name(text);
}

const char *config_validate_user(char *text)
{
	return strchr(text, ' ') ? "expected one name or id; a list is written {a, b}"
				 : config_validate_group(text);
}

const char *config_validate_variable(char *text)
{
	if (!*text || strchr(DIGITS, *text) || !made_of(text, LETTERS DIGITS "_"))
		return "not the name of an environment variable";
	return NULL;
}

/* The length of the item of a host list at TEXT, or 0 if it does not have the form of one. */
static size_t host_item_length(const char *text)
{
	const char *end = text;

	if (*text == '/') {
		end = strchr(text + 1, '/');
		return end ? (size_t)(end + 1 - text) : 0;
	}
	for (;;) {
		end += strspn(end, LETTERS DIGITS "_-.*?");
		if (*end != '[')
			return (size_t)(end - text);

		size_t length = strspn(end + 1, DIGITS "-,");
		if (length == 0 || end[1 + length] != ']')
			return 0;
		end += length + 2;
	}
}

bool config_has_host_list_form(const char *text)
{
	for (const char *item = text + strspn(text, ","); *item; item += strspn(item, ",")) {
		item += *item == '!';
		size_t length = host_item_length(item);
		if (length == 0 || (item[length] && item[length] != ','))
			return false;
		item += length;
	}
	return *text != '\0';
}

const char *config_validate_host_list(char *text)
{
	if (!config_has_host_list_form(text))
		return "not a host list such as 'gpu[01-16],fat1', 'gpu*,!gpu07' or '/^r[0-9]+n/'";
	if (strchr(text, '/') && hostlist_holds(text, "") < 0)
		return "a regular expression or a range cannot be read";
	return NULL;
}

/* It becomes part of a variable's name. */
const char *config_validate_scratch_title(char *text)
{
	if (!*text || !made_of(text, LETTERS DIGITS "_-") ||
	    strlen(text) > CONFIG_MAX_SCRATCH_TITLE)
		return "expected a name of up to 31 letters, digits, _ and -; the folder goes in path = ...";
	return NULL;
}

static const char *validate_glob(char *text)
{
	if (strchr(text, ','))
		return "expected one pattern; a list is written {'a', 'b'}";
	return config_validate_name(text);
}

const char *config_validate_cgroup_glob(char *text)
{
	if ((*text != '/' && *text != '*') || text_after(text, "/sys/fs/cgroup"))
		return "expected a path as /proc/PID/cgroup shows it, such as '/system.slice/x*'";
	for (size_t length = strlen(text); length > 1 && text[length - 1] == '/';)
		text[--length] = '\0';
	return validate_glob(text);
}

const char *config_validate_name_glob(char *text)
{
	if (strchr(text, '/'))
		return "the pattern is matched against names, so it cannot hold a slash";
	return validate_glob(text);
}

const char *config_validate_program(const struct config_list *run)
{
	const char *program = run->items[0];

	if (*program != '/')
		return "run must start with the program's full path";
	if (strstr(program, " -") || strstr(program, " /"))
		return "there is no shell, so run is a list: {'/bin/program', '--option'}";
	return NULL;
}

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

bool config_is_service_folder(const char *path)
{
	return in_tree(path, runtime_trees) && !in_tree(path, own_trees);
}

bool config_path_within(const char *path, const char *folder)
{
	size_t length = strlen(folder);

	return strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
}

/* Drop doubled and trailing slashes and "." parts. Returns false at a "..". */
static bool normalise_path(char *path)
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

const char *config_validate_path(char *path)
{
	if (*path != '/')
		return "not an absolute path";
	if (!normalise_path(path))
		return "a path cannot go through ..";
	if (path[strlen(path) - 1] == ' ')
		return "the path ends in a space";
	return NULL;
}

static const char *validate_literal_path(char *path)
{
	if (strchr(path, '$'))
		return "variables are not expanded";
	if (strpbrk(path, "*?["))
		return "a pattern is not allowed here; name the folder itself";
	return config_validate_path(path);
}

const char *config_validate_fixed_path(char *path)
{
	const char *error = validate_literal_path(path);

	return error ?: strchr(path, '%') ? "%u and the like work only in the scratch path" : NULL;
}

const char *config_validate_swept_path(char *path)
{
	return config_validate_fixed_path(path) ?: config_sweep_refusal(path);
}

/* Whether a service's folder may be swept depends on a key of the section. */
const char *config_validate_sweep_title(char *path)
{
	const char *error = config_validate_fixed_path(path);

	return error || config_is_service_folder(path) ? error : config_sweep_refusal(path);
}

/* Root replaces this file, so a typing error must not be able to name a system file. */
const char *config_validate_metrics_path(char *path)
{
	const char *error = validate_literal_path(path);
	if (!error && fnmatch("*.prom", path, 0) != 0)
		return "the name must end in .prom, or the node exporter does not read it";
	return error;
}

bool config_pattern_has(const char *pattern, char letter)
{
	for (const char *sign = strchr(pattern, '%'); sign && sign[1]; sign = strchr(sign + 2, '%'))
		if (sign[1] == letter)
			return true;
	return false;
}

static const char *validate_placeholders(const char *path)
{
	for (const char *sign = strchr(path, '%'); sign; sign = strchr(sign + 2, '%')) {
		if (!sign[1] || !strchr("uUjn%", sign[1]))
			return "only %u, %U, %j, %n and %% are known";
		/* Job 23 of user1 and job 3 of user12 would share a folder. */
		if (sign[1] != '%' && sign[2] == '%' && sign[3] && sign[3] != '%')
			return "two placeholders touch, so two jobs could get the same path";
	}
	return NULL;
}

const char *config_validate_path_pattern(char *path)
{
	const char *error = validate_literal_path(path);
	if (error)
		return error;
	error = validate_placeholders(path);
	if (error)
		return error;
	if (strcspn(path + 1, "%") < strcspn(path + 1, "/"))
		return "the first folder of the path must be a fixed one";
	if (in_tree(path, system_trees) && !in_tree(path, temporary_trees))
		return "inside a system folder";
	return NULL;
}

const char *config_validate_scratch_path(char *path)
{
	const char *error = config_validate_path_pattern(path);

	if (!error && !config_pattern_has(path, 'j'))
		return "the path lacks %j, so jobs would share the folder and lose it";
	return error;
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

/* Print what %LETTER stands for. Returns what snprintf() does, or -EINVAL. */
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
