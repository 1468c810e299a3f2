#!/usr/bin/env bats
# bats file_tags=debian13
# The real rootless Podman, in a job that is killed. The tests go in order.

load lib/common
load lib/plugin
load lib/containers

readonly IMPORT='tar -C root -c . | podman import --quiet - image'
# The container's user has one of alice's subordinate ids.
readonly RUN='podman run --rm --user 5 --volume /tmp:/tmp --volume /shared:/shared'

setup_file() {
	start_plugin_cluster n1
	let_users_mount_proc n1
	make_root_folder root
	on n1 sh -ec 'echo alice:100000:65536 | tee /etc/subuid >/etc/subgid
		mkdir /dev/net; mknod -m 666 /dev/net/tun c 10 200'
	put n1 /etc/containers/storage.conf <<-'EOF'
		[storage]
		driver = "overlay"
	EOF
}

teardown() {
	leave_nodes_idle
}

# follow_advice FINDING: add the doctor's line to the file that it names.
follow_advice() {
	local where line
	IFS=$'\t' read -r where line < <(on n1 tidynode doctor --json |
		jq -r ".[] | select(.finding == \"$1\") | [.where, .mend] | @tsv")
	on n1 tee -a "${where%%,*}" <<<"$line"
}

# With fuse-overlayfs, which older kernels and network homes need.
kill_podman_job() {
	local podman=${RUN/podman/podman --storage-opt mount_program=/usr/bin/fuse-overlayfs}

	kill_container_job "$IMPORT; $podman --name work image sh -c '$WORK'"
}

@test "by default only what subordinate ids own is left, and with the doctor's line nothing" {
	configure n1 <<<'mode = enforce'

	kill_podman_job
	assert_equal "$(leftovers)" $'/tmp/work\n/tmp/work/file'

	follow_advice subuids-not-cleaned
	run_job alice n1 "$RUN --name work image sh -c true"
	assert_equal "$(leftovers)" ''
}

@test "with private folders and the doctor's store, jobs do not disturb each other and leave nothing" {
	configure_nodes "scratch { path = '/scratch/job_%j' }"
	follow_advice podman-shares-store
	other=$(start_job alice n1 "$IMPORT; podman run --rm --detach --name work image sleep 8888")

	kill_podman_job

	step "$other" podman exec work touch /still-there
	end_job "$other"
	refute grep "not a shared mount" "$LAB/home/alice/slurm-$other.out"
	assert_equal "$(leftovers)" ''
}

@test "with scratch alone and that store, no job brings back an earlier one's scratch" {
	configure n1 <<<$'mode = enforce\nsubuids = yes'
	configure_also "scratch { path = '/scratch/job_%j' }"

	kill_podman_job
	run_job alice n1 "$IMPORT; $RUN --name work image sh -c true"

	assert_equal "$(leftovers)" ''
}
