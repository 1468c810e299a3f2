#include "evict/scheduler.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>

#include "evict/classad.h"
#include "evict/eviction.h"
#include "evict/pbs_job.h"
#include "evict/proctree.h"
#include "slurm/conf.h"
#include "sys/file.h"
#include "sys/log.h"
#include "sys/scope.h"
#include "sys/text.h"
#include "sys/units.h"

enum {
	HASH_TEXT_BYTES = sizeof("-ffffffff"),
	GLOBAL_ID_MAX = 512,
	PROC_FILE_MAX_BYTES = 16 << 20,
	/* The schedulers' defaults. */
	SLURM_KILL_WAIT_S = 30,
	HTCONDOR_KILLING_TIMEOUT_S = 30,
	HTCONDOR_VACATE_TIME_S = 600,
	PBS_KILL_DELAY_MS = 10 * 1000,
	UNSCHEDULED_TIMEOUT_MS = 55 * 60 * 1000,
	/*
	 * The margin is the part of the kill wait that is kept for killing what is left, leaving
	 * the gang and exiting.
	 */
	MARGIN_SHARE = 10,
	MARGIN_MIN_MS = 1500,
	MARGIN_MAX_MS = 10000,
};

/*
 * The process that slurmstepd started: the batch script or a task of srun, and so this process or
 * one of its ancestors. sbatch and srun pass on the whole environment of the submitting shell,
 * with the variables of whatever step or MPI rank that shell ran in. This process shows which of
 * them are such leftovers.
 */
struct slurm_task {
	pid_t pid;	   /* 0 if it is not known */
	char *environment; /* as it was started; each entry ends in a NUL */
	size_t length;
};

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && value[0] ? value : NULL;
}

static int64_t number_in(const char *name, int64_t max)
{
	const char *text = variable(name);
	int64_t number;

	return text && number_parse(text, 0, max, &number) == 0 ? number : NOT_GIVEN;
}

static ssize_t load_proc_file(pid_t pid, const char *name, char **text)
{
	return file_load(AT_FDCWD, TEXT("/proc/%d/%s", pid, name), PROC_FILE_MAX_BYTES, text);
}

static bool proc_file_contains(pid_t pid, const char *name, const char *wanted)
{
	auto_free char *text = NULL;

	return load_proc_file(pid, name, &text) > 0 && strstr(text, wanted);
}

/* The caller frees the environment. */
static struct slurm_task find_slurm_task(void)
{
	struct slurm_task task = { 0 };
	pid_t pid = (pid_t)number_in("SLURM_TASK_PID", INT_MAX);

	if (pid > 0 && (pid == getpid() || pid_is_ancestor(pid))) {
		ssize_t length = load_proc_file(pid, "environ", &task.environment);
		task.pid = length > 0 ? pid : 0;
		task.length = (size_t)MAX(length, 0);
	}
	return task;
}

/* Whether the variable NAME is set, or unset, just as it was when Slurm started TASK. */
static bool is_unchanged_since(const struct slurm_task *task, const char *name)
{
	const char *now = getenv(name);

	for (size_t at = 0; at < task->length; at += strlen(task->environment + at) + 1) {
		const char *rest = text_after(task->environment + at, name);
		if (rest && *rest == '=')
			return now && strcmp(now, rest + 1) == 0;
	}
	return task->pid != 0 && !now;
}

/*
 * Only slurmstepd's title and the name of the cgroup tell a batch script from a task for certain.
 * hidepid hides the title, and not every site has cgroups.
 */
static bool is_batch_script(const struct slurm_task *task)
{
	struct proc_status status;

	return (pid_read_status(task->pid, &status) &&
		proc_file_contains(status.parent, "cmdline", ".batch")) ||
	       (variable("SLURM_TASK_PID") &&
		proc_file_contains(getpid(), "cgroup", "/step_batch"));
}

void scheduler_safe_name(char *name, size_t size, const char *text)
{
	bool changed = text_copy(name, size - HASH_TEXT_BYTES, text) < 0;

	for (char *at = name; *at; at++) {
		if (!isalnum((unsigned char)*at) && !strchr("._-", *at)) {
			*at = '_';
			changed = true;
		}
	}
	if (changed)
		(void)text_append(name, size, "-%08" PRIx32,
				  fnv1a(FNV1A_START, text, strlen(text)));
}

static void name_job(struct scheduler *scheduler, const char *first, const char *second)
{
	char text[2 * GLOBAL_ID_MAX];

	(void)text_format(text, sizeof(text), "%s-%s", first, second);
	scheduler_safe_name(scheduler->job, sizeof(scheduler->job), text);
}

