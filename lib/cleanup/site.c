#include "cleanup/site.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>

#include "ledger/state.h"
#include "sys/scope.h"
#include "sys/text.h"
#include "sys/thread.h"

#define LAST_VALID "last-valid.conf"
/* It holds what all the files said. */
#define LAST_VALID_MAX_BYTES ((size_t)CONFIG_MAX_FILES * CONFIG_MAX_FILE_BYTES)

struct reading {
	char path[PATH_MAX];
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

static void *read_in_thread(void *data)
{
	struct reading *reading = data;

	reading->result = slurmconf_load(&reading->conf, reading->path);
	return NULL;
}

/* slurm.conf is often on NFS. A thread that is stuck there keeps its memory, and ends with us. */
static int read_slurmconf(struct site *site)
{
	struct reading *reading = calloc(1, sizeof(*reading));
	pthread_t thread;
	if (!reading)
		return -ENOMEM;

	(void)text_copy(reading->path, sizeof(reading->path), site->node.conf);
	if (pthread_create(&thread, NULL, read_in_thread, reading) != 0)
		(void)read_in_thread(reading);
	else if (!thread_join_within(thread, site->config->deadline_ms / 10))
		return -ETIMEDOUT;

	int rc = reading->result;
	site->slurmconf = reading->conf;
	free(reading);
	return rc;
}

int site_open(struct site *site)
{
	/* A new arena costs a thread more than reading a file or sweeping a clean folder. */
	(void)mallopt(M_ARENA_MAX, 1);
	site->config_valid = config_load(NULL, &site->config, &site->config_error) == 0;
	int rc = site->config_valid ? 0 : fall_back(&site->config);
	if (rc < 0)
		return rc;

	node_find(&site->node, site->config->node_name);
	site->slurmconf_error = site->node.conf[0] ? read_slurmconf(site) : -ENOENT;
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

int site_remember(const struct site *site)
{
	int node_rc = node_remember(&site->node);
	int config_rc = site->config_valid ? remember_config(site->config) : 0;

	return node_rc < 0 ? node_rc : config_rc;
}

void site_close(struct site *site)
{
	config_free(take_pointer(site->config));
	slurmconf_free(&site->slurmconf);
}
