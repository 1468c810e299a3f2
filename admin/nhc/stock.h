/* NHC's stock checks. Each table ends with an empty row. */
#pragma once

#include "admin/nhc/line.h"

struct stock_check {
	const char *name;
	/* Write sections that fail when NHC's check does, or refuse the line. */
	void (*translate)(struct nhc_line *line);
	const char *refusal; /* why there is no such function */
};

extern const struct stock_check stock_hardware[];
extern const struct stock_check stock_files[];
extern const struct stock_check stock_processes[];
extern const struct stock_check stock_commands[];

/* Translate a line whose words are a program and its arguments. */
void stock_translate_program(struct nhc_line *line);
