#include "slurm/conf.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

#include "sys/array.h"
#include "sys/file.h"
#include "sys/scope.h"
#include "sys/text.h"

#define SPACES " \t\r\n\v\f"

enum {
	MAX_FILE_BYTES = 16 << 20,
	MAX_INCLUDE_DEPTH = 16,
};

struct source {
	const char *folder; /* of slurm.conf itself, whichever file includes */
	unsigned depth;
};

static int read_file(struct slurmconf *conf, const char *path, struct source source);

const char *slurmconf_locate(void)
{
	static const char *const usual[] = {
		SYSCONFDIR "/slurm/slurm.conf", "/etc/slurm/slurm.conf",
		"/etc/slurm-llnl/slurm.conf",	"/usr/local/etc/slurm.conf",
		"/run/slurm/conf/slurm.conf",
	};
	const char *given = getenv("SLURM_CONF");

	if (given && *given)
		return given;
	for (size_t i = 0; i < ARRAY_SIZE(usual); i++)
		if (access(usual[i], F_OK) == 0)
			return usual[i];
	return NULL;
}

static bool ends_line(const char *text)
{
	text += strspn(text, " \t\r");
	return *text == '\n' || *text == '#' || *text == '\0';
}

/* Rewrite the line at *REST without its comment, continuations and escapes, and move past it. */
static char *take_line(char **rest)
{
	char *line = *rest;
	char *out = line;
	char *in = line;

	while (*in && *in != '\n') {
		if (*in == '#') {
			in = strchrnul(in, '\n');
		} else if (*in == '\\' && in[1] != '#' && ends_line(in + 1)) {
			in = strchrnul(in, '\n');
			in += *in == '\n';
		} else {
			in += *in == '\\';
			*out++ = *in++;
		}
	}
	*rest = in + (*in == '\n');
	*out = '\0';
	return line;
}

/* Cut the word or "quoted text" off the front of *REST. */
static char *take_value(char **rest)
{
	char *value = *rest + strspn(*rest, SPACES);
	char *end = *value == '"' ? strchr(value + 1, '"') : NULL;

	if (end)
		value++;
	else
		end = value + strcspn(value, SPACES);
	*rest = end + (*end != '\0');
	*end = '\0';
	return value;
}

/* Cut "KEY =" off the front of *REST. Gives NULL if that is not what comes next. */
static char *take_key(char **rest)
{
	char *key = *rest + strspn(*rest, SPACES);
	char *end = key + strcspn(key, SPACES "=");
	char *equals = end + strspn(end, SPACES);

	if (end == key || *equals != '=')
		return NULL;
	*rest = equals + 1;
	*end = '\0';
	return key;
}

static bool takes_attributes(const char *key)
{
	static const char *const keys[] = { "NodeName", "PartitionName", "NodeSet", "DownNodes",
					    "FrontendName" };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (strcasecmp(key, keys[i]) == 0)
			return true;
	return false;
}

static int read_pairs(struct slurmconf *conf, char *line)
{
	size_t first = conf->count;
	bool attribute = false;

	for (const char *key; (key = take_key(&line));) {
		struct slurmconf_entry *entry = array_push(conf->entries, conf->count);
		if (!entry)
			return -ENOMEM;
		*entry = (struct slurmconf_entry){ key, take_value(&line), attribute,
						   .starts_line = conf->count == first + 1 };
		attribute = attribute || takes_attributes(key);
	}
	return 0;
}

/* Put VALUE in place of the first MARK in TEXT. */
static int substitute(char *text, size_t size, const char *mark, const char *value)
{
	char tail[PATH_MAX];
	char *at = strstr(text, mark);
	if (!at)
		return 0;

	int rc = text_copy(tail, sizeof(tail), at + strlen(mark));
	*at = '\0';
	return rc < 0 ? rc : text_append(text, size, "%s%s", value, tail);
}

static int read_include(struct slurmconf *conf, const char *name, struct source source)
{
	char cluster[NAME_MAX + 1];
	char path[PATH_MAX];

	(void)text_copy(cluster, sizeof(cluster), slurmconf_get(conf, "ClusterName") ?: "");
	for (char *letter = cluster; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);

	int rc = text_format(path, sizeof(path), "%s/%s", *name == '/' ? "" : source.folder, name);
	if (rc == 0)
		rc = substitute(path, sizeof(path), "%c", cluster);
	source.depth++;
	return rc < 0 ? rc : read_file(conf, path, source);
}

