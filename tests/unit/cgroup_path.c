#include <criterion/criterion.h>

#include "slurm/cgroup_path.h"

#define SLUID "s8FXJCCS3F9Z00"

static struct cgroup_name name;

static enum cgroup_location parse(const char *path)
{
	return cgroup_path_parse(path, &name);
}

Test(cgroup_path, reads_v1)
{
	cr_assert_eq(parse("/slurm_gpu_7/uid_2001/job_12/step_0"), CGROUP_IN_JOB);
	cr_assert(name.job_id == 12 && name.uid == 2001);
	cr_assert_str_eq(name.node, "gpu_7");

	cr_assert_eq(parse("/slurm/uid_0/job_1"), CGROUP_IN_JOB);
	cr_assert(name.uid == 0 && name.node[0] == '\0');
}

Test(cgroup_path, reads_v2_by_id_and_by_sluid_in_any_slice)
{
	cr_assert_eq(parse("/system.slice/slurmstepd.scope/job_12/step_0/user"), CGROUP_IN_JOB);
	cr_assert(name.job_id == 12 && name.uid == CGROUP_NO_UID && name.node[0] == '\0');

	cr_assert_eq(parse("/hpc.slice/hpc-jobs.slice/n1_slurmstepd.scope/" SLUID), CGROUP_IN_JOB);
	cr_assert_eq(name.job_id, 0);
	cr_assert_str_eq(name.sluid, SLUID);
	cr_assert_str_eq(name.node, "n1");
}

Test(cgroup_path, the_outermost_job_counts)
{
	cr_assert_eq(parse("/slurm/uid_5/job_1/slurm/uid_6/job_2"), CGROUP_IN_JOB);
	cr_assert(name.job_id == 1 && name.uid == 5);
}

Test(cgroup_path, slurms_daemons_and_other_services_are_outside)
{
	cr_assert_eq(parse("/"), CGROUP_OUTSIDE);
	cr_assert_eq(parse("/slurm/system"), CGROUP_OUTSIDE);
	cr_assert_eq(parse("/system.slice/slurmstepd.scope/system"), CGROUP_OUTSIDE);
	cr_assert_eq(parse("/system.slice/slurmd.service/slurmd"), CGROUP_OUTSIDE);
	cr_assert_eq(parse("/system.slice/sshd.service"), CGROUP_OUTSIDE);
	cr_assert_eq(parse("/slurm/uid_5"), CGROUP_ABOVE_JOBS);
}

Test(cgroup_path, a_user_cannot_pose_as_a_job)
{
	cr_assert_eq(parse("/user.slice/user-5.slice/user@5.service/slurmstepd.scope/job_1"),
		     CGROUP_OUTSIDE);
}

Test(cgroup_path, what_may_be_a_job_by_another_layout_is_unknown)
{
	cr_assert_eq(parse("/slurm/uid_5/job_1x"), CGROUP_UNKNOWN);
	cr_assert_eq(parse("/slurm/uid_5/job_99999999999"), CGROUP_UNKNOWN);
	cr_assert_eq(parse("/system.slice/slurmstepd.scope/allocation-1"), CGROUP_UNKNOWN);
	cr_assert_eq(parse("/system.slice/slurmjobs.scope/1"), CGROUP_UNKNOWN);
	cr_assert_eq(parse("/batch/job_1"), CGROUP_UNKNOWN);
	cr_assert_eq(parse("/a.slice/box.scope/system.slice/slurmstepd.scope/job_1"),
		     CGROUP_UNKNOWN);
}

Test(cgroup_path, finds_the_job_among_a_processs_hierarchies)
{
	cr_assert_eq(cgroup_path_parse_proc("9:name=systemd:/system.slice/slurmd.service\n"
					    "6:freezer:/slurm/uid_5/job_12\n0::/\n",
					    &name),
		     CGROUP_IN_JOB);
	cr_assert_eq(name.job_id, 12);
	cr_assert_eq(cgroup_path_parse_proc("1:cpu:/slurm/odd\n0::/\n", &name), CGROUP_UNKNOWN);
	cr_assert_eq(cgroup_path_parse_proc("1:cpu:/slurm\n0::/job\n", &name), CGROUP_ABOVE_JOBS);
	cr_assert_eq(cgroup_path_parse_proc("", &name), CGROUP_OUTSIDE);
}

Test(cgroup_path, the_longest_path_names_the_unit)
{
	char path[24];

	cgroup_path_longest("9:name=systemd:/a.slice/b.service\n6:cpu:/a.slice\n0::/\n", path,
			    sizeof(path));
	cr_assert_str_eq(path, "/a.slice/b.service");
	cgroup_path_longest("1:cpu:/\n0::/system.slice/too-long.service", path, sizeof(path));
	cr_assert_str_eq(path, "/system.slice/too-long.");
	cgroup_path_longest("", path, sizeof(path));
	cr_assert_str_empty(path);
}

Test(cgroup_path, a_name_is_one_jobs_on_one_node)
{
	parse("/slurm_n1/uid_5/job_12");
	cr_assert(cgroup_name_is(&name, 12, SLUID, "n1") && cgroup_name_is(&name, 12, NULL, NULL));
	cr_assert_not(cgroup_name_is(&name, 12, NULL, "n2") || cgroup_name_is(&name, 1, "", "n1"));

	parse("/system.slice/slurmstepd.scope/" SLUID);
	cr_assert(cgroup_name_is(&name, 12, SLUID, "n1"));
	cr_assert_not(cgroup_name_is(&name, 0, NULL, "n1") || cgroup_name_is(&name, 0, "", "n1"));
}
