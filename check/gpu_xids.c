#include "check/gpu_xids.h"

#include <string.h>

#include "check/gpu_verdict.h"
#include "gpu/xid.h"
#include "sys/units.h"

#define ENERGY_KEY(address) TEXT("energy_mj.%s", (address))

enum {
	MAX_XIDS = 128
};

/* Each is there once for each device, in the order in which they came. */
struct standing_xids {
	size_t count;
	struct xid items[MAX_XIDS];
};

static bool is_listed(const struct config_list *list, unsigned number)
{
	int64_t listed;

	for (size_t i = 0; i < list->count; i++)
		if (number_parse(list->items[i], number, number, &listed) == 0)
			return true;
	return false;
}

static enum gpu_remedy remedy_for(const struct gpu_settings *settings, const struct xid *xid,
				  const char **meaning)
{
	enum gpu_remedy remedy = xid_remedy(xid, meaning);

	if (is_listed(&settings->ignore_xids, xid->number))
		return GPU_NEEDS_NOTHING;
	if (remedy || !is_listed(&settings->xids, xid->number))
		return remedy;
	*meaning = "listed in xids";
	return GPU_NEEDS_RESET;
}

static void add(struct standing_xids *standing, const struct xid *xid)
{
	for (size_t i = 0; i < standing->count; i++)
		if (standing->items[i].number == xid->number &&
		    strcmp(standing->items[i].address, xid->address) == 0)
			return;
	if (standing->count < MAX_XIDS)
		standing->items[standing->count++] = *xid;
}

/* The index of the GPU that XID is about, or the count of GPUS. */
static size_t find_gpu(const struct gpus *gpus, const struct xid *xid)
{
	size_t index = 0;

	while (index < gpus->count && strcmp(gpus->items[index].address, xid->address) != 0)
		index++;
	return index;
}

/* NVML does not count resets. But its count of energy starts again when the driver sets a GPU up.
 */
static bool was_reset(const struct record *before, const struct gpu *gpu)
{
	int64_t energy_mj;

	return gpu->energy_mj > 0 &&
	       record_get_number(before, ENERGY_KEY(gpu->address), 0, INT64_MAX, &energy_mj) == 0 &&
	       gpu->energy_mj < (uint64_t)energy_mj;
}

/* The switches are reset together with all GPUs. */
static bool has_had_reset(const struct record *before, const struct gpus *gpus,
			  const struct xid *xid)
{
	size_t index = find_gpu(gpus, xid);
	if (!xid->of_switch)
		return index < gpus->count && was_reset(before, &gpus->items[index]);

	for (size_t i = 0; i < gpus->count; i++)
		if (!was_reset(before, &gpus->items[i]))
			return false;
	return gpus->count > 0;
}

/* A new message stands even if its GPU has just been reset, since it may have come after that. */
static int collect(struct log_cursor *cursor, const struct record *before, const struct gpus *gpus,
		   struct standing_xids *standing)
{
	const struct gpu_settings *settings = cursor->probe->check->settings;
	struct kmsg_message message;
	const char *meaning;
	struct xid xid;
	int rc;

	for (const char *text = NULL; (text = record_next(before, "xid", text));) {
		enum gpu_remedy remedy =
			xid_parse(text, &xid) ? remedy_for(settings, &xid, &meaning) : 0;

		if (remedy == GPU_NEEDS_REBOOT || (remedy && !has_had_reset(before, gpus, &xid)))
			add(standing, &xid);
	}
	while ((rc = log_cursor_next(cursor, &message)) > 0) {
		if (rc == LOG_CURSOR_CLEARED)
			standing->count = 0;
		else if (xid_parse(message.text, &xid) && remedy_for(settings, &xid, &meaning))
			add(standing, &xid);
	}
	return rc;
}

static void store(const struct log_cursor *cursor, const struct record *before,
		  const struct gpus *gpus, const struct standing_xids *standing)
{
	struct record record;

	log_cursor_start_record(cursor, &record);
	for (size_t i = 0; i < standing->count; i++)
		record_put(&record, "xid", XID_MESSAGE(&standing->items[i]));

	/* For a GPU that does not answer, the count from before stays. */
	for (const struct gpu *gpu = gpus->items; gpu < gpus->items + gpus->count; gpu++)
		if (gpu->energy_mj > 0)
			record_put_number(&record, ENERGY_KEY(gpu->address),
					  (int64_t)gpu->energy_mj);
	for (const struct xid *xid = standing->items; xid < standing->items + standing->count;
	     xid++) {
		size_t index = find_gpu(gpus, xid);
		const char *energy = record_get(before, ENERGY_KEY(xid->address));

		if (energy && (index == gpus->count || gpus->items[index].energy_mj == 0))
			record_put(&record, ENERGY_KEY(xid->address), energy);
	}
	log_cursor_store(cursor, &record);
}

/* One Xid brings others, so only the first of a device is told, unless a later one needs more. */
static bool is_told(const struct gpu_settings *settings, const struct standing_xids *standing,
		    const struct xid *xid)
{
	const char *meaning;
	enum gpu_remedy remedy = remedy_for(settings, xid, &meaning);

	for (const struct xid *other = standing->items; other < standing->items + standing->count;
	     other++) {
		enum gpu_remedy its = remedy_for(settings, other, &meaning);

		if (strcmp(other->address, xid->address) == 0 &&
		    (its > remedy || (its == remedy && other < xid)))
			return false;
	}
	return true;
}

static uint64_t report(struct probe *probe, const struct gpus *gpus, const struct xid *xid)
{
	const char *meaning = "";
	const char *remedy = gpu_remedy_text(remedy_for(probe->check->settings, xid, &meaning));
	size_t index = find_gpu(gpus, xid);
	bool is_known = index < gpus->count;

	if (xid->of_switch)
		probe_fail(probe, "the NVSwitch at %s had SXid %u (%s): reset all GPUs",
			   xid->address, xid->number, meaning);
	else
		probe_fail(probe, "%s had Xid %u (%s): %s",
			   is_known ? GPU_NAME(gpus, index) : TEXT("the GPU at %s", xid->address),
			   xid->number, meaning,
			   is_known && gpus->items[index].remedy == GPU_NEEDS_REBOOT
				   ? gpu_remedy_text(GPU_NEEDS_REBOOT)
				   : remedy);
	return is_known ? GPU_BIT(index) : 0;
}

int gpu_xids_check(struct log_cursor *cursor, const struct record *before, const struct gpus *gpus,
		   uint64_t *reported)
{
	struct standing_xids standing = { 0 };

	int rc = collect(cursor, before, gpus, &standing);
	if (rc < 0)
		return rc;

	store(cursor, before, gpus, &standing);
	for (size_t i = 0; i < standing.count; i++)
		if (is_told(cursor->probe->check->settings, &standing, &standing.items[i]))
			*reported |= report(cursor->probe, gpus, &standing.items[i]);
	return 0;
}
