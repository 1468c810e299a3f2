#include "check/gpu_xids.h"

#include <string.h>

#include "check/gpu_verdict.h"
#include "gpu/xid.h"
#include "sys/units.h"

#define AFTER_RESET " and write '" LOG_CURSOR_CLEAR GPU_SECTION "' to " KMSG_PATH ", or reboot"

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

static int collect(struct log_cursor *cursor, const struct record *before,
		   struct standing_xids *standing)
{
	const struct gpu_settings *settings = cursor->probe->check->settings;
	struct kmsg_message message;
	const char *meaning;
	struct xid xid;
	int rc;

	for (const char *text = NULL; (text = record_next(before, "xid", text));)
		if (xid_parse(text, &xid) && remedy_for(settings, &xid, &meaning))
			add(standing, &xid);
	while ((rc = log_cursor_next(cursor, &message)) > 0) {
		if (rc == LOG_CURSOR_CLEARED)
			standing->count = 0;
		else if (xid_parse(message.text, &xid) && remedy_for(settings, &xid, &meaning))
			add(standing, &xid);
	}
	return rc;
}

static void store(const struct log_cursor *cursor, const struct standing_xids *standing)
{
	struct record record;

	log_cursor_start_record(cursor, &record);
	for (size_t i = 0; i < standing->count; i++)
		record_put(&record, "xid", XID_MESSAGE(&standing->items[i]));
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

/* One remedy for all that stand, since a reason may be cut short and they are cleared together. */
static const char *remedy_for_all(const struct gpu_settings *settings, const struct gpus *gpus,
				  const struct standing_xids *standing)
{
	bool several = false;
	const char *meaning;

	for (const struct xid *xid = standing->items; xid < standing->items + standing->count;
	     xid++) {
		size_t index = find_gpu(gpus, xid);

		if (remedy_for(settings, xid, &meaning) == GPU_NEEDS_REBOOT ||
		    (index < gpus->count && gpus->items[index].remedy == GPU_NEEDS_REBOOT))
			return gpu_remedy_text(GPU_NEEDS_REBOOT);
		several |= xid->of_switch || strcmp(xid->address, standing->items->address) != 0;
	}
	return several ? "reset all GPUs" AFTER_RESET : "reset it" AFTER_RESET;
}

/* REMEDY may be NULL. Returns the set of the GPU that was named. */
static uint64_t report(struct probe *probe, const struct gpus *gpus, const struct xid *xid,
		       const char *remedy)
{
	const char *meaning = "";
	size_t index = find_gpu(gpus, xid);
	bool is_known = index < gpus->count;

	(void)remedy_for(probe->check->settings, xid, &meaning);
	probe_fail(
		probe, "%s had %s %u (%s)%s%s",
		is_known ? GPU_NAME(gpus, index)
			 : TEXT("the %s at %s", xid->of_switch ? "NVSwitch" : "GPU", xid->address),
		xid->of_switch ? "SXid" : "Xid", xid->number, meaning, remedy ? ": " : "",
		remedy ?: "");
	return is_known ? GPU_BIT(index) : 0;
}

int gpu_xids_check(struct log_cursor *cursor, const struct record *before, const struct gpus *gpus,
		   uint64_t *reported)
{
	const struct gpu_settings *settings = cursor->probe->check->settings;
	struct standing_xids standing = { 0 };

	int rc = collect(cursor, before, &standing);
	if (rc < 0)
		return rc;
	store(cursor, &standing);

	const char *remedy = remedy_for_all(settings, gpus, &standing);
	for (size_t i = 0; i < standing.count; i++) {
		if (is_told(settings, &standing, &standing.items[i])) {
			*reported |= report(cursor->probe, gpus, &standing.items[i], remedy);
			remedy = NULL;
		}
	}
	return 0;
}
