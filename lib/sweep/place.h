/*
 * Open a configured folder one component at a time, trusting only what root alone could arrange.
 *
 * As long as every folder on the way is root's and closed to others' writes, mounts are crossed
 * and symbolic links followed. In a sticky folder such as /tmp, root's folders keep that trust
 * and root's mounts may be crossed. Anywhere else a link or a mount is an error.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

struct place {
	int fd;		     /* for reading */
	char path[PATH_MAX]; /* with links resolved */
	unsigned crossings;  /* grows wherever the way may have led to another mount */
	bool trusted; /* only root can have put it there, and can rename root's entries in it */
	bool sealed;  /* trusted, and only root can make entries in it */
};

void place_close(struct place *place);
#define auto_place __attribute__((cleanup(place_close)))
#define PLACE_NONE ((struct place){ .fd = -1 })

/*
 * Open the absolute PATH. Returns 0 or -errno: -ENOENT if it does not exist, -ENOTDIR or -ELOOP at
 * a link that is not trusted, -EXDEV at such a mount. Close PLACE in either case.
 */
int place_open(struct place *place, const char *path);

/* Move PLACE into its folder NAME, following no link. It stays where it is on an error. */
int place_enter(struct place *place, const char *name);

/* place_enter(), with whatever is to be done before and after. */
typedef int place_step(struct place *place, const char *name, void *data);

/* place_open(), taking each STEP in the caller's way. */
int place_walk(struct place *place, const char *path, place_step *step, void *data);

/* Close COPY and make it a copy of PLACE. Returns 0 or -errno. */
int place_copy(struct place *copy, const struct place *place);