/* CONF takes TEXT over. */
static int read_text(struct slurmconf *conf, char *text, struct source source)
{
	char **kept = array_push(conf->texts, conf->text_count);
	if (!kept) {
		free(text);
		return -ENOMEM;
	}
	*kept = text;

	int rc = 0;
	while (*text && rc == 0) {
		char *line = take_line(&text);
		line += strspn(line, SPACES);

		char *name = strncasecmp(line, "include", 7) == 0 ? line + 7 : NULL;
		if (!name || !isspace((unsigned char)*name))
			rc = read_pairs(conf, line);
		else if (source.folder && !strchr(name, '*')) /* Slurm passes over a glob too */
			rc = read_include(conf, take_value(&name), source);
	}
	return rc;
}

static int read_file(struct slurmconf *conf, const char *path, struct source source)
{
	if (source.depth > MAX_INCLUDE_DEPTH)
		return -ELOOP;

	char *text = NULL;
	ssize_t length = file_load(AT_FDCWD, path, MAX_FILE_BYTES, &text);
	return length < 0 ? (int)length : read_text(conf, text, source);
}

int slurmconf_load(struct slurmconf *conf, const char *path)
{
	char folder[PATH_MAX];
	int rc = path && *path ? text_copy(folder, sizeof(folder), path) : -ENOENT;

	return rc < 0 ? rc : read_file(conf, path, (struct source){ .folder = dirname(folder) });
}

int slurmconf_parse(struct slurmconf *conf, const char *text)
{
	char *copy = strdup(text);

	return copy ? read_text(conf, copy, (struct source){ 0 }) : -ENOMEM;
}

void slurmconf_free(struct slurmconf *conf)
{
	for (size_t i = 0; i < conf->text_count; i++)
		free(conf->texts[i]);
	free(conf->texts);
	free(conf->entries);
	*conf = (struct slurmconf){ 0 };
}

const char *slurmconf_get(const struct slurmconf *conf, const char *key)
{
	for (size_t i = conf->count; i-- > 0;)
		if (!conf->entries[i].attribute && strcasecmp(conf->entries[i].key, key) == 0)
			return conf->entries[i].value;
	return NULL;
}

bool slurmconf_has_flag(const struct slurmconf *conf, const char *key, const char *flag)
{
	for (const char *item = slurmconf_get(conf, key) ?: ""; *item; item += *item == ',') {
		size_t length = strcspn(item, ",");
		if (length == strlen(flag) && strncasecmp(item, flag, length) == 0)
			return true;
		item += length;
	}
	return false;
}

bool slurmconf_has_exit_code(const struct slurmconf *conf, const char *key, long code)
{
	const char *list = slurmconf_get(conf, key);

	while (list && (list = strpbrk(list, "0123456789"))) {
		char *end;
		long first = strtol(list, &end, 10);
		long last = *end == '-' ? strtol(end + 1, &end, 10) : first;

		if (first <= code && code <= last)
			return true;
		list = end;
	}
	return false;
}

bool slurmconf_prolog_at_alloc(const struct slurmconf *conf)
{
	static const char *const flags[] = { "Alloc", "Contain",  "NoHold",
					     "X11",   "RunInJob", "ForceRequeueOnFail" };

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		if (slurmconf_has_flag(conf, "PrologFlags", flags[i]))
			return true;
	return false;
}

int slurmconf_spool_dir(const struct slurmconf *conf, const char *node, char *path, size_t size)
{
	char host[HOST_NAME_MAX + 1] = "";

	(void)gethostname(host, sizeof(host) - 1);
	host[strcspn(host, ".")] = '\0';

	int rc =
		text_copy(path, size, slurmconf_get(conf, "SlurmdSpoolDir") ?: "/var/spool/slurmd");
	if (rc == 0)
		rc = substitute(path, size, "%h", host);
	return rc < 0 ? rc : substitute(path, size, "%n", node);
}

const char *slurmconf_user(const struct slurmconf *conf)
{
	return slurmconf_get(conf, "SlurmUser") ?: "root";
}
