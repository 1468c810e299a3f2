/*
 * Whole files and folders, by descriptor. DIR_FD may be AT_FDCWD. Failures are -errno. Reading
 * never blocks on a FIFO, and what is read gets a terminating NUL.
 */
#pragma once

#include <dirent.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "sys/array.h"

/* Read a file into BUFFER. Returns its length, or -EFBIG when it and a NUL do not fit. */
ssize_t file_read(int dir_fd, const char *name, char *buffer, size_t size);

/* Read up to MAX_BYTES into *TEXT, which the caller frees. Returns the length, or -EFBIG. */
ssize_t file_load(int dir_fd, const char *name, size_t max_bytes, char **text);
ssize_t file_load_fd(int fd, size_t max_bytes, char **text);

int file_write_all(int fd, const void *data, size_t length);

/* Write TEXT to a file that exists, as the controls in /proc and /sys want it. */
int file_write(int dir_fd, const char *name, const char *text);

enum file_durability {
	FILE_CACHED,  /* may be lost, or left empty, by a power cut */
	FILE_DURABLE, /* on disk on return, name and all; DIR_FD must be open for reading */
};

/*
 * Create or replace NAME, which holds no slash, so that a reader sees the old or the new contents
 * whole. The temporary name starts with a dot and ends in .tmp, so that no reader of NAME's kind of
 * file picks it up.
 */
int file_replace(int dir_fd, const char *name, const void *data, size_t length, mode_t mode,
		 enum file_durability durability);

/* The process that file_replace() made NAME for, or 0 if it is no such temporary name. */
pid_t file_draft_writer(const char *name);

/* Whether PATH is a regular file that the caller may execute. */
bool file_is_executable(const char *path);

/* Find the program NAME in FOLDERS, a list such as $PATH or NULL. Returns 0 or -ENOENT. */
int file_search_path(char path[static PATH_MAX], const char *folders, const char *name);

/* Open a folder for reading. Returns NULL with errno set. */
DIR *folder_open(int dir_fd, const char *name);

/* Set *NAME to the next entry whose name does not start with a dot. Returns 1, or 0 at the end. */
int folder_next(DIR *dir, const char **name);

/* Add to NAMES each entry of the folder NAME that does not start with a dot. */
int folder_list(int dir_fd, const char *name, struct strings *names);

/* Make the folder PATH with MODE, and any missing parents with PARENT_MODE, as mkdir -p does. */
int folder_make_with_parents(const char *path, mode_t mode, mode_t parent_mode);

/* False also if it cannot be opened. */
bool folder_is_empty(int fd);

/* Close every descriptor from FIRST up. */
void descriptors_close_from(int first);
