# For the tests that run real containers in jobs. Their image is made of the machine's own files.

# make_root_folder FOLDER: a few programs with their libraries, as alice.
make_root_folder() {
	as alice ctl bash -ec 'programs=(/bin/{sh,cat,chown,mkdir,setpriv,sleep,touch})
		mkdir -p "$0"/{etc,tmp,shared}
		cp --parents --dereference -t "$0" "${programs[@]}" $(ldd "${programs[@]}" | grep -oP "\s\K/\S+" | sort -u)' "$1"
}

# A user namespace may mount /proc only if some mount of it has nothing covered, and the lab covers
# drop_caches. So give NODE a second mount, which no path leads to.
let_users_mount_proc() {
	on "$1" sh -ec 'mount --mkdir -t proc proc /mnt/hidden/proc; mount -t tmpfs -o ro tmpfs /mnt/hidden'
}

# What a job runs in a container. It leaves files, and says that it has begun.
export WORK='mkdir /tmp/work; touch /tmp/work/file /dev/shm/file /shared/begun; sleep 9999'

# kill_container_job COMMANDS: start a job of alice's whose shell COMMANDS run $WORK, and kill it
# there. The step daemon goes first, so that Slurm leaves every process to the Epilog.
kill_container_job() {
	local job
	rm -f "$LAB/shared/begun"
	job=$(start_job alice n1 "$1 &")
	wait_until test -e "$LAB/shared/begun"
	assert on n1 grep -q ' - fuse' "/proc/$(on n1 pgrep --full '^sleep 9999')/mountinfo"

	on n1 pkill -KILL --full "^slurmstepd: \[$job\.batch"
	cancel_job "$job"
	assert_equal "$(hook_event n1 epilog "$job" '.removed.processes > 2')" true
}

# leftovers: the processes, files and FUSE mounts of anyone but root on n1. A lock needs one of them.
leftovers() {
	wait_until trashes_are_empty n1
	on n1 bash <<-'EOF'
		ps --no-headers -N -u root -o uid,args
		find /tmp /var/tmp /dev/shm /run /scratch -mindepth 1 ! -user root
		grep -sh ' - fuse' /proc/[0-9]*/mountinfo
		exit 0
	EOF
}
