#include "check/port_counters.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "state/state.h"
#include "sys/proc.h"
#include "sys/scope.h"

#define HISTORIES STATE_RUNTIME "/ports"

enum {
	HISTORY_VERSION = 1
};

/* The errors of the cable and its ends. Discards and waits are left out: congestion causes them. */
static const char *const error_counters[] = {
	"symbol_error",
	"port_rcv_errors",
	"link_error_recovery",
	"local_link_integrity_errors",
	"excessive_buffer_overrun_errors",
};

/* A total that has fallen was reset, and has counted up from 0 since. */
static uint64_t rise_of(uint64_t before, uint64_t now)
{
	return now < before ? now : now - before;
}

static void add_counts(struct port_counts *sum, struct port_counts more)
{
	sum->errors += more.errors;
	sum->link_downs += more.link_downs;
}

static void drop_rises_until(struct port_history *history, int64_t until_ms)
{
	size_t kept = 0;

	for (size_t i = 0; i < history->count; i++)
		if (history->rises[i].at_ms > until_ms)
			history->rises[kept++] = history->rises[i];
	history->count = kept;
}

struct port_counts port_history_add(struct port_history *history, struct port_counts totals,
				    int64_t now_ms, int64_t window_ms)
{
	struct port_counts by = { rise_of(history->totals.errors, totals.errors),
				  rise_of(history->totals.link_downs, totals.link_downs) };
	struct port_counts sum = { 0 };

	drop_rises_until(history, now_ms - window_ms);
	if (history->has_totals && (by.errors > 0 || by.link_downs > 0)) {
		/* Rises that are close together share an entry, so that a window's always fit. */
		if (history->count == 0 || (history->count < PORT_MAX_RISES &&
					    now_ms - history->rises[history->count - 1].at_ms >
						    window_ms / PORT_MAX_RISES))
			history->rises[history->count++] = (struct port_rise){ .at_ms = now_ms };
		add_counts(&history->rises[history->count - 1].by, by);
	}
	history->has_totals = true;
	history->totals = totals;

	for (size_t i = 0; i < history->count; i++)
		add_counts(&sum, history->rises[i].by);
	return sum;
}

static int add_counter(const struct probe *probe, const char *folder, const char *name,
		       uint64_t *sum)
{
	char text[32];
	const char *next = text;
	uint64_t value = 0;

	int rc = probe_read(probe, text, sizeof(text), "%s/counters/%s", folder, name);
	if (rc == 0 && !probe_take_number(&next, UINT32_MAX, &value))
		return -EBADMSG;
	*sum += value;
	return rc;
}

static int read_totals(const struct probe *probe, const char *folder, struct port_counts *totals)
{
	int rc = add_counter(probe, folder, "link_downed", &totals->link_downs);

	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(error_counters); i++)
		rc = add_counter(probe, folder, error_counters[i], &totals->errors);
	return rc;
}

/* TEXT, which may be NULL, is "AT_MS ERRORS LINK_DOWNS". */
static bool rise_parse(const char *text, struct port_rise *rise)
{
	uint64_t at_ms = 0;
	bool is_whole = text && probe_take_number(&text, INT64_MAX, &at_ms) && *text++ == ' ' &&
			probe_take_number(&text, INT64_MAX, &rise->by.errors) && *text++ == ' ' &&
			probe_take_number(&text, INT64_MAX, &rise->by.link_downs);

	rise->at_ms = (int64_t)at_ms;
	return is_whole;
}

static void put_rise(struct record *record, const char *key, struct port_rise rise)
{
	record_put(record, key,
		   TEXT("%" PRId64 " %" PRIu64 " %" PRIu64, rise.at_ms, rise.by.errors,
			rise.by.link_downs));
}

static void history_load(const char *name, struct port_history *history)
{
	struct record record;
	struct port_rise totals;

	if (state_load(HISTORIES, name, "port", HISTORY_VERSION, &record) < 0 ||
	    !rise_parse(record_get(&record, "totals"), &totals))
		return;
	history->has_totals = true;
	history->totals = totals.by;
	for (const char *text = record_get(&record, "rise");
	     history->count < PORT_MAX_RISES && rise_parse(text, &history->rises[history->count]);
	     text = record_next(&record, "rise", text))
		history->count++;
}

static int history_store(const char *name, const struct port_history *history, int64_t now_ms)
{
	struct record record;

	record_start(&record, "port", HISTORY_VERSION);
	put_rise(&record, "totals", (struct port_rise){ now_ms, history->totals });
	for (size_t i = 0; i < history->count; i++)
		put_rise(&record, "rise", history->rises[i]);
	return state_store(HISTORIES, name, &record, FILE_CACHED);
}

int port_counters_rise(const struct probe *probe, const char *folder, int64_t window_ms,
		       struct port_counts *rise)
{
	const char *name = STATE_FILE_NAME(TEXT("%s%s", CHECK_CAUSE(probe->check), folder));
	struct port_history history = { 0 };
	struct port_counts totals = { 0 };
	int64_t now_ms = proc_uptime_ms();

	int rc = read_totals(probe, folder, &totals);
	if (rc < 0)
		return rc;

	history_load(name, &history);
	bool is_new = !history.has_totals || memcmp(&totals, &history.totals, sizeof(totals)) != 0;
	*rise = port_history_add(&history, totals, now_ms, window_ms);
	return is_new && probe->may_store ? history_store(name, &history, now_ms) : 0;
}
