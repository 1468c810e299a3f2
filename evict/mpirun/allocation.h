/*
 * The slots that a scheduler has given the job. This is all that the rest of tidynode-mpirun knows
 * of the scheduler. Each scheduler has one file, whose job is to fill in a struct allocation and to
 * see to it that one tidynode-mpirun runs in every slot. From there on the slots find each other
 * through the shared folder.
 */
#pragma once

#include "evict/scheduler.h"
#include "sys/array.h"

#define PBS_TASK_OPTION "--pbs-task"

struct allocation {
	struct scheduler scheduler; /* its rank is this slot's number, and its size their count */
	char log_prefix[JOB_NAME_MAX]; /* names the folder of --keep-logs */
	int cpus;		       /* this slot's, or 0 if that is not known */
	const char *local_folder; /* one that the host's other slots can reach; NULL for /dev/shm */
	struct strings hosts;	  /* each slot's; only slot 0 knows them, and only under PBS */
};

/*
 * HTCondor's parallel universe starts the same command in every slot, so there is nothing to start.
 * Like pbs_find_slots(), it goes on from what scheduler_read() has found. Both return 0, or -EINVAL
 * after logging why the job cannot run and what to change.
 */
int htcondor_find_slots(struct allocation *allocation, const struct evict_options *options);

/* Say that a checkpoint may take TIMEOUT_MS, and warn of settings that would lose the job's work.
 */
void htcondor_announce(const struct allocation *allocation, const struct evict_options *options,
		       int64_t timeout_ms);

/* Whether the expression ON_EXIT_REMOVE seems to keep a job that exits with CODE in the queue. */
bool htcondor_reruns(const char *on_exit_remove, int code);

/* This also gives OPTIONS the defaults that differ under PBS. */
int pbs_find_slots(struct allocation *allocation, struct evict_options *options);
void pbs_announce(const struct allocation *allocation, int64_t timeout_ms);

/*
 * In slot 0, have the other slots started with ARGV, by way of the gang's FOLDER. This does not
 * wait: the gang finds out which of them never come. Returns 0 or -errno.
 */
int pbs_start_slots(const struct allocation *allocation, const char *folder, int argc, char **argv);

/* What pbsdsh starts on each host, with PBS_TASK_OPTION as its first argument. */
int pbs_task_main(char **argv);
