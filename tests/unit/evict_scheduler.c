#include <errno.h>
#include <time.h>

#include "evict/attempts.h"
#include "evict/classad.h"
#include "evict/parent.h"
#include "evict/scheduler.h"
#include "fake_root.h"

static void begin(void)
{
	fake_root_make();
	cr_assert_eq(clearenv(), 0);
	cr_assert_eq(setenv("SLURM_CONF", fake_path("/slurm.conf"), 1), 0);
}

TestSuite(evict_scheduler, .init = begin, .fini = fake_root_remove);

/* What the scheduler looks like once SETTINGS, "NAME=VALUE ...", are added to the environment. */
static struct scheduler with(const char *settings)
{
	struct scheduler scheduler;
	char text[512];

	(void)text_copy(text, sizeof(text), settings);
	for (char *rest = text, *value; (value = strsep(&rest, " ")) && value[0];) {
		const char *name = strsep(&value, "=");
		cr_assert_eq(setenv(name, value, 1), 0);
	}
	scheduler_read(&scheduler);
	return scheduler;
}

static void set_ad(const char *variable, const char *ad)
{
	char name[64];

	(void)text_format(name, sizeof(name), "/%s", variable);
	fake_file(name, "%s", ad);
	cr_assert_eq(setenv(variable, fake_path(name), 1), 0);
}

static int64_t default_timeout_ms(struct scheduler scheduler)
{
	const struct evict_options options = evict_options_default(PROGRAM_EVICT);
	struct eviction_timing timing;

	cr_assert_eq(scheduler_plan_timing(&timing, &options, &scheduler), 0);
	return timing.timeout_ms;
}

Test(evict_scheduler, a_batch_script_is_alone_and_the_innermost_launcher_counts)
{
	struct scheduler batch = with("SLURM_JOB_ID=7 SLURM_PROCID=1 SLURM_NTASKS=8");
	struct scheduler task = with("SLURM_STEP_ID=2 SLURM_STEP_NUM_TASKS=3");
	struct scheduler hydra = with("PMI_RANK=4 PMI_SIZE=6");
	struct scheduler ompi =
		with("OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=9 PMIX_NAMESPACE=1234");

	cr_assert(batch.size == NOT_GIVEN && strcmp(batch.step, "batch") == 0);
	cr_assert(task.rank == 1 && task.size == 3 && strcmp(task.step, "2") == 0);
	cr_assert(hydra.rank == 4 && hydra.size == 6);
	cr_assert(ompi.rank == 5 && ompi.size == 9 && strcmp(ompi.step, "1234") == 0);
	cr_assert_str_eq(ompi.job, "slurm-7");
}

Test(evict_scheduler, a_negative_step_id_is_no_step)
{
	struct scheduler batch =
		with("SLURM_JOB_ID=7 SLURM_STEP_ID=-5 SLURM_PROCID=0 SLURM_NTASKS=4");

	cr_assert_eq(batch.size, NOT_GIVEN);
	cr_assert_str_eq(batch.step, "batch");
}

Test(evict_scheduler, names_are_safe_in_a_path_and_stay_apart)
{
	struct scheduler one = with("PBS_JOBID=12[1]/../server");
	struct scheduler other = with("PBS_JOBID=12(1)/../server");

	cr_assert_null(strpbrk(one.job, "/[]"));
	cr_assert_str_neq(one.job, other.job);
}

Test(evict_scheduler, the_nodes_of_a_parallel_job_agree_on_its_name)
{
	set_ad("_CONDOR_JOB_AD", "ClusterId = 12\nProcId = 1\nGlobalJobId = \"cm.lab#12.1#99\"\n"
				 "NumShadowStarts = 3\n");
	struct scheduler vanilla = with("");
	struct scheduler node = with("_CONDOR_PROCNO=2 _CONDOR_NPROCS=4");

	cr_assert_str_eq(vanilla.job, "condor-12.1-cm.lab");
	cr_assert_str_eq(node.job, "condor-12.0-cm.lab");
	cr_assert(node.rank == 2 && node.size == 4 && node.restarts == 2);
}

Test(evict_scheduler, the_default_timeout_ends_before_slurms_sigkill)
{
	cr_assert_eq(default_timeout_ms(with("")), 55 * 60 * 1000);
	cr_assert_eq(default_timeout_ms(with("SLURM_JOB_ID=7")), 27000);

	fake_file("/slurm.conf", "#KillWait=999\nInclude local.conf\ninclude slurm.conf\n");
	fake_file("/local.conf", "  killwait = 120 # two minutes\r\n");
	cr_assert_eq(default_timeout_ms(with("")), 110000);
}

Test(evict_scheduler, a_later_kill_wait_beats_an_included_one)
{
	fake_file("/slurm.conf", "Include local.conf\nKillWait=20\n");
	fake_file("/local.conf", "KillWait=120\n");

	cr_assert_eq(default_timeout_ms(with("SLURM_JOB_ID=7")), 18000);
}

