/*
 * Arguments for a program whose caller can name it but cannot add to its command line. They travel
 * in a variable, as a record (sys/record.h) with one entry for each.
 */
#pragma once

#define PREPEND_VARIABLE "TIDYNODE_EVICT_PREPEND"
#define PREPEND_KIND "tidynode-arguments"
#define PREPEND_KEY "argument"
enum {
	PREPEND_VERSION = 1
};

/*
 * If the variable is set, unset it and put its arguments after (*ARGV)[0]. They last as long as the
 * program. Returns 0 or -errno.
 */
int prepend_arguments(int *argc, char ***argv);
