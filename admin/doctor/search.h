/* Looking through the files of other programs. What cannot be read counts as empty. */
#pragma once

#include <stdbool.h>

/* LINE is trimmed and not empty. Returning true ends the search. */
typedef bool search_visitor(char *line, void *data);

/* Visit each line of the regular file PATH. Returns whether VISIT ended the search. */
bool search_file(const char *path, search_visitor *visit, void *data);

/* The same for each file that matches PATTERN, which may use braces. */
bool search_files(const char *pattern, search_visitor *visit, void *data);

/* A visitor that ends the search at the text WORDS, outside a comment. */
bool search_mentions(char *line, void *words);