Test(evict_scheduler, the_default_timeout_ends_before_htcondors_sigkill)
{
	set_ad("_CONDOR_JOB_AD", "ClusterId = 1\n");
	cr_assert_eq(default_timeout_ms(with("")), 590000);
	set_ad("_CONDOR_MACHINE_AD", "MachineMaxVacateTime = 5 * 60\n");
	cr_assert_eq(default_timeout_ms(with("")), 290000);
	set_ad("_CONDOR_JOB_AD", "JobMaxVacateTime = 100\n");
	cr_assert_eq(default_timeout_ms(with("")), 90000);
	cr_assert_eq(default_timeout_ms(with("_CONDOR_PROCNO=0 _CONDOR_NPROCS=2")), 27000);
}

Test(evict_scheduler, a_save_before_the_limit_may_run_up_to_it)
{
	struct evict_options options = evict_options_default(PROGRAM_EVICT);
	struct scheduler job = with("SLURM_JOB_ID=7");
	struct eviction_timing timing;

	job.start_s = time(NULL);
	job.end_s = job.start_s + 3600;
	options.before_limit_ms = 300000;
	cr_assert_eq(scheduler_plan_timing(&timing, &options, &job), 0);
	cr_assert_eq(timing.limit_timeout_ms, 327000);

	options.before_limit_ms = 3600000;
	cr_assert_eq(scheduler_plan_timing(&timing, &options, &job), -EINVAL);
}

Test(evict_scheduler, a_job_submitted_from_inside_another_has_no_parent_supervisor)
{
	struct parent_supervisor parent;

	cr_assert_eq(parent_supervisor_announce("slurm-7", SIGUSR1, "/locks/a:b"), 0);

	cr_assert_not(parent_supervisor_find(&parent, "slurm-8"));
	cr_assert(parent_supervisor_find(&parent, "slurm-7"));
	cr_assert_str_eq(parent.folder, "/locks/a:b");
	cr_assert_eq(parent.pid, 0, "it is no ancestor, so it must not be signalled");
}

Test(evict_scheduler, a_step_that_runs_through_does_not_reset_the_count_of_the_next)
{
	struct evict_options options = evict_options_default(PROGRAM_EVICT);
	const struct scheduler job = with("SLURM_JOB_ID=7 SLURM_RESTART_COUNT=1");
	struct attempts attempts;

	options.lock_dir = fake_root;
	attempts_read(&attempts, &options, &job, (char *[]){ "solve", NULL });
	attempts_write(&attempts, CHECKPOINT_TIMED_OUT);
	attempts_read(&attempts, &options, &job, (char *[]){ "prepare", NULL });
	attempts_write(&attempts, CHECKPOINT_NONE);
	attempts_read(&attempts, &options, &job, (char *[]){ "solve", NULL });

	cr_assert_eq(attempts.unsaved, 1);
}

Test(evict_scheduler, where_attempts_cannot_be_counted_every_restart_counts)
{
	struct evict_options options = evict_options_default(PROGRAM_EVICT);
	const struct scheduler job = with("SLURM_JOB_ID=7 SLURM_RESTART_COUNT=4");
	struct attempts attempts;

	options.lock_dir = fake_path("/missing");
	attempts_read(&attempts, &options, &job, (char *[]){ "solve", NULL });
	attempts_write(&attempts, CHECKPOINT_FAILED);

	cr_assert(attempts_exhausted(&attempts, CHECKPOINT_FAILED));
	cr_assert_not(attempts_exhausted(&attempts, CHECKPOINT_CONFIRMED));
	attempts.limit = 0;
	cr_assert_not(attempts_exhausted(&attempts, CHECKPOINT_FAILED));
}

Test(evict_scheduler, reads_class_ads)
{
	static const char ad[] = "CpusProvisioned = 8\ncpus = 1\r\nCpus = (2 * 3)\n"
				 "Args = \"say \\\"hi\\\" C:\\\"\nRank = a =?= b";
	char text[32];
	int64_t number;

	cr_assert(classad_number(ad, "CPUS", &number) == 0 && number == 6);
	cr_assert_eq(classad_string(ad, "Args", text, sizeof(text)), 0);
	cr_assert_str_eq(text, "say \"hi\" C:\\");
	cr_assert_eq(classad_expression(ad, "Rank", text, sizeof(text)), 0);
	cr_assert_str_eq(text, "a =?= b");
	cr_assert_eq(classad_number(ad, "Rank", &number), -EINVAL);
	cr_assert_eq(classad_string(ad, "Args", text, 4), -ENAMETOOLONG);
	cr_assert_eq(classad_number(NULL, "Cpus", &number), -ENOENT);
}
