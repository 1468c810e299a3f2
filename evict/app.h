/* The application below a supervisor: which one it is, and so how it saves and resumes. */
#pragma once

#include "evict/description.h"
#include "evict/pattern.h"
#include "evict/proctree.h"

struct app {
	const struct evict_options *given;
	struct evict_options options;	/* those given, and what the description adds to them */
	struct description description; /* its name is empty if there is none */
	struct invocation invocation;
	bool supervised;    /* other supervisors, further down, see to the application */
	bool shielded;	    /* it was started with SIGTERM blocked */
	int64_t started_ns; /* when this attempt began, on the clock of snapshot.h */
};

/* Whether OPTIONS and the description that they name are sound. Logs why not. */
bool app_options_are_valid(const struct evict_options *options);

/*
 * Find out what the options and the words of the command tell. APP is to be freed whatever the
 * result. Returns 0, or -errno after logging it.
 */
int app_open(struct app *app, const struct evict_options *given, int rank);
void app_free(struct app *app);

/* Find out what the running processes tell, which replaces what the words did. */
void app_recognise(struct app *app, const struct proctree *tree);

/* Go by the words of the command again, as when no process is left to tell. */
void app_recognise_command(struct app *app);

/* Whether the process is one of the described application's. */
bool app_owns(const struct app *app, const struct proc_status *process);

/* Expand PATTERN, a value of the option NAME. Returns 0, or -ENOENT if it is NULL or has no value.
 */
int app_expand(const struct app *app, const char *name, const char *pattern,
	       char path[static PATH_MAX]);

/* Returns 0, also if there is none; -EISDIR or -EFBIG if it cannot be a stop file; or -errno. */
int app_remove_stop_file(struct app *app, char path[static PATH_MAX]);

/* Fill WORDS with the command as a rerun needs it, and then NULL. Returns 0 or -ENOMEM. */
int app_resume_command(struct app *app, struct strings *words);

/* Whether a rerun needs arguments that the application lacks, and that cannot be added here. */
bool app_cannot_resume(const struct app *app);
