/* Catching up: cleanups that are owed, and jobs whose Epilog never came. */
#pragma once

#include "cleanup/pass.h"
#include "cleanup/records.h"

/*
 * Pay the debts that are due, deciding afresh who is present. Each debt has an event of its own; a
 * new fault is passed on to PASS. In an Epilog this takes a few seconds at most, and leaves failed
 * actions and set-ups to the next check. Returns how many debts were paid.
 */
unsigned int settle_debts(struct pass *pass);

struct upkeep {
	unsigned int lost_jobs;
	unsigned int debts_paid;
};

/*
 * What `tidynode check` does besides its checks: finds lost jobs, pays all debts, and starts the
 * reaper and the age scope. With RECORDS_CHANGE_NOTHING it only counts the lost jobs.
 */
struct upkeep settle_everything(struct pass *pass, enum records_mode mode);
