/*
 * One run of a job on this node, as the Prolog records it. A requeued job keeps its id, so a run is
 * named by id and generation. The same record is stored twice: in the ledger, which says who is
 * here now, and as an owed cleanup (state/owed.h), which outlives a reboot.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "state/scratch.h"
#include "state/setup.h"
#include "state/state.h"
#include "sys/record.h"

enum {
	JOB_USER_MAX = 256,
	JOB_HOLDER_MAX = 64,
	JOB_SLUID_MAX = 32
};

#define JOB_ID_LIMIT (UINT32_MAX - 2) /* Slurm gives the two above it other meanings */
#define JOB_UID_LIMIT (UINT32_MAX - 1)
#define JOB_UID_UNKNOWN ((uid_t)-1)

enum job_state {
	JOB_LIVE,
	JOB_ENDING, /* its Epilog has begun */
	JOB_ENDED,  /* its Epilog is over, but its step daemon or a stuck process may remain */
};

/* The steps of the Epilog that are still to be done for a run. */
enum epilog_step {
	STEP_PROCESSES = 1 << 0,
	STEP_SCRATCH = 1 << 1,
	STEP_ACTIONS = 1 << 2,
	STEP_OWNER = 1 << 3, /* the user and idle scopes */
	STEP_PRIVATE = 1 << 4,
	STEP_BEFORE_CLEANUP = 1 << 5, /* the actions that need the folders */
	STEP_UNKEPT = 1 << 6,	      /* the scratch folders that are SCRATCH_UNKEPT */
	STEP_GPUS = 1 << 7,
};

#define STEP_ALL                                                                    \
	(STEP_PROCESSES | STEP_SCRATCH | STEP_ACTIONS | STEP_OWNER | STEP_PRIVATE | \
	 STEP_BEFORE_CLEANUP | STEP_UNKEPT)
#define STEP_ALL_OF(job) (STEP_ALL | ((job)->gpus ? STEP_GPUS : 0))

#define JOB_GPUS_UNKNOWN UINT64_MAX

struct job {
	uint32_t id;
	int64_t generation; /* microseconds since 1970 when it was first recorded */
	int64_t restarts;   /* as Slurm told the Prolog, or -1 */
	uid_t uid;
	gid_t gid;
	char user[JOB_USER_MAX];   /* "" if unknown */
	char sluid[JOB_SLUID_MAX]; /* "" before Slurm 25.11 */
	uint64_t gpus;		   /* bit N is set if SLURM_JOB_GPUS has N */
	enum job_state state;
	bool damaged;	  /* an unreadable record: only id, generation, uid and state are known */
	int64_t ended_ms; /* proc_uptime_ms() when it stopped being live */
	unsigned int steps_left;
	struct scratch scratch[SCRATCH_MAX]; /* the untitled one, and then the titled ones */
	int64_t keep_until_s; /* those that are SCRATCH_OF_JOB stay until this time of day */
	struct setup setup;
};

/* The file that pins a job's IPC namespace is in here. */
#define JOB_IPC_PINS STATE_RUNTIME "/ipc"

/* That file's name, and that of the root-only holder of each of the job's private folders. */
#define JOB_HOLDER_PREFIX ".tidynode-job-"
#define JOB_HOLDER(job) job_holder((char[JOB_HOLDER_MAX]){ 0 }, (job))
char *job_holder(char buffer[static JOB_HOLDER_MAX], const struct job *job);

const char *job_state_name(enum job_state state);

/* TEXT may be NULL. Returns 0 or -EINVAL. */
int job_state_parse(const char *text, enum job_state *state);

/* TEXT is the value of SLURM_JOB_GPUS, or NULL. What cannot be read gives JOB_GPUS_UNKNOWN. */
uint64_t job_gpus_parse(const char *text);

/* The generation of a run that is recorded now. */
int64_t job_next_generation(void);

/* Add JOB's fields to a record that is being written, or take them from a parsed one. */
void job_put(struct record *record, const struct job *job);
int job_get(const struct record *record, struct job *job);

bool job_has_any_scratch(const struct job *job);

/* Whether JOB has a scratch folder with that LIFE. */
bool job_has_scratch(const struct job *job, enum scratch_life life);

/* Until when JOB's scratch stays, if the job ends now or has ended; or 0. */
int64_t job_kept_until_s(const struct job *job);

/* The user's name, escaped, or else "uid N". The buffer lives to the end of the enclosing block. */
#define JOB_OWNER(job) job_owner((char[JOB_USER_MAX]){ 0 }, (job))
char *job_owner(char buffer[static JOB_USER_MAX], const struct job *job);
