/*
 * Sums by name, in fixed memory. When a tally is full, the half of its rows with the lowest counts
 * is added to one row for the rest. So the totals stay right, and the frequent names stay.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
	TALLY_ROWS = 4096,
	TALLY_NAME_SIZE = 128,
	TALLY_EXAMPLE_SIZE = 160,
};

struct tally_sums {
	uint64_t count;
	uint64_t processes; /* of that count */
	uint64_t bytes;
};

/* Its texts are printable ASCII, and end in "..." where they had to be cut. */
struct tally_row {
	char name[TALLY_NAME_SIZE];
	char example[TALLY_EXAMPLE_SIZE];
	struct tally_sums sums;
	uint64_t nodes;
};

/* Starts zeroed. */
struct tally {
	struct tally_row rows[TALLY_ROWS];
	size_t count;
	struct tally_sums rest;
	uint16_t index[2 * TALLY_ROWS]; /* a hash table of positions in rows, each plus one */
};

/* Add SUMS to the row for NAME, and return it. EXAMPLE replaces the row's unless it is "". */
struct tally_row *tally_add(struct tally *tally, const char *name, const char *example,
			    struct tally_sums sums);

/* Put the highest counts first, and keep at most KEPT rows, none with a count of 0. */
void tally_keep_highest(struct tally *tally, size_t kept);
