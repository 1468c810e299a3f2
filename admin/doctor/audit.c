#include "admin/doctor/audit.h"

#include <fcntl.h>
#include <string.h>

#include "sys/file.h"
#include "sys/scope.h"

enum {
	MAX_FILE_BYTES = 16 << 20 /* enough for the mount table of a node with many containers */
};

/* Paths and values come from files that may hold any byte, so those are replaced by '?'. */
static json_t *printable(const char *text)
{
	char copy[PATH_MAX];

	(void)text_copy(copy, sizeof(copy), text);
	for (char *next = copy; *next; next++)
		if (*next < ' ' || *next > '~')
			*next = '?';
	return json_string(copy);
}

/* Without a slurm.conf of its own, a node has copies of the controller's files in these places. */
static bool is_configless_copy(const char *path)
{
	return text_after(path, "/run/slurm/conf/") || strstr(path, "/conf-cache/");
}

/* slurmd overwrites its copies, so the administrator must edit the original. */
static json_t *file_to_edit(const char *path)
{
	if (!path)
		return json_null();
	if (is_configless_copy(path))
		return printable(
			TEXT("the controller's %s, then run scontrol reconfigure", basename(path)));
	return printable(path);
}

void audit_add(struct audit *audit, const struct finding *finding)
{
	json_t *entry =
		json_pack("{ss so so so sb}", "finding", finding->name, "problem",
			  printable(finding->problem), "where", file_to_edit(finding->where),
			  "mend", printable(finding->fix), "note", finding->is_note);

	audit->out_of_memory |= json_array_append_new(audit->findings, entry) < 0;
}

void audit_add_missing_item(struct audit *audit, const char *name, const char *problem,
			    const char *key, const char *item)
{
	struct finding finding = { .name = name, .where = audit->slurm_file };
	const char *present = slurmconf_get(&audit->slurm, key);

	finding_problem(&finding, "%s", problem);
	if (present && *present)
		finding_fix(&finding, "%s=%s,%s", key, present, item);
	else
		finding_fix(&finding, "%s=%s", key, item);
	audit_add(audit, &finding);
}

const char *audit_text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

bool audit_has_private_tmp(const struct audit *audit)
{
	const struct config *config = audit->config;

	for (size_t i = 0; config->private.enabled && i < config->private.directories.count; i++)
		if (strcmp(config->private.directories.items[i], "/tmp") == 0)
			return true;
	return false;
}

const char *audit_config_file(const struct audit *audit)
{
	const struct config_list *files = &audit->config->files;

	return files->count > 0 ? files->items[files->count - 1] : CONFIG_DEFAULT_FILE;
}

char *audit_read_files(const char *pattern)
{
	auto_glob glob_t found = {};
	char *all = NULL;
	size_t size = 0;

	FILE *stream = open_memstream(&all, &size);
	if (!stream)
		return NULL;

	(void)glob(pattern, GLOB_BRACE | GLOB_NOCHECK, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		auto_free char *text = NULL;

		if (file_load(AT_FDCWD, found.gl_pathv[i], MAX_FILE_BYTES, &text) >= 0)
			(void)fprintf(stream, "%s\n", text);
	}
	(void)fclose(stream);
	return all;
}

char *audit_next_line(char **rest)
{
	while (*rest) {
		char *line = text_trim(strsep(rest, "\n"));
		if (*line)
			return line;
	}
	return NULL;
}

bool audit_files_mention(const char *pattern, const char *words)
{
	auto_free char *text = audit_read_files(pattern);

	for (char *rest = text, *line; (line = audit_next_line(&rest));) {
		line[strcspn(line, "#")] = '\0';
		if (strcasestr(line, words))
			return true;
	}
	return false;
}
