/* What is known of one job id on this node, and what follows from it. Pure. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "ledger/job.h"

enum {
	RESIDENT_NEVER = -1
};

enum controller_word {
	WORD_NOT_ASKED,
	WORD_RUNNING, /* or suspended */
	WORD_COMPLETING,
	WORD_GONE,
};

struct resident {
	uint32_t id; /* 0 for a cgroup whose SLUID is in no record */
	char sluid[JOB_SLUID_MAX];
	uid_t uid; /* or JOB_UID_UNKNOWN */

	bool recorded;	  /* a run of it is live in the ledger */
	bool ending;	  /* an Epilog is at its job scope */
	bool own;	  /* we are cleaning up after it */
	int64_t ended_ms; /* when its last Epilog began */

	bool in_cgroup;		  /* its cgroup has a process */
	bool of_other_slurmd;	  /* and bears another node's name */
	int64_t stepd_started_ms; /* of the newest step daemon that answers */

	enum controller_word word;
	int64_t asked_ms;
	bool half_blind; /* cgroups or step daemons could not all be looked at */
};

bool resident_is_live(const struct resident *resident);

/* Whether nothing of it runs that Slurm still looks after. */
bool resident_is_silent(const struct resident *resident);

/* Whether only its record speaks for it, so that the controller's word would settle it. */
bool resident_shows_no_life(const struct resident *resident);

/* Whether it is live although no Prolog recorded it. */
bool resident_is_unrecorded(const struct resident *resident);
