#include "admin/history/summary_print.h"

#include <inttypes.h>
#include <string.h>

#include "admin/table.h"
#include "sys/scope.h"
#include "sys/units.h"

enum {
	PAGE_ROWS = 8,
	MAX_SUGGESTIONS = 1000, /* well within the length of a list in the configuration */
};

#define REST "(others)"
#define PLURAL(count) (count), (count) == 1 ? "" : "s"

enum column {
	COLUMN_NONE,
	COLUMN_NAME,
	COLUMN_USER, /* the example, or else the name */
	COLUMN_FIRST_WORD,
	COLUMN_OTHER_WORDS,
	COLUMN_EXAMPLE,
	/* The rest are numbers. */
	COLUMN_UID,
	COLUMN_COUNT,
	COLUMN_PROCESSES,
	COLUMN_BYTES,
	COLUMN_NODES,
};

/* A column with no heading is only in the JSON. */
struct field {
	enum column column;
	const char *key;
	const char *heading;
};

// clang-format off
#define COUNT { COLUMN_COUNT, "count", "COUNT" }
#define RUNS { COLUMN_COUNT, "runs", "RUNS" }
#define BYTES { COLUMN_BYTES, "bytes", "SIZE" }
#define NODES { COLUMN_NODES, "nodes", "NODES" }

static const struct layout {
	const char *key;
	struct field fields[7];
} layouts[] = {
	[PART_KINDS] = { "kinds", { { COLUMN_NAME, "kind", "KIND" }, COUNT, BYTES, NODES } },
	[PART_USERS] = { "users", { { COLUMN_USER, "user", "USER" }, { COLUMN_UID, "uid", NULL },
		COUNT, { COLUMN_PROCESSES, "processes", "PROCESSES" }, BYTES, NODES } },
	[PART_FOLDERS] = { "folders", { { COLUMN_NAME, "folder", "FOLDER" }, COUNT, BYTES, NODES } },
	[PART_ENTRIES] = { "entries", { { COLUMN_NAME, "entry", "ENTRY" }, COUNT, BYTES, NODES } },
	[PART_PROCESSES] = { "processes", { { COLUMN_NAME, "name", "PROCESS" }, COUNT, NODES,
		{ COLUMN_EXAMPLE, "cgroup", "CGROUP OF ONE" } } },
	[PART_DRAINS] = { "drains", { { COLUMN_NAME, "node", "NODE" }, RUNS,
		{ COLUMN_EXAMPLE, "reason", "DRAIN REASON" } } },
	[PART_CHECKS] = { "checks", { { COLUMN_FIRST_WORD, "node", "NODE" }, RUNS,
		{ COLUMN_OTHER_WORDS, "check", "FAILING CHECK" },
		{ COLUMN_EXAMPLE, "text", "DETAIL" } } },
	[PART_PROBLEMS] = { "problems", { COUNT, NODES, { COLUMN_EXAMPLE, "text", "PROBLEM" } } },
};
// clang-format on

static uint64_t number_in(const struct tally_row *row, enum column column)
{
	switch (column) {
	case COLUMN_UID:
		return strtoull(row->name, NULL, 10);
	case COLUMN_PROCESSES:
		return row->sums.processes;
	case COLUMN_BYTES:
		return row->sums.bytes;
	case COLUMN_NODES:
		return row->nodes;
	default:
		return row->sums.count;
	}
}

/* The row for the rest has no uid and no number of nodes. */
static bool is_unknown(const struct tally_row *row, enum column column)
{
	return (column == COLUMN_NODES || column == COLUMN_UID) && strcmp(row->name, REST) == 0;
}

static char *text_in(char text[static TEXT_MAX], const struct tally_row *row, enum column column)
{
	const char *space = strchrnul(row->name, ' ');

	switch (column) {
	case COLUMN_NAME:
		return text_printed(text, "%s", row->name);
	case COLUMN_USER:
		return text_printed(text, "%s", row->example[0] ? row->example : row->name);
	case COLUMN_FIRST_WORD:
		return text_printed(text, "%.*s", (int)(space - row->name), row->name);
	case COLUMN_OTHER_WORDS:
		return text_printed(text, "%s", *space ? space + 1 : "");
	case COLUMN_EXAMPLE:
		return text_printed(text, "%s", row->example);
	case COLUMN_BYTES:
		return text_printed(text, "%s", row->sums.bytes ? SIZE_TEXT(row->sums.bytes) : "-");
	default:
		return is_unknown(row, column)
			       ? text_printed(text, "-")
			       : text_printed(text, "%" PRIu64, number_in(row, column));
	}
}

/* The rows of TALLY, and then one for the rest if there is any. Returns false past the end. */
static bool get_row(const struct tally *tally, size_t index, struct tally_row *row)
{
	if (index < tally->count)
		*row = tally->rows[index];
	else
		*row = (struct tally_row){ REST, REST, .sums = tally->rest };
	return index <= tally->count && row->sums.count > 0;
}

/* What spares a service is ready for use. What spares a whole user is left as a comment. */
static void print_suggestions(FILE *out, struct summary *summary, size_t most)
{
	struct tally *services = &summary->parts[PART_SERVICES];
	struct tally *guesses = &summary->parts[PART_GUESSES];

	tally_keep_highest(services, most);
	tally_keep_highest(guesses, most);
	for (const struct tally_row *row = services->rows; row < services->rows + services->count;
	     row++)
		(void)fprintf(out, "protect_cgroups += {'%s'}  # %s, on %" PRIu64 " node%s\n",
			      row->name, row->example, PLURAL(row->nodes));
	for (const struct tally_row *row = guesses->rows; row < guesses->rows + guesses->count;
	     row++)
		(void)fprintf(out, "#%s  # %s, on %" PRIu64 " node%s\n", row->name, row->example,
			      PLURAL(row->nodes));
	if (services->rest.count > 0 || guesses->rest.count > 0)
		(void)fprintf(out, "## There are more than these.\n");
}

