/*
 * A slot's own folder on its host. It holds MPI's session files and shared memory, so that two
 * slots of one host never meet and nothing outlasts the job, and the links by which this program
 * is started in its other roles, wherever HTCondor has put it.
 */
#pragma once

#define SCRATCH_VARIABLE "TIDYNODE_MPIRUN_SCRATCH"
#define SCRATCH_AGENT "tidynode-agent"
#define SCRATCH_RANK "tidynode-rank"
#define SCRATCH_HOSTS "hosts"

enum {
	SCRATCH_PATH_MAX = 64
};

struct scratch {
	char path[SCRATCH_PATH_MAX]; /* needs no quoting in a shell */
};

/* Returns 0 or -errno. */
int scratch_create(struct scratch *scratch);
void scratch_remove(const struct scratch *scratch);

/*
 * The socket between a slot's wrapper and its ranks, which find it through SCRATCH_VARIABLE. Each
 * returns a descriptor that the caller owns, or -errno.
 */
int scratch_listen(const struct scratch *scratch);
int scratch_connect(void);

/* The path of NAME in SCRATCH. Returns BUFFER. */
char *scratch_file(char buffer[static SCRATCH_PATH_MAX], const struct scratch *scratch,
		   const char *name);

/* The same, in a buffer that lives to the end of the enclosing block. */
#define SCRATCH_FILE(scratch, name) scratch_file((char[SCRATCH_PATH_MAX]){ 0 }, (scratch), (name))
