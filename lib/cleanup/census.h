/* The jobs here, by the ledger, the cgroups, the step daemons and, if asked, the controller. */
#pragma once

#include "cleanup/pass.h"
#include "cleanup/resident.h"

enum census_depth {
	CENSUS_LOCAL,	   /* the records, and signs of life of the jobs with no live one */
	CENSUS_THOROUGH,   /* and of those that have one */
	CENSUS_CONTROLLER, /* CENSUS_LOCAL, and the controller's word on each */
};

struct census {
	struct resident *residents;
	size_t count;
	char blind_spot[TEXT_MAX]; /* what could not be looked at here, or "" */
	char error[TEXT_MAX];	   /* why census_take() failed */
	bool prolog_at_alloc;	   /* as the controller says */
};

#define auto_census __attribute__((cleanup(census_free)))

/* Fill CENSUS, which is zeroed or was taken before. Returns 0 or -errno. */
int census_take(const struct pass *pass, enum census_depth depth, struct census *census);

void census_free(struct census *census);

/* The job ID or, if that is 0, SLUID. NULL if there is none. */
struct resident *census_find(const struct census *census, uint32_t id, const char *sluid);