static bool parent_is_stepd(void)
{
	struct proc_status parent;

	/* A parent that hidepid hides is another user's, so it is not the job's shell. */
	return !pid_read_status(getppid(), &parent) || text_after(parent.name, "slurmstepd");
}

static int64_t slurm_kill_wait_ms(void)
{
	auto_slurmconf struct slurmconf conf = { 0 };
	int64_t seconds;

	/* An include that the user cannot read does not spoil what was read before it. */
	(void)slurmconf_load(&conf, slurmconf_locate());
	if (number_parse(slurmconf_get(&conf, "KillWait") ?: "", 0, UINT16_MAX, &seconds) < 0)
		seconds = SLURM_KILL_WAIT_S;
	return seconds * 1000;
}

static void read_slurm(struct scheduler *scheduler)
{
	/* From 26.05 on, a batch script and the shell of salloc have a negative step id. */
	const char *step = variable("SLURM_STEP_ID");
	bool numbered = number_in("SLURM_STEP_ID", INT_MAX) != NOT_GIVEN;

	scheduler->kind = SCHEDULER_SLURM;
	name_job(scheduler, "slurm", variable("SLURM_JOB_ID"));
	scheduler_safe_name(scheduler->step, sizeof(scheduler->step), numbered ? step : BATCH_STEP);
	scheduler->restarts = (int)MAX(number_in("SLURM_RESTART_COUNT", INT_MAX), 0);
	scheduler->kill_wait_ms = slurm_kill_wait_ms();
	scheduler->start_s = number_in("SLURM_JOB_START_TIME", UINT32_MAX);
	scheduler->end_s = number_in("SLURM_JOB_END_TIME", UINT32_MAX);
	scheduler->under_stepd = parent_is_stepd();
}

/* GlobalJobId is SCHEDD#CLUSTER.PROC#TIME. The nodes of a parallel job may differ in PROC. */
static void name_htcondor_job(struct scheduler *scheduler, const char *job_ad, bool parallel)
{
	char schedd[GLOBAL_ID_MAX];
	char id[GLOBAL_ID_MAX + 2 * UNITS_TEXT_MAX];
	const char *spool = variable("_CONDOR_REMOTE_SPOOL_DIR");
	int64_t cluster;
	int64_t proc = 0;

	if (classad_number(job_ad, "ClusterId", &cluster) < 0) {
		if (spool)
			name_job(scheduler, "condor", basename(spool));
		return;
	}
	if (!parallel)
		(void)classad_number(job_ad, "ProcId", &proc);
	(void)classad_string(job_ad, "GlobalJobId", schedd, sizeof(schedd));
	*strchrnul(schedd, '#') = '\0';
	(void)text_format(id, sizeof(id), "%" PRId64 ".%" PRId64 "%s%s", cluster, proc,
			  schedd[0] ? "-" : "", schedd);
	name_job(scheduler, "condor", id);
}

static bool is_working_folder(const char *path)
{
	auto_free char *here = getcwd(NULL, 0);

	return path && here && strcmp(path, here) == 0;
}

static int64_t seconds_in(const char *ad, const char *name, int64_t otherwise)
{
	int64_t seconds;

	return classad_number(ad, name, &seconds) == 0 ? MIN(seconds, INT_MAX) : otherwise;
}

static int64_t htcondor_kill_wait_ms(const char *job_ad, bool parallel)
{
	auto_free char *machine_ad = classad_load("_CONDOR_MACHINE_AD");

	/* condor_vacate_job and condor_hold give a parallel job KILLING_TIMEOUT, not its vacate
	 * time. */
	if (parallel)
		return seconds_in(machine_ad, "KILLING_TIMEOUT", HTCONDOR_KILLING_TIMEOUT_S) * 1000;

	int64_t machine_s = seconds_in(machine_ad, "MachineMaxVacateTime", HTCONDOR_VACATE_TIME_S);
	int64_t job_s = seconds_in(job_ad, "JobMaxVacateTime", machine_s);
	return MIN(machine_s, job_s) * 1000;
}

static void read_htcondor(struct scheduler *scheduler)
{
	auto_free char *job_ad = classad_load("_CONDOR_JOB_AD");
	bool parallel = variable("_CONDOR_NPROCS") != NULL;
	int64_t starts;

	scheduler->kind = SCHEDULER_HTCONDOR;
	name_htcondor_job(scheduler, job_ad, parallel);
	/* In the ads of a parallel job, only NumShadowStarts is kept up to date. */
	if (classad_number(job_ad, "NumShadowStarts", &starts) == 0 && starts > 0)
		scheduler->restarts = (int)MIN(starts - 1, INT_MAX);
	else if (!parallel && classad_number(job_ad, "NumJobStarts", &starts) == 0)
		scheduler->restarts = (int)MIN(starts, INT_MAX);
	scheduler->kill_wait_ms = htcondor_kill_wait_ms(job_ad, parallel);
	scheduler->in_a_sandbox = is_working_folder(variable("_CONDOR_SCRATCH_DIR"));
}

