/* A run is work with one deadline and one event: a hook, an owed cleanup, a round of the reaper. */
#pragma once

#include "cleanup/settings.h"
#include "report/event.h"
#include "state/owed.h"
#include "sys/deadline.h"

enum run_caller {
	RUN_PROLOG,
	RUN_EPILOG,
	RUN_RETRY,
	RUN_SEARCH, /* of an OWED_SEARCH, in the background */
	RUN_AGE,
	RUN_REAPER,
	RUN_CHECK,
	RUN_CLEAN,
	RUN_STATUS,
};

struct run {
	enum run_caller caller;
	struct settings *settings;
	const struct config *config; /* that of the settings */
	const struct node *node;     /* likewise */
	enum sweep_mode mode;
	struct deadline deadline;
	struct event event;

	/* The hook's environment, also when its work is tried again later; or NULL. */
	char *const *variables;

	/* For a person who watches `tidynode clean`. Each may be NULL. */
	sweep_observer *observer; /* is called in a worker */
	void *observer_data;
	void (*show_progress)(const struct sweep_tally *tally);

	bool prolog_missed;	   /* a job has had no record, so others may have none either */
	const struct job *over;	   /* a job that is over, whatever the ledger says; or NULL */
	const struct job *cleaned; /* the job whose scope it has just finished, or NULL */
	bool work_failed;	   /* in a way that trying again soon is unlikely to mend */
	bool faulted;		   /* it met a reason to drain */
	bool new_fault;		   /* one that was not known before */
};

/* Start RUN, which is zeroed. It is a dry run unless the mode is enforce. Returns 0 or -ENOMEM. */
int run_open(struct run *run, struct settings *settings, enum run_caller caller,
	     struct deadline deadline);

void run_close(struct run *run);
#define auto_run __attribute__((cleanup(run_close)))

void run_set_dry_run(struct run *run);

/* Whether Slurm started it, as a Prolog or an Epilog. */
bool run_is_hook(const struct run *run);

/* Whether the mode is enforce. With an invalid configuration, that is the last valid one's. */
bool run_is_enforcing(const struct run *run);

/* Whether it may remove anything: it is enforcing, by a configuration that is valid. */
bool run_may_destroy(const struct run *run);

/* Whether that run of a job is the one that RUN cleans up after, or an earlier one of its id. */
bool run_knows_over(const struct run *run, uint32_t id, int64_t generation);

bool run_has_scope(const struct run *run, enum config_scope scope);

/* These keep tidynode's own records, which only a run that may destroy changes. */

/* Report a problem, and store it as the fault CAUSE. */
void run_set_fault(struct run *run, const char *cause, const char *text);
void run_clear_fault(const struct run *run, const char *cause);

/* Store OWED with the reason WHY and the run's variables, also if the configuration is invalid. */
int run_store_owed(struct run *run, struct owed *owed, const char *why);
void run_store_variables(const struct run *run, const struct owed *owed);
void run_drop_owed(const struct run *run, const struct owed *owed);

/* A hook clears a flag in report mode too, since its Prolog has set it. */
void run_clear_flag(const struct run *run, const char *name);

/* For a run that is no hook and no check, since those see to the drain themselves. */
void run_drain_if_new_fault(struct run *run);

/* Write the event, its line for syslog and the metrics. None of that can fail the work. */
void run_report(struct run *run);

/* The metrics alone, for a run that has nothing to tell. */
void run_count(struct run *run);
