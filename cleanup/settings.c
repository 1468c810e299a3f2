#include "cleanup/settings.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>

#include "slurm/plugstack.h"
#include "state/state.h"
#include "sys/child.h"
#include "sys/scope.h"
#include "sys/text.h"
#include "sys/thread.h"

#define LAST_VALID "last-valid.conf"
/* The copy starts with such a line for each file that was not empty. */
#define SOURCE_LINE "# From %s\n"
/* The copy is as large as all the configuration files together. */
#define LAST_VALID_MAX_BYTES ((size_t)CONFIG_MAX_FILES * CONFIG_MAX_FILE_BYTES)

struct reading {
	struct node node;
	struct slurmconf conf;
	int result;
};

static char *load_last_valid(void)
{
	auto_close int dir_fd = state_open(STATE_LASTING, STATE_EXISTING);
	char *text = NULL;

	if (dir_fd >= 0)
		(void)file_load(dir_fd, LAST_VALID, LAST_VALID_MAX_BYTES, &text);
	return text;
}

static int fall_back(struct config **config)
{
	auto_free char *text = load_last_valid();
	struct config_error ignored;

	if (text && config_from_text(LAST_VALID, text, config, &ignored) == 0)
		return 0;
	return config_from_text("defaults", "", config, &ignored);
}

static bool list_has(const struct config_list *list, const char *item)
{
	return text_index((const char *const *)list->items, list->count, item) >= 0;
}

static bool list_lost_item(const struct config_list *before, const struct config_list *now)
{
	for (size_t i = 0; i < before->count; i++)
		if (!list_has(now, before->items[i]))
			return true;
	return false;
}

static bool sweep_spares_less(const struct config *before, const struct config_sweep *now)
{
	for (const struct config_sweep *old = before->sweeps;
	     now->enabled && old < before->sweeps + before->sweep_count; old++)
		if (strcmp(old->head.title, now->head.title) == 0)
			return !old->enabled || old->max_age_ms > now->max_age_ms ||
			       (!old->directories && now->directories) ||
			       list_lost_item(&old->keep, &now->keep);
	return false;
}

/* The name of a setting by which BEFORE spares something that NOW does not, or NULL. */
static const char *find_lost_exemption(const struct config *before, const struct config *now)
{
	const struct {
		const char *name;
		bool lost;
	} settings[] = {
		{ "exempt_users", list_lost_item(&before->exempt_users, &now->exempt_users) },
		{ "exempt_groups", list_lost_item(&before->exempt_groups, &now->exempt_groups) },
		{ "protect_cgroups",
		  list_lost_item(&before->protect_cgroups, &now->protect_cgroups) },
		{ "min_uid", before->min_uid > now->min_uid },
		{ "logins", before->logins == CONFIG_LOGINS_KEEP && now->logins != before->logins },
		{ "scopes", (now->scopes & ~before->scopes) != 0 },
		{ "processes", !before->processes.enabled && now->processes.enabled },
		{ "ipc", !before->ipc.enabled && now->ipc.enabled },
	};

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		if (settings[i].lost)
			return settings[i].name;
	for (size_t i = 0; i < now->sweep_count; i++)
		if (sweep_spares_less(before, &now->sweeps[i]))
			return "sweep";
	return NULL;
}

/* A failed copy or a full disk leaves a file empty, which is valid and yet was never meant. */
static int refuse_emptied_file(const struct config *config, struct config_error *error)
{
	auto_free char *text = config->empty_files.count > 0 ? load_last_valid() : NULL;
	auto_config struct config *before = NULL;
	struct config_error ignored;

	if (!text || config_from_text(LAST_VALID, text, &before, &ignored) < 0)
		return 0;

	const char *lost = find_lost_exemption(before, config);
	for (char *const *file = config->empty_files.items; lost && *file; file++) {
		if (strstr(text, TEXT(SOURCE_LINE, ESCAPED(*file)))) {
			config_error_set_file(error, *file);
			return config_fail(
				error, 0,
				"the file has become empty, and what %s spared would be "
				"lost; restore it, or put a comment in it if that is meant",
				lost);
		}
	}
	return 0;
}

