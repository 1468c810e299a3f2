#!/usr/bin/env bats
# bats file_tags=debian13,forky
# With PrologFlags=RunInJob (Slurm 24.05), the hooks are inside the cgroup that they clean.

load lib/common
load lib/cleanup

# slurmstepd 24.11.5 takes on the user's uid to shut X11 down, in a thread, and now and then starts
# the Epilog just then, as that user. With job_container/tmpfs, a child does that instead.
setup_file() {
	start_lab
	mkdir "$LAB/shared/slurm"
	printf '%s\n' AutoBasePath=true BasePath=/mnt/jobs >"$LAB/shared/slurm/job_container.conf"
	start_cluster --nodes n1 --prolog-flags Alloc,Contain,RunInJob \
		--conf JobContainerType=job_container/tmpfs
}

@test "the Epilog ends neither itself nor its slurmstepd, and does not count as the user's job" {
	configure_also 'idle { drop_caches = yes }'
	other=$(queue_job alice n1)
	job=$(start_job alice n1)
	wait_for_start "$other"
	leave_mess alice work

	end_job "$other"
	assert_mess intact work
	end_job "$job"

	assert_mess gone work
	assert_scope "$job" job 'done'
	assert_scope "$job" idle 'done'
	assert job_is "$job" COMPLETED
}

@test "the reaper leaves the job's cgroup, and empties the trash" {
	job=$(run_job alice n1 'touch /scratch/alice/job_$SLURM_JOB_ID/{1..5000}')

	wait_until background_work_is_done
	assert_equal "$(on n1 find /scratch -type f -user alice)" ''
	assert_equal "$(on n1 find /sys/fs/cgroup -path "*/job_$job/*" -name cgroup.procs -exec cat {} +)" ''
}
