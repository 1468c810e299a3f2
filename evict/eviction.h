/* What all of evict/ speaks of: why a job has to leave, and what came of its checkpoint. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/signalfd.h>

enum {
	NOT_GIVEN = -1,
	NO_RANK = -1,
	GANG_SIZE_MAX = 1000000,
	JOB_NAME_MAX = 96,
	EVICTION_HOST_MAX = 72,
	EVICTION_TEXT_MAX = 1024,
};

enum {
	EXIT_EVICTED = 85,
	EXIT_UNSAVED = 124, /* evicted with no confirmed checkpoint, and not to be rerun */
	EXIT_BAD_OPTIONS = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
	EXIT_MPIRUN_EVICTED = 143,
};

enum eviction_reason {
	EVICTION_NONE,
	EVICTION_SIGNAL,
	EVICTION_LIMIT,	  /* --before-limit */
	EVICTION_REQUEST, /* --request */
	EVICTION_LOST,	  /* a member's heartbeat stopped */
	EVICTION_ABSENT,  /* a member never started */
	EVICTION_FOLDER,  /* the gang's folder was removed, or taken over by another attempt */
};

struct eviction {
	enum eviction_reason reason;
	int signal;
	int sender; /* the pid that sent the signal, or 0 */
	int rank;   /* the member that it happened to, or NO_RANK */
	char host[EVICTION_HOST_MAX];
};

/* From best to worst: a gang's result is the greatest of its members' results. */
enum checkpoint_result {
	CHECKPOINT_NONE,
	CHECKPOINT_FINISHED, /* the work was done, so there was nothing to save */
	CHECKPOINT_CONFIRMED,
	CHECKPOINT_FAILED,
	CHECKPOINT_UNHANDLED,
	CHECKPOINT_TIMED_OUT,
};

/* An eviction that happens on this host. */
struct eviction eviction_here(enum eviction_reason reason, int rank);
struct eviction eviction_by_signal(const struct signalfd_siginfo *info, int rank);

/* "SIGTERM from pid 7 to rank 2 on n3", "a lost member at rank 1 on n2". Returns BUFFER. */
char *eviction_describe(char buffer[static EVICTION_TEXT_MAX], const struct eviction *eviction);

/* "confirmed", "timed out". */
const char *checkpoint_result_name(enum checkpoint_result result);

/* "exited with code 3", "was killed by SIGSEGV". Returns BUFFER. */
char *wait_status_describe(char buffer[static EVICTION_TEXT_MAX], int wait_status);

/* The status as a shell reports it: the exit code, or 128 plus the signal. */
int wait_status_code(int wait_status);

/* Each gives its text in a buffer that lives to the end of the enclosing block. */
#define EVICTION_TEXT(eviction) eviction_describe((char[EVICTION_TEXT_MAX]){ 0 }, (eviction))
#define WAIT_STATUS_TEXT(status) wait_status_describe((char[EVICTION_TEXT_MAX]){ 0 }, (status))

/* Add BYTES to a 32-bit FNV-1a hash that began as FNV1A_START. Stored files depend on it. */
#define FNV1A_START UINT32_C(2166136261)
uint32_t fnv1a(uint32_t hash, const char *bytes, size_t length);
