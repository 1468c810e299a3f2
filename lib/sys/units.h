/*
 * Numbers, durations, sizes and booleans as people write them. Case and surrounding spaces do not
 * matter. A parser returns 0, -EINVAL for another kind of text, or -ERANGE.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A whole number from MIN to MAX. Always decimal: 01000 is a thousand. */
int number_parse(const char *text, int64_t min, int64_t max, int64_t *number);

/*
 * "250ms", "1.5h", "7 days", "1h30m", "1:30:00" or "2-12:00:00". A bare number is seconds. "1:30"
 * is refused: Slurm would read minutes and seconds, and most people hours and minutes.
 */
int duration_parse(const char *text, int64_t *duration_ms);

/* "512", "8G", "8GB", "8 GiB" or "1.5T". As in Slurm, every unit is a power of 1024. */
int size_parse(const char *text, uint64_t *bytes);

/* "5%" or "2.5 %", up to 100. */
int percent_parse(const char *text, double *percent);

/* yes, y, true, on or 1; no, n, false, off or 0. */
int boolean_parse(const char *text, bool *value);

enum {
	UNITS_TEXT_MAX = 48
};

/* Exact, so that it reads back: "1h30m", "2s500ms". Returns BUFFER. */
char *duration_format(char buffer[static UNITS_TEXT_MAX], int64_t duration_ms);

/* Rounded, for people: "512 B", "1.5 GiB". Returns BUFFER. */
char *size_format(char buffer[static UNITS_TEXT_MAX], uint64_t bytes);

/* The same, in a buffer that lives to the end of the enclosing block. */
#define DURATION_TEXT(duration_ms) duration_format((char[UNITS_TEXT_MAX]){ 0 }, (duration_ms))
#define SIZE_TEXT(bytes) size_format((char[UNITS_TEXT_MAX]){ 0 }, (bytes))