static int print_part(struct tally *tally, const struct layout *layout)
{
	struct table table = { 0 };
	struct table_column *column = table.columns;
	struct tally_row row;
	char text[TEXT_MAX];

	for (const struct field *field = layout->fields; field->column; field++)
		if (field->heading)
			*column++ =
				(struct table_column){ field->heading, field->column >= COLUMN_UID
									       ? TABLE_RIGHT
									       : TABLE_LEFT };

	tally_keep_highest(tally, PAGE_ROWS);
	for (size_t i = 0; get_row(tally, i, &row); i++)
		for (const struct field *field = layout->fields; field->column; field++)
			if (field->heading)
				table_cell(&table, COLOUR_NONE, "%s",
					   text_in(text, &row, field->column));
	if (table.count > 0)
		(void)putchar('\n');
	return table_print(&table);
}

static void print_title(const char *title)
{
	(void)putchar('\n');
	output_text(COLOUR_BOLD, title);
	(void)putchar('\n');
}

static void print_totals(const struct summary *summary, bool exact)
{
	printf("%" PRIu64 " event%s of %" PRIu64 " node%s, with %" PRIu64
	       " Epilog%s, from %.10s to %.10s.\n",
	       PLURAL(summary->events), PLURAL(summary->nodes), PLURAL(summary->epilogs),
	       summary->first_time, summary->last_time);
	if (summary->skipped_lines > 0)
		printf("Passed over %" PRIu64 " line%s that held no event.\n",
		       PLURAL(summary->skipped_lines));
	if (summary->has_unnamed)
		printf("The log counts some things without naming them. Not every table has those.\n");
	if (!exact)
		printf("There are too many things to remember, so some may be counted twice.\n");
}

static bool has_rows(const struct summary *summary, enum summary_part first, enum summary_part last)
{
	for (enum summary_part part = first; part <= last; part++)
		if (summary->parts[part].count > 0)
			return true;
	return false;
}

int summary_print_text(struct summary *summary)
{
	const char *went = summary->report_events == 0		       ? "went"
			   : summary->report_events == summary->events ? "would go"
								       : "went or would go";
	int rc = 0;

	print_totals(summary, summary_finish(summary));
	print_title(has_rows(summary, PART_KINDS, PART_KINDS) ? TEXT("What %s:", went)
							      : TEXT("Nothing %s.", went));
	for (enum summary_part part = PART_KINDS; part <= PART_PROBLEMS && rc == 0; part++) {
		if (part == PART_DRAINS)
			print_title(!has_rows(summary, PART_DRAINS, PART_PROBLEMS)
					    ? "No check failed, and no node had a problem."
				    : summary->report_events > 0
					    ? "Problems (in report mode no node is really drained):"
					    : "Problems:");
		rc = print_part(&summary->parts[part], &layouts[part]);
	}
	if (has_rows(summary, PART_SERVICES, PART_GUESSES)) {
		print_title("To spare what looks like a service, put these lines in conf.d:");
		(void)putchar('\n');
		print_suggestions(stdout, summary, PAGE_ROWS);
	}
	return rc;
}

static json_t *value_in(const struct tally_row *row, enum column column)
{
	char text[TEXT_MAX];

	if (column < COLUMN_UID)
		return json_string(text_in(text, row, column));
	return is_unknown(row, column) ? json_null()
				       : json_integer((json_int_t)number_in(row, column));
}

static json_t *part_to_json(const struct tally *tally, const struct layout *layout)
{
	json_auto_t *rows = json_array();
	struct tally_row row;

	for (size_t i = 0; get_row(tally, i, &row); i++) {
		json_t *object = json_object();
		int rc = json_array_append_new(rows, object);

		for (const struct field *field = layout->fields; field->column && rc == 0; field++)
			rc = json_object_set_new(object, field->key, value_in(&row, field->column));
		if (rc < 0)
			return NULL;
	}
	return take_pointer(rows);
}

static json_t *suggestions_to_json(struct summary *summary)
{
	auto_free char *text = NULL;
	size_t length = 0;
	auto_fclose FILE *out = open_memstream(&text, &length);
	if (!out)
		return NULL;

	print_suggestions(out, summary, MAX_SUGGESTIONS);
	return fflush(out) == 0 && !ferror(out) ? json_string(text) : NULL;
}

int summary_print_json(struct summary *summary)
{
	bool exact = summary_finish(summary);
	json_auto_t *document =
		json_pack("{sI sI sI sI sI ss ss sb}", "events", (json_int_t)summary->events,
			  "report_events", (json_int_t)summary->report_events, "epilogs",
			  (json_int_t)summary->epilogs, "nodes", (json_int_t)summary->nodes,
			  "skipped_lines", (json_int_t)summary->skipped_lines, "first",
			  summary->first_time, "last", summary->last_time, "exact", exact);
	int rc = json_object_set_new(document, "suggested", suggestions_to_json(summary));

	for (enum summary_part part = PART_KINDS; part <= PART_PROBLEMS && rc == 0; part++)
		rc = json_object_set_new(document, layouts[part].key,
					 part_to_json(&summary->parts[part], &layouts[part]));
	return output_json(rc == 0 ? take_pointer(document) : NULL);
}