static void read_pbs(struct scheduler *scheduler)
{
	auto_strings struct strings hosts = { 0 };
	char path[PATH_MAX];
	size_t bad_line;

	scheduler->kind = SCHEDULER_PBS;
	name_job(scheduler, "pbs", variable("PBS_JOBID"));
	(void)text_copy(scheduler->step, sizeof(scheduler->step),
			pbs_is_task() ? PBSDSH_STEP : BATCH_STEP);
	scheduler->kill_wait_ms = PBS_KILL_DELAY_MS;
	if (!pbs_is_task() || pbs_nodes_load(&hosts, pbs_own_node_file(path), &bad_line) < 0)
		return;
	scheduler->rank = pbs_task_rank(&hosts);
	scheduler->size = scheduler->rank == NOT_GIVEN ? NOT_GIVEN : (int)hosts.count;
}

static bool read_rank(struct scheduler *scheduler, const char *rank, const char *size)
{
	if (number_in(rank, INT_MAX) == NOT_GIVEN || number_in(size, INT_MAX) == NOT_GIVEN)
		return false;
	scheduler->rank = (int)number_in(rank, INT_MAX);
	scheduler->size = (int)number_in(size, INT_MAX);
	return true;
}

/*
 * A rank that submits a job like its own hands down the very numbers that one of the new ranks will
 * get. So each launcher is known by something else too: Open MPI gives each launch a namespace, and
 * MPICH's Hydra gives each rank a session.
 */
