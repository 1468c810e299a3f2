/* Writing the sections that a line of an nhc.conf becomes. Keys go to the one opened last. */
#pragma once

#include "admin/nhc/line.h"

/* Whether a section of KIND with TITLE has been written for the same nodes as LINE's. */
bool section_exists(const struct nhc_line *line, const char *kind, const char *title);

/* TITLE is NULL for a kind that takes none. */
void section_open(struct nhc_line *line, const char *kind, const char *title);

/* Close LINE's last section, if it has one. */
void section_close(struct nhc_line *line);

/* A number or a word of ours, which needs no quotes. */
void section_set(struct nhc_line *line, const char *key, const char *format, ...) printf_like(3);

void section_set_number(struct nhc_line *line, const char *key, uint64_t number);
void section_set_kib(struct nhc_line *line, const char *key, uint64_t kib);

/* Give a check that may block the time that NHC has for the whole file. */
void section_set_whole_timeout(struct nhc_line *line);

/* These write nothing for a TEXT that is NULL or empty, or for an empty list. */
void section_set_text(struct nhc_line *line, const char *key, const char *text);
void section_set_list(struct nhc_line *line, const char *key, char *const items[], size_t count);

/* Write the key repair, whose program and arguments are the others. */
#define SECTION_SET_REPAIR(line, ...)                                      \
	section_set_list((line), "repair", (char *const[]){ __VA_ARGS__ }, \
			 sizeof((char *const[]){ __VA_ARGS__ }) / sizeof(char *))
