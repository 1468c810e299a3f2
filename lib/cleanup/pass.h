/* Work with one deadline and one event: a hook, an owed cleanup, a round of the reaper. */
#pragma once

#include "cleanup/site.h"
#include "ledger/debt.h"
#include "report/event.h"
#include "sys/deadline.h"

/* For a person who watches. Each member may be NULL. */
struct pass_audience {
	sweep_observer *observe; /* is called in a worker */
	void (*show_progress)(const struct sweep_tally *tally, void *data);
	void *data;
};

struct pass {
	struct site *site;
	const struct config *config;
	enum sweep_mode mode;
	struct deadline deadline;
	struct event event;
	struct pass_audience audience;

	uint32_t hook_job_id;	/* in a hook, the job that Slurm started it for; else 0 */
	bool prolog_missed;	/* that job has no record, so others may have none either */
	const struct job *over; /* a run that is over, whatever the ledger says; or NULL */
	bool faulted;		/* it met a reason to drain */
	bool new_fault;		/* one that was not known before */
};

#define auto_pass __attribute__((cleanup(pass_close)))

/*
 * Start PASS, which is zeroed. It acts if the mode is enforce, and is a dry run otherwise. Returns
 * 0 or -ENOMEM.
 */
int pass_open(struct pass *pass, struct site *site, const char *program, struct deadline deadline);

void pass_set_dry_run(struct pass *pass);

/* Whether it may remove anything: it acts, and by a configuration that is valid. */
bool pass_may_destroy(const struct pass *pass);

/* Whether that run is the one that PASS cleans up after, or an earlier one of its id. */
bool pass_knows_over(const struct pass *pass, uint32_t id, int64_t generation);

bool pass_has_scope(const struct pass *pass, enum config_scope scope);

/* Note a problem and, if the pass may destroy, record it as the fault CAUSE. */
void pass_fault(struct pass *pass, const char *cause, const char *text);
void pass_clear_fault(const struct pass *pass, const char *cause);

/* For work that is no hook and no check, which see to the drain themselves. */
void pass_drain_if_new_fault(struct pass *pass);

/* Record that DEBT is owed and WHY, or that it is paid. A dry run does neither. */
int pass_owe(struct pass *pass, struct debt *debt, const char *why);
void pass_paid(const struct pass *pass, const struct debt *debt);

/* Write the event, its line for syslog and the metrics. None of that can fail the work. */
void pass_report(struct pass *pass);

/* The metrics alone, for a run that has nothing to tell. */
void pass_count(struct pass *pass);

void pass_close(struct pass *pass);
