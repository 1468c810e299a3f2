/* Why a job has to leave, and what came of its save. */
#pragma once

#include <stddef.h>

enum {
	EVICTION_HOST_MAX = 72,
	EVICTION_TEXT_MAX = 1024,
	NO_RANK = -1,
};

enum eviction_reason {
	EVICTION_NONE,
	EVICTION_SIGNAL,
	EVICTION_LIMIT,	  /* --before-limit */
	EVICTION_REQUEST, /* --request */
	EVICTION_LOST,	  /* a member fell silent */
	EVICTION_ABSENT,  /* a member never started */
	EVICTION_FOLDER,  /* the gang's folder was removed, or taken by another run */
};

struct eviction {
	enum eviction_reason reason;
	int signal;
	int sender; /* the signal's, or 0 */
	int rank;   /* the member that it happened to, or NO_RANK */
	char host[EVICTION_HOST_MAX];
};

/* From best to worst: a gang's result is the greatest of its members'. */
enum save_result {
	SAVE_NONE,
	SAVE_FINISHED, /* the work was done, so there was nothing to save */
	SAVE_CONFIRMED,
	SAVE_FAILED,
	SAVE_UNHANDLED,
	SAVE_TIMED_OUT,
};

/* An eviction that happens here and now, on this host. */
struct eviction eviction_here(enum eviction_reason reason, int rank);

/* "SIGTERM from pid 7 to rank 2 on n3", "the loss of rank 1 on n2". Returns BUFFER. */
char *eviction_describe(char buffer[static EVICTION_TEXT_MAX], const struct eviction *eviction);

/* "confirmed", "timed out". */
const char *save_result_name(enum save_result result);

/* "exited with code 3", "was killed by SIGSEGV". Returns BUFFER. */
char *wait_status_describe(char buffer[static EVICTION_TEXT_MAX], int wait_status);

/* As a shell reports it: the exit code, or 128 and the signal. */
int wait_status_code(int wait_status);

/* Each in a buffer that lives to the end of the enclosing block. */
#define EVICTION_TEXT(eviction) eviction_describe((char[EVICTION_TEXT_MAX]){ 0 }, (eviction))
#define WAIT_STATUS_TEXT(status) wait_status_describe((char[EVICTION_TEXT_MAX]){ 0 }, (status))
