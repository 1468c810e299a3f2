#include "evict/requeue.h"

#include <limits.h>
#include <string.h>

#include "sys/child.h"
#include "sys/file.h"
#include "sys/log.h"
#include "sys/scope.h"
#include "sys/units.h"

enum {
	/* A save waits for the answer, so it gets less time than an order. */
	ASK_TIMEOUT_MS = 2000,
	ORDER_TIMEOUT_MS = 5000,
};

/* The id of an array's last task also stands for the whole array. */
static char *job_id(char id[static TEXT_MAX])
{
	const char *array = getenv("SLURM_ARRAY_JOB_ID");
	const char *task = getenv("SLURM_ARRAY_TASK_ID");
	const char *job = getenv("SLURM_JOB_ID") ?: "";

	if (array && task && strcmp(array, job) == 0)
		return text_printed(id, "%s_%s", array, task);
	return text_printed(id, "%s", job);
}

/*
 * Run the Slurm command ARGV. It gets only the variables that lead it to the controller, because a
 * user's SQUEUE_* and SCANCEL_* would filter our job out. Returns whether it succeeded.
 */
static bool run(char *const argv[], int64_t timeout_ms, char output[static TEXT_MAX])
{
	auto_strings struct strings variables = { 0 };
	auto_strings struct strings words = { 0 };
	char path[PATH_MAX];

	(void)text_format(output, TEXT_MAX, "%s is not in PATH", argv[0]);
	if (file_search_path(path, getenv("PATH"), argv[0]) < 0 &&
	    file_search_path(path, "/usr/local/bin:/usr/bin", argv[0]) < 0)
		return false;
	for (char **variable = environ; *variable; variable++)
		if (text_after(*variable, "SLURM_CONF") || text_after(*variable, "SLURM_JWT=") ||
		    text_after(*variable, "LD_LIBRARY_PATH=") || text_after(*variable, "PATH="))
			(void)strings_add(&variables, *variable);
	for (char *const *word = argv; *word; word++)
		if (strings_add(&words, word == argv ? path : *word) < 0)
			return false;
	return strings_add(&words, NULL) == 0 && strings_add(&variables, NULL) == 0 &&
	       child_run_program(words.items, variables.items, deadline_in(timeout_ms), output,
				 TEXT_MAX) == 0;
}

/* However a job ends, it is COMPLETING for as long as this process lives. */
enum job_fate requeue_parse_fate(const char *output, int restarts)
{
	const char *line = strstr(output, "restarts=");
	char *rest = line ? TEXT("%s", line + strlen("restarts=")) : NULL;
	const char *count = strsep(&rest, " ");
	const char *state = strsep(&rest, " ");
	int64_t number;

	if (!rest || number_parse(count, 0, INT_MAX, &number) < 0)
		return FATE_UNKNOWN;
	if (number > restarts)
		return FATE_REQUEUED;
	if (strcmp(state, "COMPLETING") != 0 && strcmp(state, "CANCELLED") != 0)
		return strcmp(state, "RUNNING") == 0 ? FATE_RUNNING : FATE_UNKNOWN;
	return text_after(rest, "TimeLimit") ? FATE_TIME_LIMIT : FATE_CANCELLED;
}

enum job_fate requeue_ask_fate(const struct scheduler *scheduler)
{
	char id[TEXT_MAX];
	char output[TEXT_MAX];
	char *argv[] = { "squeue",
			 "--noheader",
			 "--states=all",
			 "--Format=JobID:0 restarts=,RestartCnt:0 ,State:0 ,Reason:0",
			 "--jobs",
			 job_id(id),
			 NULL };

	if (scheduler->kind != SCHEDULER_SLURM || !run(argv, ASK_TIMEOUT_MS, output))
		return FATE_UNKNOWN;
	return requeue_parse_fate(output, scheduler->restarts);
}

static bool order(char *const argv[])
{
	char output[TEXT_MAX];
	bool done = run(argv, ORDER_TIMEOUT_MS, output);

	if (!done)
		log_error("%s failed: %s", argv[0], output[0] ? text_trim(output) : "no answer");
	return done;
}

const char *requeue_job(const struct scheduler *scheduler)
{
	enum job_fate fate = requeue_ask_fate(scheduler);
	char id[TEXT_MAX];

	if (scheduler->kind != SCHEDULER_SLURM)
		return "not requeued, as this is not a Slurm job";
	if (fate == FATE_UNKNOWN)
		return "not requeued, as squeue does not tell whether the job was cancelled";
	if (fate == FATE_CANCELLED)
		return "not requeued, as the job was cancelled";
	if (fate == FATE_REQUEUED || order((char *[]){ "scontrol", "requeue", job_id(id), NULL }))
		return "requeued";
	return "could not be requeued";
}

const char *requeue_undo(const struct scheduler *scheduler)
{
	char id[TEXT_MAX];

	if (requeue_ask_fate(scheduler) == FATE_CANCELLED)
		return NULL;
	if (order((char *[]){ "scancel", job_id(id), NULL }))
		return "cancelled again, as the application had requeued the job";
	return "could not be cancelled again, and the application may have requeued the job";
}

bool requeue_only_step_was_ended(const struct scheduler *scheduler)
{
	char id[TEXT_MAX];
	char output[TEXT_MAX];
	char *argv[] = { "squeue",
			 "--noheader",
			 "--Format=JobID:0 =,State:0 ,PreemptTime:0 ,TimeUsed:0 ,TimeLeft:0",
			 "--jobs",
			 job_id(id),
			 NULL };
	const char *undisturbed = "=RUNNING N/A ";
	int64_t used_ms;
	int64_t left_ms;

	if (scheduler->kind != SCHEDULER_SLURM || !run(argv, ASK_TIMEOUT_MS, output))
		return false;
	char *times = strstr(output, undisturbed);
	if (!times)
		return false;
	times += strlen(undisturbed);
	const char *used = strsep(&times, " ");
	/* What is left may be "UNLIMITED". */
	return !times || duration_parse(used, &used_ms) < 0 ||
	       duration_parse(text_trim(times), &left_ms) < 0 || used_ms < left_ms;
}

bool requeue_signal_steps(int signal_number)
{
	struct scheduler scheduler;
	char id[TEXT_MAX];

	/* From inside a step, the signal would reach that step too. */
	scheduler_read(&scheduler);
	if (scheduler.kind != SCHEDULER_SLURM || strcmp(scheduler.step, BATCH_STEP) != 0)
		return false;
	(void)order((char *[]){ "scancel", "--quiet", "--state=RUNNING",
				TEXT("--signal=%d", signal_number), job_id(id), NULL });
	return true;
}