static bool read_mpi_rank(struct scheduler *scheduler, const struct slurm_task *task)
{
	bool open_mpi_is_leftover = is_unchanged_since(task, "OMPI_COMM_WORLD_RANK") &&
				    is_unchanged_since(task, "PMIX_NAMESPACE");
	bool pmi_is_leftover =
		is_unchanged_since(task, "PMI_RANK") && getsid(task->pid) == getsid(0);

	if (!open_mpi_is_leftover &&
	    read_rank(scheduler, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE")) {
		const char *launch = variable("PMIX_NAMESPACE");
		scheduler_safe_name(scheduler->step, sizeof(scheduler->step),
				    launch ? launch : "mpi");
		return true;
	}
	return !pmi_is_leftover && read_rank(scheduler, "PMI_RANK", "PMI_SIZE");
}

/* A batch script has SLURM_PROCID and SLURM_NTASKS too, but it runs alone. */
static void read_slurm_rank(struct scheduler *scheduler, const struct slurm_task *task)
{
	bool step_is_of_another_job = task->pid != 0 && !is_unchanged_since(task, "SLURM_JOB_ID");

	if (number_in("SLURM_STEP_ID", INT_MAX) == NOT_GIVEN || step_is_of_another_job ||
	    is_batch_script(task))
		(void)text_copy(scheduler->step, sizeof(scheduler->step), BATCH_STEP);
	else if (!read_rank(scheduler, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"))
		(void)read_rank(scheduler, "SLURM_PROCID", "SLURM_NTASKS");
}

/* HTCondor's pilots run inside Slurm jobs, and HTCondor jobs may submit Slurm jobs. */
static bool is_htcondor_job(const struct slurm_task *task)
{
	return (variable("_CONDOR_JOB_AD") || variable("_CONDOR_NPROCS")) &&
	       !(is_unchanged_since(task, "_CONDOR_JOB_AD") &&
		 is_unchanged_since(task, "_CONDOR_NPROCS"));
}

void scheduler_read(struct scheduler *scheduler)
{
	const struct slurm_task task = find_slurm_task();

	*scheduler = (struct scheduler){ .rank = NOT_GIVEN,
					 .size = NOT_GIVEN,
					 .restarts = NOT_GIVEN,
					 .kill_wait_ms = NOT_GIVEN,
					 .start_s = NOT_GIVEN,
					 .end_s = NOT_GIVEN };

	if (is_htcondor_job(&task))
		read_htcondor(scheduler);
	else if (variable("SLURM_JOB_ID"))
		read_slurm(scheduler);
	else if (variable("PBS_JOBID"))
		read_pbs(scheduler);

	/* The innermost launcher counts: mpirun's ranks inherit the variables of the job too. */
	if (!read_mpi_rank(scheduler, &task)) {
		if (scheduler->kind == SCHEDULER_SLURM)
			read_slurm_rank(scheduler, &task);
		else if (scheduler->kind == SCHEDULER_HTCONDOR)
			(void)read_rank(scheduler, "_CONDOR_PROCNO", "_CONDOR_NPROCS");
	}
	free(task.environment);
}

/* PBS writes the node file as it starts the job, on this host's own clock. */
static void ask_pbs_for_end(struct scheduler *scheduler)
{
	int64_t walltime_s = pbs_ask_walltime_s();
	char path[PATH_MAX];
	struct stat node_file;

	if (walltime_s < 0 || stat(pbs_own_node_file(path), &node_file) < 0)
		return;
	scheduler->start_s = node_file.st_mtime;
	scheduler->end_s = scheduler->start_s + walltime_s;
}

void scheduler_ask_pbs(struct scheduler *scheduler, const struct evict_options *options)
{
	if (options->before_limit_ms != NOT_GIVEN)
		ask_pbs_for_end(scheduler);
	if (options->time_allowed_ms != NOT_GIVEN) {
		scheduler->kill_wait_ms = options->time_allowed_ms;
		return;
	}

	int64_t delay_s = pbs_ask_kill_delay_s();
	if (delay_s >= 0)
		scheduler->kill_wait_ms = delay_s * 1000;
	else if (delay_s != -ENOENT && scheduler->rank <= 0)
		log_warning("qstat does not tell the queue's kill_delay, so it is taken to be %s; "
			    "give --time-allowed if it is not",
			    DURATION_TEXT(scheduler->kill_wait_ms));
}

void scheduler_expect_pbs_signals(struct evict_options *options)
{
	options->under_pbs = options->all_signalled = true;
}

bool scheduler_signalled_all(const struct evict_options *options, pid_t sender)
{
	return options->all_signalled &&
	       (options->under_pbs ? pbs_is_mom(sender) : sender == getppid());
}

bool scheduler_supervises_steps(void)
{
	const char *job = variable("SLURM_JOB_ID");

	return job && strcmp(job, variable(SUPERVISED_JOB_VARIABLE) ?: "") == 0;
}

static int64_t timeout_within(int64_t kill_wait_ms)
{
	if (kill_wait_ms == NOT_GIVEN)
		return UNSCHEDULED_TIMEOUT_MS;

	int64_t margin_ms = MAX(MARGIN_MIN_MS, MIN(kill_wait_ms / MARGIN_SHARE, MARGIN_MAX_MS));
	return MAX(kill_wait_ms - margin_ms, kill_wait_ms / 2);
}

static int check_limit(int64_t before_ms, const struct scheduler *scheduler)
{
	if (scheduler->end_s == NOT_GIVEN && scheduler->kind == SCHEDULER_PBS) {
		log_error("--before-limit: the job's end time is not known, as qstat shows no "
			  "walltime for it; submit it with -l walltime");
		return -EINVAL;
	}
	if (scheduler->end_s == NOT_GIVEN) {
		log_error(
			"--before-limit: the job's end time is not known: SLURM_JOB_END_TIME, which "
			"Slurm sets from 23.02 on, is missing; use sbatch --signal instead");
		return -EINVAL;
	}
	int64_t length_ms = (scheduler->end_s - scheduler->start_s) * 1000;
	if (scheduler->start_s != NOT_GIVEN && length_ms <= before_ms) {
		log_error("--before-limit: %s leaves no time to work in a job of %s",
			  DURATION_TEXT(before_ms), DURATION_TEXT(MAX(length_ms, 0)));
		return -EINVAL;
	}
	return 0;
}

int scheduler_plan_timing(struct eviction_timing *timing, const struct evict_options *options,
			  const struct scheduler *scheduler)
{
	bool has_timeout = options->checkpoint_timeout_ms != NOT_GIVEN;
	int64_t kill_wait_ms = options->time_allowed_ms != NOT_GIVEN ? options->time_allowed_ms
								     : scheduler->kill_wait_ms;

	timing->timeout_ms =
		has_timeout ? options->checkpoint_timeout_ms : timeout_within(kill_wait_ms);
	timing->limit_timeout_ms = timing->timeout_ms;
	timing->limit_in_ms = NOT_GIVEN;
	if (options->before_limit_ms == NOT_GIVEN)
		return 0;
	if (check_limit(options->before_limit_ms, scheduler) < 0)
		return -EINVAL;

	int64_t left_ms = MAX((scheduler->end_s - time(NULL)) * 1000, 0);
	timing->limit_in_ms = MAX(left_ms - options->before_limit_ms, 0);
	if (!has_timeout)
		timing->limit_timeout_ms += left_ms - timing->limit_in_ms;
	return 0;
}
