/* The space check: a file system has room. While its trash is being emptied, the check waits. */
#include <errno.h>
#include <inttypes.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "check/bounds.h"
#include "state/state.h"
#include "state/trash.h"
#include "sys/scope.h"
#include "sys/units.h"

enum {
	PAUSE_MS = 50,
	/* Waiting stops this long before the limit, so that the result is not lost. */
	MARGIN_MS = 500,
	SUGGESTED_PERCENT = 5,
};

struct space_settings {
	struct config_amount min_free; /* in bytes */
	struct config_amount min_free_inodes;
	struct config_amount max_used; /* in bytes; 0 is no limit */
	struct config_amount max_used_inodes;
	struct size_bounds size;
	bool only_if_mounted;
};

#define KEY(key, type, field) CONFIG_CHECK_KEY(key, type, struct space_settings, field)

static const struct config_key keys[] = {
	{ KEY("min_free", SIZE_OR_PERCENT, min_free) },
	{ KEY("min_free_inodes", NUMBER_OR_PERCENT, min_free_inodes) },
	{ KEY("max_used", SIZE_OR_PERCENT, max_used), .positive = true },
	{ KEY("max_used_inodes", NUMBER_OR_PERCENT, max_used_inodes), .positive = true },
	{ KEY("min_size", SIZE, size.min) },
	{ KEY("max_size", SIZE, size.max), .positive = true },
	{ KEY("only_if_mounted", BOOL, only_if_mounted) },
	{},
};

/* A share is taken as df takes it, without what is reserved for root. */
static uint64_t max_used_of(struct config_amount limit, uint64_t used, uint64_t available)
{
	return limit.absolute || limit.basis_points ? config_amount_of(limit, used + available)
						    : UINT64_MAX;
}

static void compare_used(struct probe *probe, const struct statvfs *space)
{
	const struct space_settings *settings = probe->check->settings;
	uint64_t used = (uint64_t)(space->f_blocks - space->f_bfree) * space->f_frsize;
	uint64_t inodes = space->f_files - space->f_ffree;
	uint64_t max_bytes =
		max_used_of(settings->max_used, used, (uint64_t)space->f_bavail * space->f_frsize);
	uint64_t max_inodes = max_used_of(settings->max_used_inodes, inodes, space->f_favail);

	bounds_expect(probe, "used", (struct size_bounds){ .max = max_bytes }, used);
	if (space->f_files > 0 && inodes > max_inodes)
		probe_fail(probe, "expected at most %" PRIu64 " used inodes, found %" PRIu64,
			   max_inodes, inodes);
}

static void compare(struct probe *probe, const struct statvfs *space)
{
	const struct space_settings *settings = probe->check->settings;
	uint64_t free_bytes = (uint64_t)space->f_bavail * space->f_frsize;
	uint64_t min_bytes =
		config_amount_of(settings->min_free, (uint64_t)space->f_blocks * space->f_frsize);
	uint64_t min_inodes = config_amount_of(settings->min_free_inodes, space->f_files);

	probe_found(probe, "%s free", SIZE_TEXT(free_bytes));
	if (free_bytes < min_bytes)
		probe_fail(probe, "expected %s free, found %s", SIZE_TEXT(min_bytes),
			   SIZE_TEXT(free_bytes));
	/* btrfs and others have no limit on inodes, and report none. */
	if (space->f_files > 0 && space->f_favail < min_inodes)
		probe_fail(probe, "expected %" PRIu64 " free inodes, found %" PRIu64, min_inodes,
			   (uint64_t)space->f_favail);
	compare_used(probe, space);
	bounds_expect(probe, "in all", settings->size, (uint64_t)space->f_blocks * space->f_frsize);
}

/* Trash that the reaper has given up on does not count, since waiting would not remove it. */
static bool trash_is_being_emptied(const char *path)
{
	auto_strings struct strings trashes = { 0 };
	struct stat checked;
	struct stat trash;

	if ((flag_is_set(FLAG_TRASH) || flag_is_set(FLAG_REAPING)) && stat(path, &checked) == 0)
		(void)trash_list_remembered(&trashes);
	for (size_t i = 0; i < trashes.count; i++)
		if (stat(trashes.items[i], &trash) == 0 && trash.st_dev == checked.st_dev &&
		    trash_count(trashes.items[i]) > 0)
			return true;
	return false;
}

static bool has_room(struct probe *probe)
{
	struct statvfs space;

	probe->found[0] = probe->failure[0] = '\0';
	if (statvfs(probe->check->head.title, &space) < 0)
		probe_fail(probe, "expected an answer, found: %s", strerror(errno));
	else
		compare(probe, &space);
	return !probe->failure[0];
}

/* If the mount table cannot be read, the path counts as mounted and is checked. */
static bool is_mounted(const struct probe *probe)
{
	auto_fclose FILE *mounts = fopen(TEXT("%s/proc/self/mounts", probe->root), "re");

	for (const struct mntent *entry; mounts && (entry = getmntent(mounts));)
		if (strcmp(entry->mnt_dir, probe->check->head.title) == 0)
			return true;
	return !mounts;
}

static void run(struct probe *probe)
{
	const struct space_settings *settings = probe->check->settings;

	if (settings->only_if_mounted && !is_mounted(probe)) {
		probe_found(probe, "not mounted");
		return;
	}
	while (!has_room(probe)) {
		if (!trash_is_being_emptied(probe->check->head.title)) {
			(void)has_room(probe); /* the reaper may have finished just now */
			return;
		}
		if (deadline_left_ms(probe->limit) < MARGIN_MS) {
			probe_fail(probe, "and the trash is still being emptied");
			return;
		}
		probe->deadline = deadline_earlier(deadline_in(probe->check->timeout_ms + PAUSE_MS),
						   probe->limit);
		(void)usleep(PAUSE_MS * 1000);
	}
}

static void suggest(const struct probe *probe, FILE *out)
{
	static const char *const paths[] = { "/", "/var", "/tmp", "/var/tmp", "/scratch" };
	struct stat status[ARRAY_SIZE(paths)] = { 0 };

	(void)probe;
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		struct statvfs space;
		bool wanted = stat(paths[i], &status[i]) == 0 && statvfs(paths[i], &space) == 0 &&
			      !(space.f_flag & ST_RDONLY) &&
			      space.f_bavail > space.f_blocks / 100 * SUGGESTED_PERCENT;

		for (size_t earlier = 0; earlier < i; earlier++)
			wanted = wanted && status[earlier].st_dev != status[i].st_dev;
		if (wanted)
			(void)fprintf(out, "space '%s' { min_free = %d%% }\n", paths[i],
				      SUGGESTED_PERCENT);
	}
}

const struct check_kind check_kind_space = {
	.section = { CONFIG_CHECK_SECTION("space", keys, struct space_settings),
		     .validate_title = config_validate_path },
	.run = run,
	.suggest = suggest,
};
