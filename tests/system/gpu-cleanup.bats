#!/usr/bin/env bats
# bats file_tags=matrix
# What follows a job with GPUs, with Slurm's real GRES and a stand-in for NVML. Slurm has seven of the
# eight GPUs, so its number 0 is /dev/nvidia1, which NVML calls GPU 3, and its 1 is /dev/nvidia2, GPU 0.

load lib/common
load lib/drains
load lib/gpus
load lib/kernel-log

export NODE=n1
readonly GPU3='GPU 3 \(0000:4a:00.0\)'

setup_file() {
	start_cluster --nodes n1
	# slurmd wants devices when it starts. Tests cannot open those, so plain files follow.
	on n1 bash -ec 'for minor in {0..7}; do mknod "/dev/nvidia$minor" c 195 "$minor"; done'
	sed -i -e '/^NodeName=/s/$/ Gres=gpu:7,shard:14/' -e '$a GresTypes=gpu,shard' \
		"$LAB/shared/slurm/slurm.conf"
	echo 'Name=gpu File=/dev/nvidia[1-7]' >"$LAB/shared/slurm/gres.conf"
	for action in stop start; do
		slurm_daemon "$action" n1
		slurm_daemon "$action" ctl
	done
	wait_until node_is n1 idle
	install_gpus
}

# use_gpus [KEYS [LINE]...]: without the user scope, which would kill the same processes.
use_gpus() {
	mend_gpus
	empty_kernel_log
	on n1 pkill -KILL --exact holder || true
	on n1 ln -sf /usr/bin/sleep /usr/local/bin/holder
	configure_also 'scopes = {job}' "gpu { reset = {compute_mode, clocks, power_limit} ${1-} }" "${@:2}"
}

# hold USER FILE [VARIABLE=VALUE]...: print the pid of a process outside any job that has FILE open.
hold() {
	local pid
	pid=$(spawn "$1" n1 env "${@:3}" sh -c 'exec holder infinity <"$0"' "$2")
	wait_until on n1 pgrep --session "$pid" --exact holder >/dev/null
	echo "$pid"
}

# hold_in_container NAME FILE: the same for root's program NAME, below Docker's shim.
hold_in_container() {
	local shim
	on n1 sh -ec 'ln -sf /usr/bin/sh /run/containerd-shim; ln -sf /usr/bin/sleep "/run/$0"' "$1"
	shim=$(spawn root n1 /run/containerd-shim -c '"/run/$0" infinity <"$1"; exit' "$@")
	wait_until on n1 pgrep --parent "$shim" --exact "$1" >/dev/null
	on n1 pgrep --parent "$shim"
}

@test "a job's GPU loses its strays and gets its defaults, and no other GPU is touched" {
	use_gpus '' 'exempt_users = {carol}'
	job=$(start_job alice n1 '' --gres gpu:1)
	other=$(start_job bob n1 'holder infinity </dev/nvidia1 &' --gres gpu:1)
	stray=$(hold dave /dev/nvidia1)
	gpu_has 3/used_mib=9000 "3/user=$stray"
	spared=("$(on n1 pgrep --uid bob --exact holder)" "$(hold dave /dev/nvidia2)"
		"$(hold dave /dev/nvidia0)" "$(hold carol /dev/nvidia1)" "$(hold root /dev/nvidia1)"
		"$(hold bob /dev/nvidia1 "SLURM_JOB_ID=$other")")
	on n1 sh -ec 'echo erin:200000:9 >>/etc/subuid; ln -sf /usr/bin/sh /run/condor_starter'
	spawn root n1 setpriv --reuid 200001 sh -c 'exec holder infinity </dev/nvidia1'
	spawn root n1 /run/condor_starter -c 'setpriv --reuid erin holder infinity </dev/nvidia1; exit'
	for uid in 200001 erin; do
		wait_until on n1 pgrep --uid "$uid" --exact holder
		spared+=("$(on n1 pgrep --uid "$uid" --exact holder)")
	done
	forger=$(hold dave /dev/nvidia1 "SLURM_JOB_ID=$other")

	end_job "$job"
	refute is_alive n1 "$stray"
	refute is_alive n1 "$forger"
	for pid in "${spared[@]}"; do
		assert is_alive n1 "$pid"
	done
	assert_equal "$(on n1 cat /run/nvml/changes | paste -sd ,)" \
		'3 compute_mode 0,3 gpu_clocks 0,3 memory_clocks 0,3 application_clocks 0,3 power_limit 700000'
	assert_equal "$(hook_event n1 epilog "$job" '[.removed.processes, .exit]')" '[2,0]'
}

