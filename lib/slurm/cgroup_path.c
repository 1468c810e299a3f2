#include "slurm/cgroup_path.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"
#include "sys/units.h"

enum {
	PROC_CGROUP_MAX_BYTES = 1 << 17,
};

/* A path, one component at a time. It ends at a newline too. */
struct cursor {
	const char *rest;
	char part[NAME_MAX + 1];
};

static bool advance(struct cursor *cursor)
{
	const char *start = cursor->rest + strspn(cursor->rest, "/");
	size_t length = strcspn(start, "/\n");

	(void)text_copy(cursor->part, (length < NAME_MAX ? length : NAME_MAX) + 1, start);
	cursor->rest = start + length;
	return length > 0;
}

static bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text);

	return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

static bool parse_id(const char *part, const char *prefix, int64_t min, uint32_t *id)
{
	const char *digits = text_after(part, prefix);
	int64_t number;

	if (!digits || digits[strspn(digits, "0123456789")] != '\0' ||
	    number_parse(digits, min, UINT32_MAX - 1, &number) < 0)
		return false;
	*id = (uint32_t)number;
	return true;
}

static bool is_sluid(const char *part)
{
	static const char base32[] = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";

	return part[0] == 's' && strlen(part) == CGROUP_SLUID_SIZE - 1 &&
	       part[1 + strspn(part + 1, base32)] == '\0';
}

static enum cgroup_location parse_job(const char *part, struct cgroup_name *name)
{
	if (is_sluid(part))
		(void)text_copy(name->sluid, sizeof(name->sluid), part);
	else if (!parse_id(part, "job_", 1, &name->job_id))
		return CGROUP_UNKNOWN;
	return CGROUP_IN_JOB;
}

/* Slurm keeps its own daemons in "system". */
static enum cgroup_location parse_below_root(struct cursor *cursor, struct cgroup_name *name)
{
	if (!advance(cursor))
		return CGROUP_ABOVE_JOBS;
	if (strcmp(cursor->part, "system") == 0 || strcmp(cursor->part, "slurmd") == 0)
		return CGROUP_OUTSIDE;
	if (parse_id(cursor->part, "uid_", 0, &name->uid) && !advance(cursor))
		return CGROUP_ABOVE_JOBS;
	return parse_job(cursor->part, name);
}

static bool is_v1_root(const char *part, struct cgroup_name *name)
{
	const char *node = strcmp(part, "slurm") == 0 ? "" : text_after(part, "slurm_");

	return node && text_copy(name->node, sizeof(name->node), node) == 0;
}

static bool is_v2_root(const char *part, struct cgroup_name *name)
{
	static const char suffix[] = "_slurmstepd.scope";

	if (strcmp(part, suffix + 1) == 0)
		return true;
	if (!ends_with(part, suffix) || strlen(part) - strlen(suffix) >= sizeof(name->node))
		return false;
	(void)text_copy(name->node, strlen(part) - strlen(suffix) + 1, part);
	return true;
}

static bool hints_at_slurm(const char *part)
{
	return strstr(part, "slurm") && !ends_with(part, ".service") && !ends_with(part, ".slice");
}

/* Off the known layouts, a job's name, or a group within one of Slurm's, is cause for doubt. */
static enum cgroup_location parse_elsewhere(struct cursor *cursor)
{
	struct cgroup_name ignored;

	for (;;) {
		bool hint = hints_at_slurm(cursor->part);

		if (parse_job(cursor->part, &ignored) == CGROUP_IN_JOB)
			return CGROUP_UNKNOWN;
		if (!advance(cursor))
			return CGROUP_OUTSIDE;
		if (hint)
			return CGROUP_UNKNOWN;
	}
}

enum cgroup_location cgroup_path_parse(const char *path, struct cgroup_name *name)
{
	struct cursor cursor = { .rest = path };

	*name = (struct cgroup_name){ .uid = CGROUP_NO_UID };
	/* In user.slice users name groups as they like, and could pose as a job. */
	if (!advance(&cursor) || strcmp(cursor.part, "user.slice") == 0)
		return CGROUP_OUTSIDE;
	if (is_v1_root(cursor.part, name))
		return parse_below_root(&cursor, name);

	struct cursor top = cursor;
	for (bool is_top = true; !is_v2_root(cursor.part, name); is_top = false)
		if (!(is_top || ends_with(cursor.part, ".slice")) || !advance(&cursor))
			return parse_elsewhere(&top);
	return parse_below_root(&cursor, name);
}

bool cgroup_path_may_lead_to_jobs(const char *path)
{
	const char *last = strrchr(path, '/');

	return strcmp(path, "/user.slice") != 0 &&
	       (last == path || ends_with(path, ".slice") || (last && hints_at_slurm(last)));
}

/* Each line is HIERARCHY:CONTROLLERS:PATH. */
enum cgroup_location cgroup_path_parse_proc(const char *text, struct cgroup_name *name)
{
	enum cgroup_location most_telling = CGROUP_OUTSIDE;

	for (; *text && most_telling != CGROUP_IN_JOB; text += strspn(text, "\n")) {
		const char *path = text + strcspn(text, "/\n");
		enum cgroup_location location = cgroup_path_parse(path, name);

		if (location > most_telling)
			most_telling = location;
		text = path + strcspn(path, "\n");
	}
	return most_telling;
}

int cgroup_path_read(int proc_fd, char **text)
{
	ssize_t length = file_load(proc_fd, "cgroup", PROC_CGROUP_MAX_BYTES, text);

	if (length < 0)
		return length == -ENOENT ? -ESRCH : (int)length;
	return 0;
}

int cgroup_path_of_process(int proc_fd, struct cgroup_name *name)
{
	auto_free char *text = NULL;
	int rc = cgroup_path_read(proc_fd, &text);

	return rc < 0 ? rc : (int)cgroup_path_parse_proc(text, name);
}

void cgroup_path_longest(const char *text, char *path, size_t size)
{
	size_t longest = 0;

	path[0] = '\0';
	for (size_t length; (text = strchr(text, '/')); text += length) {
		length = strcspn(text, "\n");
		if (length <= longest)
			continue;
		longest = length;
		(void)text_format(path, size, "%.*s", (int)length, text);
	}
}

bool cgroup_name_is(const struct cgroup_name *name, uint32_t id, const char *sluid,
		    const char *node)
{
	if (node && name->node[0] && strcmp(name->node, node) != 0)
		return false;
	return name->job_id != 0 ? name->job_id == id : sluid && strcmp(name->sluid, sluid) == 0;
}