int settings_load_config(struct config **config, struct config_error *error)
{
	int rc = config_load(NULL, config, error) ?: refuse_emptied_file(*config, error);

	if (rc < 0)
		config_free(take_pointer(*config));
	return rc;
}

/* How long to wait for one of Slurm's files, which are often on NFS. */
static int64_t patience_ms(const struct settings *settings)
{
	return settings->config->deadline_ms / 10;
}

static void *read_in_thread(void *data)
{
	struct reading *reading = data;

	node_locate_conf(&reading->node);
	reading->result = slurmconf_load(&reading->conf, reading->node.conf);
	return NULL;
}

/* A thread that is stuck on a dead mount keeps its memory, and ends with us. */
static int read_slurmconf(struct settings *settings)
{
	struct reading *reading = calloc(1, sizeof(*reading));
	pthread_t thread;
	if (!reading)
		return -ENOMEM;

	reading->node = settings->node;
	if (pthread_create(&thread, NULL, read_in_thread, reading) != 0)
		(void)read_in_thread(reading);
	else if (!thread_join_within(thread, patience_ms(settings)))
		return -ETIMEDOUT;

	int rc = reading->result;
	settings->node = reading->node;
	settings->slurmconf = reading->conf;
	free(reading);
	return rc;
}

int settings_load(struct settings *settings)
{
	/* Our threads are short, and a malloc arena for each would cost more than their work. */
	(void)mallopt(M_ARENA_MAX, 1);
	settings->config_valid =
		settings_load_config(&settings->config, &settings->config_error) == 0;
	int rc = settings->config_valid ? 0 : fall_back(&settings->config);
	if (rc < 0)
		return rc;

	node_find(&settings->node, settings->config->node_name);
	settings->slurmconf_error = read_slurmconf(settings);
	return 0;
}

/* Returns the text of LAST_VALID for CONFIG, which the caller frees, or NULL. */
static char *print_last_valid(const struct config *config)
{
	auto_free char *settings = config_to_text(config);
	char *text = NULL;
	size_t size = 0;
	FILE *out = settings ? open_memstream(&text, &size) : NULL;
	if (!out)
		return NULL;

	for (char *const *file = config->files.items; *file; file++)
		if (!list_has(&config->empty_files, *file))
			(void)fprintf(out, SOURCE_LINE, ESCAPED(*file));
	bool failed = fputs(settings, out) < 0 || ferror(out);
	if (fclose(out) != 0 || failed)
		free(take_pointer(text));
	return text;
}

static int remember_config(const struct config *config)
{
	auto_free char *text = print_last_valid(config);
	auto_free char *stored = load_last_valid();
	if (!text)
		return -ENOMEM;
	if (stored && strcmp(text, stored) == 0)
		return 0;

	auto_close int dir_fd = state_open(STATE_LASTING, STATE_CREATE);
	if (dir_fd < 0)
		return dir_fd;
	return file_replace(dir_fd, LAST_VALID, text, strlen(text), 0600, FILE_DURABLE);
}

int settings_remember(const struct settings *settings)
{
	int node_rc = node_remember(&settings->node);
	int config_rc = settings->config_valid ? remember_config(settings->config) : 0;

	return node_rc < 0 ? node_rc : config_rc;
}

/* Returns -ENOENT only if the plugin is surely not loaded. */
static int find_plugin_in_child(void *data)
{
	const struct settings *settings = data;
	struct plugstack stack;
	int rc = plugstack_find(&stack, &settings->slurmconf, settings->node.conf);

	return rc != 0 && (stack.plugin[0] != '/' || access(stack.plugin, F_OK) == 0) ? 0 : -ENOENT;
}

bool settings_plugin_is_loaded(const struct settings *settings)
{
	return settings->slurmconf_error < 0 ||
	       child_call(find_plugin_in_child, (void *)settings,
			  deadline_in(patience_ms(settings))) != -ENOENT;
}

void settings_free(struct settings *settings)
{
	config_free(take_pointer(settings->config));
	slurmconf_free(&settings->slurmconf);
}
