#include "admin/history/tally.h"

#include <string.h>

#include "sys/scope.h"
#include "sys/text.h"

static void copy_printable(char *buffer, size_t size, const char *text)
{
	if (text_copy(buffer, size, text) < 0)
		(void)text_copy(buffer + size - sizeof("..."), sizeof("..."), "...");
	for (; *buffer; buffer++)
		if (*buffer < ' ' || *buffer > '~')
			*buffer = '?';
}

static void add_sums(struct tally_sums *total, struct tally_sums sums)
{
	total->count += sums.count;
	total->processes += sums.processes;
	total->bytes += sums.bytes;
}

/* The entry of the index that has NAME, or else the empty one where it belongs. */
static uint16_t *find_entry(struct tally *tally, const char *name)
{
	for (uint64_t hash = text_hash(name);; hash++) {
		uint16_t *entry = &tally->index[hash % ARRAY_SIZE(tally->index)];

		if (*entry == 0 || strcmp(tally->rows[*entry - 1].name, name) == 0)
			return entry;
	}
}

static int compare_rows(const void *one, const void *other)
{
	const struct tally_row *first = one;
	const struct tally_row *second = other;

	if (first->sums.count != second->sums.count)
		return first->sums.count > second->sums.count ? -1 : 1;
	return strverscmp(first->name, second->name);
}

void tally_keep_highest(struct tally *tally, size_t kept)
{
	qsort(tally->rows, tally->count, sizeof(*tally->rows), compare_rows);
	while (tally->count > kept ||
	       (tally->count > 0 && tally->rows[tally->count - 1].sums.count == 0))
		add_sums(&tally->rest, tally->rows[--tally->count].sums);

	memset(tally->index, 0, sizeof(tally->index));
	for (size_t i = 0; i < tally->count; i++)
		*find_entry(tally, tally->rows[i].name) = (uint16_t)(i + 1);
}

struct tally_row *tally_add(struct tally *tally, const char *name, const char *example,
			    struct tally_sums sums)
{
	char key[TALLY_NAME_SIZE];

	copy_printable(key, sizeof(key), name);
	if (tally->count == TALLY_ROWS && *find_entry(tally, key) == 0)
		tally_keep_highest(tally, TALLY_ROWS / 2);

	uint16_t *entry = find_entry(tally, key);
	if (*entry == 0) {
		struct tally_row *added = &tally->rows[tally->count++];

		*added = (struct tally_row){ 0 };
		(void)text_copy(added->name, sizeof(added->name), key);
		*entry = (uint16_t)tally->count;
	}

	struct tally_row *row = &tally->rows[*entry - 1];
	add_sums(&row->sums, sums);
	if (*example)
		copy_printable(row->example, sizeof(row->example), example);
	return row;
}
