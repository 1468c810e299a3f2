/*
 * Records that should outlive a reboot, by any key. A full or read-only /var is itself a reason to
 * drain, so what cannot be written there is kept in /run. SHELF names a folder in both places.
 * Failures are -errno.
 */
#pragma once

#include <limits.h>

#include "sys/record.h"

enum {
	STORE_VERSION = 1
};

/* A readable file name that differs from key to key. Returns BUFFER. */
char *store_file_name(char buffer[static NAME_MAX + 1], const char *key);
#define STORE_FILE_NAME(key) store_file_name((char[NAME_MAX + 1]){ 0 }, (key))

/* A record's kind is its shelf. */
int store_load(const char *shelf, const char *key, struct record *record);
int store_save(const char *shelf, const char *key, const struct record *record);
int store_remove(const char *shelf, const char *key);

/* As state_each(). A key can come twice, its newer record first. */
int store_each(const char *shelf, int (*visit)(int dir_fd, const char *name, void *data),
	       void *data);
