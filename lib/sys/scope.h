/* Resources that are released when their variable leaves its scope. */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define auto_close __attribute__((cleanup(close_fdp)))
#define auto_closedir __attribute__((cleanup(close_dirp)))
#define auto_fclose __attribute__((cleanup(close_filep)))
#define auto_free __attribute__((cleanup(free_pointerp)))
#define auto_glob __attribute__((cleanup(globfree)))

static inline void close_fdp(int *fd)
{
	if (*fd >= 0)
		(void)close(*fd);
	*fd = -1;
}

static inline void close_dirp(DIR **dir)
{
	if (*dir)
		(void)closedir(*dir);
}

static inline void close_filep(FILE **file)
{
	if (*file)
		(void)fclose(*file);
}

static inline void free_pointerp(void *pointer)
{
	free(*(void **)pointer);
}

/* Hand a scoped descriptor on to a new owner. */
static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

/* Hand a scoped pointer on to a new owner. */
#define take_pointer(variable)                            \
	({                                                \
		__typeof__(variable) taken_ = (variable); \
		(variable) = NULL;                        \
		taken_;                                   \
	})
