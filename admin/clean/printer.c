#include "admin/clean/printer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "report/event.h"
#include "sys/child.h"
#include "sys/log.h"
#include "sys/scope.h"

#define ROW "%-6s  %-13s  %6s  %s%s%s%s\n"

struct item_printer *item_printer_open(bool json)
{
	auto_close int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	struct item_printer *printer = fd < 0 ? NULL : shared_alloc(sizeof(*printer));
	if (!printer) {
		log_error("cannot print the list: %s", strerror(errno));
		return NULL;
	}
	printer->json = json;
	printer->output_fd = take_fd(&fd);
	return printer;
}

void item_printer_close(struct item_printer **printer)
{
	if (*printer)
		close_fdp(&(*printer)->output_fd);
	shared_free(*printer, sizeof(**printer));
}

static void print_json(const struct item_printer *printer, const struct sweep_item *item)
{
	json_auto_t *json = event_item_to_json(item);
	auto_free char *text = json_dumps(json, JSON_COMPACT);

	(void)dprintf(printer->output_fd, "%s\n%s", printer->started ? "," : "",
		      text ? text : "null");
}

static void print_row(const struct item_printer *printer, const struct sweep_item *item)
{
	bool goes = item->verdict == SWEEP_REMOVED || item->verdict == SWEEP_TRASHED;
	char name[PATH_MAX * 4];

	if (!printer->started)
		(void)dprintf(printer->output_fd, ROW, "WOULD", "KIND", "UID", "ITEM", "", "", "");
	(void)dprintf(printer->output_fd, ROW, goes ? "go" : "stay", sweep_kind_name(item->kind),
		      TEXT("%u", item->uid),
		      item->kind < SWEEP_POSIX_QUEUE
			      ? TEXT("%d%s", item->id, item->name[0] ? " " : "")
			      : "",
		      text_escape(name, sizeof(name), item->name), goes ? "" : ": ",
		      goes ? "" : sweep_verdict_text(item->verdict));
}

bool item_printer_observe(const struct sweep_item *item, void *data)
{
	struct item_printer *printer = data;

	if (printer->hides_other_owners &&
	    (item->verdict == SWEEP_OTHER_OWNER || item->verdict == SWEEP_CLOSED))
		return true;
	if (printer->json)
		print_json(printer, item);
	else
		print_row(printer, item);
	printer->started = true;
	return true;
}
