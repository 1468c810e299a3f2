#include "config/folders.h"

#include <limits.h>
#include <string.h>

#include "config/validate.h"

/* Looking the sections up. */

const struct config_scratch *config_scratch_at(const struct config *config, size_t index)
{
	if (index == 0)
		return config->scratch.enabled ? &config->scratch : NULL;
	return index <= config->scratch_folder_count ? &config->scratch_folders[index - 1] : NULL;
}

const struct config_private *config_private_of(const struct config *config, const char *directory)
{
	for (size_t i = 0; i < config->private_folder_count; i++)
		if (strcmp(config->private_folders[i].head.title, directory) == 0)
			return &config->private_folders[i];
	return NULL;
}

bool config_has_job_folders(const struct config *config)
{
	return config->private.enabled || config->scratch.enabled ||
	       config->scratch_folder_count > 0;
}

int64_t config_max_keep_ms(const struct config *config)
{
	int64_t least_ms = 0;

	for (size_t i = 0; i < CONFIG_MAX_SCRATCH; i++) {
		const struct config_scratch *scratch = config_scratch_at(config, i);

		if (scratch && scratch->max_keep_ms > 0 &&
		    (!least_ms || scratch->max_keep_ms < least_ms))
			least_ms = scratch->max_keep_ms;
	}
	return least_ms;
}

/* The storage's mount point if PATH lies in that and it is deeper than FOUND, or else FOUND. */
static const char *deeper_mount_point(const char *found, const struct config_storage *storage,
				      const char *path)
{
	const char *mount_point = storage->mount_point;

	if (!mount_point || !config_path_within(path, mount_point))
		return found;
	return found && config_path_within(found, mount_point) ? found : mount_point;
}

const char *config_mount_point_of(const struct config *config, const char *path)
{
	const char *found = deeper_mount_point(NULL, &config->scratch.storage, path);

	for (size_t i = 0; i < config->scratch_folder_count; i++)
		found = deeper_mount_point(found, &config->scratch_folders[i].storage, path);
	for (size_t i = 0; i < config->private_folder_count; i++)
		found = deeper_mount_point(found, &config->private_folders[i].storage, path);
	return found;
}

/* One section. */

static const char *validate_storage(const struct config_storage *storage, const char *path)
{
	if (storage->mount_point && !config_path_within(path, storage->mount_point))
		return "the folder does not lie in its mount_point";
	if (storage->tmpfs && !storage->size && !storage->max_size)
		return "tmpfs needs size or max_size";
	if (storage->max_size && storage->size > storage->max_size)
		return "size is more than max_size";
	return NULL;
}

/* A user's name could be that of any folder there, so the place must be fit to be swept. */
static const char *validate_user_folder(const struct config_scratch *scratch)
{
	const char *path = scratch->path;
	char place[PATH_MAX];

	if (config_pattern_has(path, 'j') ||
	    !(config_pattern_has(path, 'u') || config_pattern_has(path, 'U')))
		return "with per = user the path needs %u or %U, and no %j";
	if (scratch->max_keep_ms || scratch->storage.max_size)
		return "max_keep and max_size follow a job's options, so they need per = job";

	(void)text_copy(place, strcspn(path, "%") + 1, path);
	*strrchr(place, '/') = '\0';
	if (config_sweep_refusal(place) && !config_is_service_folder(place))
		return "users' folders cannot be directly in a system folder, or among home folders";
	return NULL;
}

const char *config_validate_scratch(const void *record)
{
	const struct config_scratch *scratch = record;
	const char *why = NULL;

	if (scratch->per == CONFIG_SCOPE_USER)
		why = validate_user_folder(scratch);
	else if (!config_pattern_has(scratch->path, 'j'))
		why = "the path lacks %j, so jobs would share the folder and lose it; a user's folder needs per = user";
	else if (!scratch->remove)
		why = "remove = no needs per = user";
	return why ?: validate_storage(&scratch->storage, scratch->path);
}

const char *config_validate_untitled_scratch(const void *record)
{
	const struct config *config = record;

	return validate_storage(&config->scratch.storage, config->scratch.path);
}

const char *config_validate_private(const void *record)
{
	const struct config_private *folder = record;

	return validate_storage(&folder->storage, folder->location ?: folder->head.title);
}

const char *config_validate_sweep(const void *record)
{
	const struct config_sweep *sweep = record;

	if (config_sweep_refusal(sweep->head.title) && !sweep->system_folder)
		return "this is a system folder; if users' files in it may go, add system_folder = yes";
	return NULL;
}

/* The sections together. */

static int refuse(const char *section, const struct config_head *head, const char *why,
		  struct config_error *error)
{
	config_error_set_file(error, head->file);
	return config_fail(error, head->line, "%s '%s': %s", section, head->title, why);
}

static const char *validate_against_directories(const struct config *config,
						const struct config_private *folder)
{
	bool listed = false;

	for (char *const *path = config->private.directories.items;
	     config->private.enabled && *path; path++) {
		if (folder->location && config_path_within(folder->location, *path))
			return "its location lies in a private folder, where a job could not reach it";
		listed |= strcmp(*path, folder->head.title) == 0;
	}
	return listed ? NULL : "it must be one of the directories of a section private { ... }";
}

/* A job's folder may lie in its user's, which outlives it, unless that has a limit of its own. */
static bool collides(const struct config_scratch *inner, const struct config_scratch *outer)
{
	return config_path_within(inner->path, outer->path) &&
	       (inner->per == CONFIG_SCOPE_USER || outer->per != CONFIG_SCOPE_USER ||
		outer->storage.size);
}

static const char *validate_pair(const struct config_scratch *one,
				 const struct config_scratch *other)
{
	const struct config_list *names = &other->variables;

	if (collides(one, other) || collides(other, one))
		return "it overlaps another scratch folder; only a job's folder may lie in a user's, and then that can have no size";
	for (char *const *name = one->variables.items; *name; name++)
		if (text_index((const char *const *)names->items, names->count, *name) >= 0)
			return "another scratch section sets one of its variables";
	if (other->head.title && strcasecmp(one->head.title, other->head.title) == 0)
		return "another scratch section has that name";
	return NULL;
}

int config_validate_folders(const struct config *config, struct config_error *error)
{
	for (size_t i = 0; i < config->private_folder_count; i++) {
		const char *why = validate_against_directories(config, &config->private_folders[i]);
		if (why)
			return refuse("private", &config->private_folders[i].head, why, error);
	}
	for (size_t i = 1; i <= config->scratch_folder_count; i++) {
		const struct config_scratch *later = config_scratch_at(config, i);

		for (size_t k = 0; k < i; k++) {
			const struct config_scratch *earlier = config_scratch_at(config, k);
			const char *why = earlier ? validate_pair(later, earlier) : NULL;
			if (why)
				return refuse("scratch", &later->head, why, error);
		}
	}
	return 0;
}
