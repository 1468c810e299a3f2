/* How a check's last run since the boot went. Kept only for those checks that need it. */
#pragma once

#include "config/config.h"
#include "drain/fault.h"

/* Times in _ms are those of proc_uptime_ms(). A time is 0 for never. */
struct check_record {
	int64_t started_ms; /* in the background, whether or not that run finished */
	int64_t ended_ms;   /* the last run that passed or failed */
	int64_t ended_s;    /* the same as a time of day */
	int64_t repairs;    /* how many have worked */
	bool running;	    /* in the background, unless that process was killed */
	bool failed;
	char text[FAULT_TEXT_MAX];
};

/* All zero if there is none that can be read. */
struct check_record check_record_load(const struct config_check *check);

/* Returns 0 or -errno. */
int check_record_store(const struct config_check *check, const struct check_record *last);
