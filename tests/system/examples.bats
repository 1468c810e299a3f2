#!/usr/bin/env bats
# bats file_tags=matrix
# The whole configurations in conf/examples, each as it is installed, on a node that fits it.
# And the order and the variables that docs/actions.md gives.

load lib/common
load lib/plugin
load lib/gpus
load lib/kernel-log
load lib/readme

export NODE=n1

setup_file() {
	start_plugin_cluster n1
	# slurmd wants devices when it starts. install_gpus then puts plain files in their place.
	on n1 bash -ec 'for minor in {0..7}; do mknod "/dev/nvidia$minor" c 195 "$minor"; done'
	sed -i -e '/^NodeName=/s/$/ Gres=gpu:8/' -e '$a GresTypes=gpu' "$LAB/shared/slurm/slurm.conf"
	echo 'Name=gpu File=/dev/nvidia[0-7]' >"$LAB/shared/slurm/gres.conf"
	restart_slurm
	wait_until node_is n1 idle
	install_gpus
}

setup() {
	on n1 sh -ec 'mkdir -p /local; mountpoint -q /local || mount -t tmpfs -o mode=755 local /local'
}

teardown() {
	leave_nodes_idle
}

# use_example NAME: as its own comments say.
use_example() {
	on n1 sed 's/^#mode/mode/' "/usr/local/share/tidynode/$1.conf" |
		put n1 /etc/tidynode/conf.d/example.conf
	run on n1 tidynode config --json
	assert_equal "$(jq --compact-output '[.config.mode, .warnings]' <<<"$output")" '["enforce",[]]'
	on n1 tidynode check
}

@test "a CPU cluster's job has scratch and a /tmp of its own, and leaves nothing" {
	use_example cpu-cluster
	echo | on n1 tee /proc/sys/vm/drop_caches

	job=$(start_job alice n1 'test "$TMPDIR" = "$SCRATCH"; touch "$SCRATCH/file" /tmp/file')
	assert exists n1 "/local/alice/job_$job/file"
	refute exists n1 /tmp/file
	end_job "$job"

	wait_until eval '[[ -z $(on n1 find /local /tmp -name file) ]]'
	assert_equal "$(on n1 cat /proc/sys/vm/drop_caches)" 3
}

@test "a cloud node without its disk takes no job, and the one that replaces it comes back" {
	use_example cloud-nodes
	on n1 umount /local
	job=$(queue_job alice n1 'touch "$TMPDIR/file"')
	wait_until node_is n1 drained
	assert_regex "$(node_reason n1)" '^tidynode: .*/local'
	assert_equal "$(on n1 ls -A /local)" ''
	cancel_job "$job"

	wait_until not on n1 pgrep '^tidy'
	on n1 sh -ec 'rm -r /var/lib/tidynode /run/tidynode/*s; mount -t tmpfs -o mode=755 new /local'
	on n1 tidynode check
	wait_until node_is n1 idle
	job=$(run_job alice n1 'touch "$TMPDIR/file"; test "$TMPDIR" = "/local/job_$SLURM_JOB_ID"')
	refute exists n1 "/local/job_$job"
}

@test "a GPU cluster's user has enroot's folders, and only the cache outlasts their jobs" {
	empty_kernel_log
	put n1 /usr/bin/dcgmi 755 <<<$'#!/bin/sh\necho "$@" >/shared/dcgmi'
	on n1 install -d -m 1777 /run/pyxis
	use_example gpu-cluster
	wait_until grep -qsx 'diag -r 2' "$LAB/shared/dcgmi"

	job=$(start_job alice n1 'touch {/run/enroot,/tmp/enroot-data}/user-$UID/file
		touch /var/lib/enroot-cache/user-$UID/file /run/pyxis/file' --gres gpu:1)
	holder=$(spawn bob n1 sh -c 'exec sleep infinity 3</dev/nvidia0')
	wait_until on n1 test -e "/proc/$holder/fd/3"
	end_job "$job"

	assert_equal "$(on n1 find /run /tmp /var/lib/enroot-cache -name file ! -path '*trash*')" \
		"/var/lib/enroot-cache/user-$(uid_of alice)/file"
	refute is_alive n1 "$holder"
	assert_equal "$(changed_gpus)" 2
}

@test "actions and checks run in the documented order, and only actions are told the folders" {
	put n1 /root/note 755 <<<$'#!/bin/sh\necho "$1" $SLURM_JOB_USER $TIDYNODE_SCRATCH >>/shared/order'
	{
		echo "mode = enforce  scratch { path = '/local/%j' }"
		for moment in after={idle,user,job} before={cleanup,job,user,idle}; do
			echo "action '${moment/=/-}' { $moment  run = {/root/note, '$moment'} }"
		done
		for moment in periodic epilog prolog; do
			echo "command $moment { when = {$moment}  run = {/root/note, $moment} }"
		done
	} | put n1 /etc/tidynode/conf.d/example.conf

	job=$(run_job alice n1 true)
	on n1 tidynode check
	run cat "$LAB/shared/order"
	assert_output - <<-EOF
		before=idle alice /local/$job
		before=user alice /local/$job
		before=job alice /local/$job
		prolog alice
		before=cleanup alice /local/$job
		after=job alice /local/$job
		after=user alice /local/$job
		after=idle alice /local/$job
		epilog alice
		periodic
	EOF
}
