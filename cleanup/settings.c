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
	settings->config_valid = config_load(NULL, &settings->config, &settings->config_error) == 0;
	int rc = settings->config_valid ? 0 : fall_back(&settings->config);
	if (rc < 0)
		return rc;

	node_find(&settings->node, settings->config->node_name);
	settings->slurmconf_error = read_slurmconf(settings);
	return 0;
}

static int remember_config(const struct config *config)
{
	auto_free char *text = config_to_text(config);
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
