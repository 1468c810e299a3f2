/* Catching up: cleanups that are owed, and jobs whose Epilog never came. */
#pragma once

#include "cleanup/pass.h"
#include "cleanup/records.h"

/*
 * An Epilog's share: for a few seconds at most, pay the debts that are due, deciding afresh who is
 * present. Each has an event of its own, and a new fault is passed on to PASS. Failed actions and
 * set-ups are left to the next check.
 */
void settle_after_job(struct pass *pass);

struct upkeep {
	unsigned int lost_jobs;
	unsigned int debts_paid;
};

/*
 * What `tidynode check` does besides its checks: finds lost jobs, pays all debts, and starts the
 * reaper and the age scope. With RECORDS_CHANGE_NOTHING it only counts the lost jobs.
 */
struct upkeep settle_everything(struct pass *pass, enum records_mode mode);