@test "a GPU that is shared waits for the last of its jobs" {
	use_gpus
	first=$(start_job alice n1 '' --gres shard:1)
	last=$(start_job bob n1 '' --gres shard:1)
	stray=$(hold dave /dev/nvidia1)
	gpu_has 3/used_mib=9000 "3/user=$stray"

	end_job "$first"
	assert is_alive n1 "$stray"
	assert_equal "$(changed_gpus)" ''
	end_job "$last"
	refute is_alive n1 "$stray"
	assert_equal "$(changed_gpus)" 3
	assert in_service
}

@test "with MIG, all of Slurm's GPUs wait for the last job that has any" {
	use_gpus
	gpu_has 5/mig=1 5/used_mib=448 # by its idle instances
	run_hook n1 prolog 9001 alice SLURM_JOB_GPUS=0
	run_hook n1 prolog 9002 bob SLURM_JOB_GPUS=1
	run_hook n1 prolog 9003 bob
	run_hook n1 epilog 9001 alice SLURM_JOB_GPUS=0
	assert_equal "$(changed_gpus)" ''
	run_hook n1 epilog 9002 bob SLURM_JOB_GPUS=1
	assert_equal "$(changed_gpus)" '0 1 3 4 5 6 7'
}

@test "a live job whose GPUs are not on record may have any" {
	use_gpus
	run_hook n1 prolog 9001 alice SLURM_JOB_GPUS=0
	run_hook n1 prolog 9002 bob SLURM_JOB_GPUS=1
	on n1 sh -c 'sed -i "/^gpus /d" /run/tidynode/jobs/9002.*'
	run_hook n1 epilog 9001 alice SLURM_JOB_GPUS=0
	assert_equal "$(changed_gpus)" ''

	# As the plugin runs the Prolog of a requeued job. Only its Epilog is told the GPUs.
	run_hook n1 prolog 9003 carol TIDYNODE_REQUEUED=1
	run_hook n1 epilog 9002 bob SLURM_JOB_GPUS=1
	assert_equal "$(changed_gpus)" ''
	run_hook n1 epilog 9003 carol SLURM_JOB_GPUS=0
	run -0 check
	assert_equal "$(changed_gpus)" '0 3'
}

@test "the cleanup of a GPU that a live job only may have is owed, and done after that job" {
	use_gpus
	run_hook n1 prolog 9001 alice SLURM_JOB_GPUS=0
	run_hook n1 prolog 9002 bob TIDYNODE_REQUEUED=1
	run_hook n1 epilog 9001 alice SLURM_JOB_GPUS=0
	assert_equal "$(changed_gpus)" ''
	assert in_service

	run_hook n1 epilog 9002 bob
	assert_equal "$(changed_gpus)" 3
}

@test "a GPU's reset is owed if a job that may have it comes in the middle of the cleanup" {
	use_gpus 'timeout = 10min'
	gpu_has 0/compute_mode=hang
	epilog=$(spawn root n1 hook epilog 9001 alice SLURMD_NODENAME=n1 SLURM_JOB_GPUS=0,1)
	wait_until exists n1 /run/nvml/hanging
	run_hook n1 prolog 9002 bob TIDYNODE_REQUEUED=1
	on n1 rm /run/nvml/0/compute_mode
	wait_until not is_alive n1 "$epilog"
	assert_equal "$(changed_gpus)" 0

	run_hook n1 epilog 9002 bob
	assert_equal "$(changed_gpus)" '0 3'
}

@test "a job's GPU is cleaned up although its Epilog is not told of it" {
	use_gpus
	run_hook n1 prolog 9001 alice SLURM_JOB_GPUS=0
	run_hook n1 epilog 9001 alice
	assert_equal "$(changed_gpus)" 3
}

@test "a GPU that a new job gets in the middle of the cleanup is left alone" {
	use_gpus 'timeout = 10min'
	gpu_has 0/compute_mode=hang
	spawn root n1 hook epilog 9001 alice SLURMD_NODENAME=n1 SLURM_JOB_GPUS=0,1
	wait_until exists n1 /run/nvml/hanging
	run_hook n1 prolog 9002 bob SLURM_JOB_GPUS=0
	on n1 rm /run/nvml/0/compute_mode
	wait_until is_at_rest
	assert_equal "$(changed_gpus)" 0
}

@test "a hook that Slurm runs in the job's cgroup still sees all GPUs" {
	use_gpus 'count = 8'
	job=$(start_job alice n1 '')
	in_job=(sh -ec 'echo $$ >"$(find /sys/fs/cgroup -path "*/step_batch/*" -name cgroup.procs | tail -n 1)"
		exec hook epilog 9001 alice SLURMD_NODENAME=n1 SLURM_JOB_GPUS=0 "$@"' in_job)
	on n1 sh -c 'cp -R /etc/slurm /run; echo PrologFlags=RunInJob >>/run/slurm/slurm.conf'
	on n1 "${in_job[@]}" SLURM_CONF=/run/slurm/slurm.conf
	assert_equal "$(changed_gpus)" 3
	run -1 on n1 "${in_job[@]}"
	assert_output --partial 'expected 8 GPUs, found 1'
}

@test "memory that stays in use drains the node, until it is free" {
	use_gpus
	gpu_has 3/used_mib=9216 0/used_mib=9216
	job=$(run_job alice n1 '' --gres gpu:1)
	assert_drained "tidynode: job $job: $GPU3 has 9.0 GiB in use by no process: reset it"
	run -1 check
	assert_equal "$(changed_gpus)" ''
	run -1 run_hook n1 epilog 9002 alice SLURM_JOB_GPUS=0
	assert_output --partial "parts of the job's cleanup are left for a later try: GPU 3"

	gpu_has 3/used_mib=4
	run -0 check
	assert in_service
	assert_equal "$(changed_gpus)" 3

	run -1 run_hook n1 epilog 9001 alice SLURM_JOB_GPUS=1
	on n1 sh -c 'rm /var/lib/tidynode/owed/*'
	run -1 check
	gpu_has 0/used_mib=4
	run -0 check
}

@test "memory in use is no fault if it is a live job's or the page cache, or if the section only warns" {
	use_gpus
	run_hook n1 prolog 9001 bob
	daemon=$(hold root /dev/nvidia1 SLURM_JOB_ID=9001)
	gpu_has 3/used_mib=9216 0/used_mib=9216 0/numa_node=2
	run_hook n1 epilog 9002 alice SLURM_JOB_GPUS=0,1
	assert_equal "$(changed_gpus)" 0

	run_hook n1 epilog 9001 bob
	configure_also 'gpu { on_failure = warn }'
	run_hook n1 epilog 9003 alice SLURM_JOB_GPUS=0
	assert_regex "$(hook_event n1 epilog 9003 '.problems[]')" \
		"$GPU3 has 9.0 GiB in use, and pid $daemon \(holder\) of uid 0 holds it"
}

@test "of two sections for a node, each has its settings restored, and either can drain" {
	use_gpus 'on_failure = warn' 'gpu { nodes = n1  max_memory_left = 1G }'
	run_hook n1 epilog 9001 alice SLURM_JOB_GPUS=0
	assert_equal "$(changed_gpus)" 3
	gpu_has 3/used_mib=9216
	run -1 run_hook n1 epilog 9002 alice SLURM_JOB_GPUS=0
}

@test "root's leftover container drains the node, and one that was there before or monitors does not" {
	use_gpus
	old=$(hold_in_container holder /dev/nvidia1)
	job=$(start_job alice n1 '' --gres gpu:1)
	monitor=$(hold_in_container dcgm-exporter /dev/nvidia1)
	leftover=$(hold_in_container train /dev/nvidia1)
	end_job "$job"
	assert_drained "tidynode: job $job: $GPU3 is held by pid $leftover \(train\) of uid 0 in a container: stop that"

	on n1 kill "$leftover"
	run -0 check
	assert in_service
	on n1 kill "$old" "$monitor"
}

@test "a container that root starts after a reboot is not left over from a job before it" {
	use_gpus
	gpu_has 3/used_mib=9216
	run -1 run_hook n1 epilog 9001 alice SLURM_JOB_GPUS=0
	on n1 sh -ec 'cd /var/lib/tidynode/owed; mv job.9001.* job.9001.1000
		sed -i "s/^generation .*/generation 1000/" job.9001.1000'
	gpu_has 3/used_mib=4
	service=$(hold_in_container serve /dev/nvidia1)
	run -0 check
	assert_equal "$(changed_gpus)" 3
	on n1 kill "$service"
}

@test "report mode and a dry run name the stray, and change nothing" {
	use_gpus '' 'mode = report'
	stray=$(hold dave /dev/nvidia1)
	gpu_has 3/used_mib=9000 "3/user=$stray"
	job=$(run_job alice n1 '' --gres gpu:2)
	assert_equal "$(hook_event n1 epilog "$job" '[.items[].id, .problems[]?]')" "[$stray]"

	configure_also 'gpu { reset = clocks }'
	run -0 on n1 tidynode clean --dry-run --job "$job"
	assert is_alive n1 "$stray"
	assert_equal "$(changed_gpus)" ''
}

@test "a driver that hangs or refuses drains the node, and the rest of the Epilog is done" {
	use_gpus "when = periodic  timeout = $((2 * LAB_PATIENCE))s"
	put n1 /etc/tidynode/conf.d/user.conf <<<'scopes = {job, user}'
	gpu_has 3/used_mib=hang
	job=$(run_job alice n1 'touch /tmp/file' --gres gpu:1)
	assert_drained "tidynode: job $job: $GPU3 does not answer: reboot the node"
	refute exists n1 /tmp/file

	gpu_has 3/used_mib=1 '3/gpu_clocks=error 3' '3/power_limit=error 999'
	run -1 check
	assert_drained "tidynode: job $job: cannot restore the defaults of $GPU3 \(Unknown Error\): reset it"
}

@test "calls that are stuck in the driver do not pile up" {
	use_gpus "when = epilog  timeout = $((2 * LAB_PATIENCE))s"
	on n1 sh -ec 'mkdir -p /mnt/deaf; stuck-mount --unkillable /mnt/deaf; ln -s /mnt/deaf/x /run/nvml/init'
	run -1 run_hook n1 epilog 9001 alice SLURM_JOB_GPUS=0
	assert_equal "$(on n1 pgrep --count --runstates D tidynode)" 2
	run -1 check
	assert_equal "$(on n1 pgrep --count --runstates D tidynode)" 2
}

@test "by default an Xid in one job keeps the next off the node, and Slurm's count is expected" {
	use_gpus
	job=$(start_job alice n1 '' --gres gpu:1)
	kernel_says 'NVRM: Xid (PCI:0000:4a:00): 95, pid=4411, name=python, Uncontained: FBHUB. RST: Yes'
	end_job "$job"
	assert_drained "tidynode: gpu: $GPU3 had Xid 95 \(uncontained memory error\): reset it and write 'tidynode: clear gpu' to /dev/kmsg, or reboot"

	kernel_says 'tidynode: clear gpu'
	gpu_has count=6
	assert_equal "$(verdict)" 'expected 7 GPUs as in slurm.conf, found 6'
	gpu_has count=8
	run -0 check
	assert in_service
}

@test "an AMD GPU's holders go, and those of /dev/kfd once no job has a GPU" {
	use_gpus
	configure_also 'scopes = {job}' 'gpu { vendor = amd }'
	on n1 bash -e <<-'EOF'
		mkdir -p /dev/dri /run/amd
		install -m 666 /dev/null /dev/kfd
		for gpu in {0..6}; do
			mkdir -p "/sys/bus/pci/drivers/amdgpu/0000:${gpu}c:00.0/drm/renderD$((128 + gpu))"
			install -m 666 /dev/null "/dev/dri/renderD$((128 + gpu))"
		done
		cp /etc/slurm/slurm.conf /run/amd
		echo AutoDetect=rsmi >/run/amd/gres.conf
	EOF
	conf=SLURM_CONF=/run/amd/slurm.conf
	run_hook n1 prolog 9001 alice "$conf" SLURM_JOB_GPUS=0
	run_hook n1 prolog 9002 bob "$conf" SLURM_JOB_GPUS=1
	render=$(hold dave /dev/dri/renderD128)
	compute=$(hold dave /dev/kfd)

	run_hook n1 epilog 9001 alice "$conf" SLURM_JOB_GPUS=0
	refute is_alive n1 "$render"
	assert is_alive n1 "$compute"
	run_hook n1 epilog 9002 bob "$conf" SLURM_JOB_GPUS=1
	refute is_alive n1 "$compute"

	# Now it may be working on the GPU that Slurm does not have.
	put n1 /run/amd/gres.conf <<<'Name=gpu File=/dev/dri/renderD[128-133]'
	compute=$(hold dave /dev/kfd)
	render=$(hold dave /dev/dri/renderD128)
	run_hook n1 epilog 9003 bob "$conf" SLURM_JOB_GPUS=0
	refute is_alive n1 "$render"
	assert is_alive n1 "$compute"
}
