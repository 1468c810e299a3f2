#!/usr/bin/env bats
# bats file_tags=host
# A job's own folder, and the trash.

load lib/common
load lib/sweep

JOB=/scratch/alice/job_7
TRASH=/scratch/.tidynode-trash

# assert_owner PATH 'USER MODE'
assert_owner() {
	assert_equal "$(on n1 stat -c '%U %a' "$1")" "$2"
}

make_folder() {
	sweep make alice "${1-$JOB}"
	assert_success
	assert_owner "${1-$JOB}" 'alice 700'
}

@test "missing parents are root's, and the user's from the one with their name" {
	run on n1 sh -c 'umask 777; sweep make alice /scratch/jobs/alice/work/job_7'
	assert_success
	assert_owner /scratch/jobs 'root 755'
	assert_owner /scratch/jobs/alice 'alice 700'
	assert_owner /scratch/jobs/alice/work 'alice 700'
	assert_owner /scratch/jobs/alice/work/job_7 'alice 700'
}

# overtake CALL NTH [COMMAND]: make $JOB, stopping after that call on its parent to make job 8's folder
# or to run COMMAND. Prints "overtaken" unless there is no such call.
overtake() {
	run on n1 timeout $((60 * LAB_PATIENCE)) env JOB="$JOB" bash -es "$@" <<-'EOF'
		: >/run/trace
		strace -o /run/trace -P /scratch -P /scratch/alice --trace="$1" \
			--inject="$1:signal=STOP:when=$2" sweep make alice "$JOB" &
		until grep -q 'stopped by SIGSTOP\|exited with' /run/trace; do sleep 0.01; done
		if grep -q 'stopped by' /run/trace; then
			sh -c "${3-sweep make alice ${JOB%7}8}"
			# A class of calls stops it once for each member.
			while pkill -CONT --parent $!; do sleep 0.01; done
			echo overtaken
		fi
		wait $!
	EOF
	assert_success
}

assert_both_folders_were_made() {
	assert_owner /scratch/alice 'alice 700'
	assert_owner /scratch/alice/job_7 'alice 700'
	assert_owner /scratch/alice/job_8 'alice 700'
}

@test "a user's first two jobs can both be making their parent" {
	overtake mkdirat 1
	assert_line overtaken
	assert_both_folders_were_made
}

@test "and can both be finishing one that a killed run left" {
	for ((nth = 1; ; nth++)); do
		by root 'rm -rf /scratch/alice; mkdir -m 700 /scratch/alice'
		overtake %fstat "$nth"
		[[ $output == *overtaken* ]] || break
		assert_both_folders_were_made
	done
	assert test "$nth" -gt 2
}

@test "a parent that another run has only begun is given away before it is filled" {
	for ((nth = 1; ; nth++)); do
		by root 'rm -rf /scratch/alice'
		overtake openat2 "$nth" 'mkdir -p -m 700 /scratch/alice'
		[[ $output == *overtaken* ]] || break
		assert_owner /scratch/alice 'alice 700'
	done
	assert test "$nth" -gt 2
}

@test "two runs that both find a planted parent do not move each other's aside" {
	by root 'chmod 1777 /scratch'
	for ((nth = 1; ; nth++)); do
		by root 'rm -rf /scratch/alice*'
		by bob 'echo bobs >/scratch/alice'
		overtake openat2 "$nth"
		[[ $output == *overtaken* ]] || break
		assert_both_folders_were_made
		by bob 'grep -q bobs /scratch/alice.displaced.*'
	done
	assert test "$nth" -gt 2
}

@test "nor does either fail when the planted parent is a shared one" {
	by root 'chmod 1777 /scratch'
	for ((nth = 1; ; nth++)); do
		by root 'rm -rf /scratch/jobs*'
		by bob 'touch /scratch/jobs'
		JOB=/scratch/jobs/job_7 overtake openat2 "$nth"
		[[ $output == *overtaken* ]] || break
		assert_tree /scratch/jobs job_7 job_8
	done
	assert test "$nth" -gt 2
}

@test "another user cannot slip in a parent at any moment" {
	local slip='runuser -u alice -- rmdir /scratch/alice; runuser -u bob -- mkdir -p /scratch/alice'
	by root 'chmod 1777 /scratch'
	for before in true 'mkdir -m 700 /scratch/alice'; do
		for ((nth = 1; ; nth++)); do
			by root 'rm -rf /scratch/alice*'
			by alice "$before"
			overtake %fstat "$nth" "$slip"
			[[ $output == *overtaken* ]] || break
			assert_owner /scratch/alice 'alice 700'
		done
		assert test "$nth" -gt 2
	done
}

@test "the user can remove their empty parent at any moment" {
	for ((nth = 1; ; nth++)); do
		by root 'rm -rf /scratch/alice; install -d -o alice /scratch/alice'
		overtake openat2 "$nth" 'rmdir --ignore-fail-on-non-empty /scratch/alice'
		[[ $output == *overtaken* ]] || break
		assert_owner "$JOB" 'alice 700'
	done
	assert test "$nth" -gt 2
}

@test "a file that a user planted for a shared parent is moved aside" {
	by bob 'touch /tmp/scratch'
	make_folder /tmp/scratch/alice/job_7
	assert_owner /tmp/scratch 'root 755'
}

@test "parents that exist keep their owner and mode, and the job's folder its contents" {
	by root "install -d -m 711 /scratch/alice; install -d -o alice -m 777 $JOB; touch $JOB/kept"
	make_folder
	assert_owner /scratch/alice 'root 711'
	assert_tree "$JOB" kept
}

@test "root's links and mounts on the way are followed" {
	by root 'ln -s ../scratch/relative /mnt/absolute; ln -s /usr/../var/tmp /scratch/relative
		install -d -m 755 /var/tmp/jobs'
	make_folder /mnt/absolute/jobs/job_7
	assert_tree /var/tmp jobs jobs/job_7
}

@test "a loop of links is an error" {
	by root 'ln -s loop /scratch/loop'
	sweep make alice /scratch/loop/job_7
	assert_failure
	assert_output --partial 'Too many levels of symbolic links'
}

@test "a link that the user planted is moved aside, not followed" {
	by root 'chmod 1777 /scratch; mkdir /secret'
	by alice 'ln -s /secret /scratch/alice; ln -s /secret /scratch/job_7'
	make_folder
	make_folder /scratch/job_7
	assert_owner /secret 'root 755'
	assert_tree /secret
}

@test "root's link in a sticky folder is an error: a user may have moved it there" {
	by root 'chmod 1777 /scratch; mkdir /secret; ln -s /secret /scratch/alice'
	sweep make alice "$JOB"
	assert_failure
	assert_tree /scratch alice
	assert_tree /secret
}

@test "what another user planted is moved aside and loses nothing" {
	by root 'chmod 1777 /scratch'
	by bob 'mkdir -m 777 /scratch/{alice,job_7}; touch /scratch/job_7/bobs'
	make_folder
	make_folder /scratch/job_7
	assert_owner /scratch/alice 'alice 700'
	by bob 'test -e /scratch/job_7.displaced.*/bobs'
}

@test "a folder of root's that the user renamed is neither given to them nor removed" {
	by root 'install -d -o alice /scratch/alice; mkdir /scratch/alice/roots
		touch /scratch/alice/roots/precious'
	by alice "mv /scratch/alice/roots $JOB"
	sweep discard alice "$JOB"
	assert_total ''
	make_folder
	assert_tree "$JOB"
	by root "test -O $JOB.displaced.* -a -e $JOB.displaced.*/precious"
}

@test "a dead mount in the place of the job's folder does not keep it from being made" {
	by root "install -d -o alice /scratch/alice $JOB; stuck-mount $JOB"
	make_folder
}

@test "a user's mount over their own folder neither hides the job's nor keeps it from being made" {
	fuse='mount -i -t fuse -o fd=3,rootmode=40000,user_id=2001,group_id=2001 own /scratch/alice'
	make_folder
	by alice "touch $JOB/file"
	by root "$fuse 3<>/dev/fuse"
	sweep discard alice "$JOB"
	assert_success
	assert_tree /scratch/alice

	by root "$fuse 3<>/dev/fuse"
	make_folder
}

@test "root's mount over a user's folder stays" {
	by root 'mkdir /scratch/alice; mount -t tmpfs -o uid=2001,mode=700 quota /scratch/alice'
	make_folder
	on n1 mountpoint /scratch/alice
}

@test "nothing is removed through a link or a mount in the user's part of the path" {
	by root 'chmod 1777 /scratch'
	by alice 'mkdir -p ~/job_7 /scratch/alice/mount; touch ~/job_7/precious
		ln -s ~ /scratch/alice/link; ln -s ~/job_7 /scratch/alice/job_7'
	by root 'mount --bind /home/alice /scratch/alice/mount'
	for way in link/ mount/ ''; do
		sweep discard alice "/scratch/alice/${way}job_7"
		assert_success
	done
	assert_total file=1
	assert_tree /home/alice job_7 job_7/precious
}

@test "another user's folder under the job's name stays" {
	by bob 'mkdir -m 777 /var/tmp/job_7; touch /var/tmp/job_7/bobs'
	sweep discard alice /var/tmp/job_7
	assert_total ''
	assert_tree /var/tmp job_7 job_7/bobs
}

@test "a folder on disk goes to the trash, which is emptied whoever owns the contents" {
	for _ in first second; do
		make_folder
		by root "touch $JOB/roots; install -o bob /dev/null $JOB/bobs"
		sweep discard alice "$JOB"
		assert_total folder=1
		assert_line "trash $TRASH"
	done
	assert_owner "$TRASH" 'root 700'
	sweep count "$TRASH"
	assert_line 'count 2'

	sweep empty "$TRASH"
	assert_line 'job 7 total file=2 folder=1'
	assert_line 'left 0'
	assert_tree /scratch .tidynode-trash alice
}

@test "a dry run makes no trash, and a second run still finds the trash" {
	make_folder
	by alice "touch $JOB/file"
	sweep -n discard alice "$JOB"
	assert_line "folder, moved to the trash: $JOB"
	assert_tree /scratch alice alice/job_7 alice/job_7/file

	sweep discard alice "$JOB"
	sweep discard alice "$JOB"
	assert_total ''
	assert_line "trash $TRASH"
}

@test "a folder in memory is removed at once" {
	make_folder /dev/shm/job_7
	by alice 'head -c 1M /dev/zero >/dev/shm/job_7/data'
	assert_dry_run_foretells discard alice /dev/shm/job_7
	assert_line 'bytes 1048576'
	assert_tree /dev/shm
}

@test "so is an empty one" {
	make_folder
	assert_dry_run_foretells discard alice "$JOB"
	assert_tree /scratch alice
}

@test "so is one on a mount that has no safe place for a trash" {
	by root 'chmod 777 /var/tmp'
	make_folder /var/tmp/job_7
	by alice 'touch /var/tmp/job_7/file'
	assert_dry_run_foretells discard alice /var/tmp/job_7
	assert_line 'trash none'
	assert_tree /var/tmp
}

@test "a user cannot supply the trash, and the other sweeps pass it over" {
	by alice 'mkdir -m 700 /var/tmp/.tidynode-trash'
	make_folder /var/tmp/job_7
	by alice 'touch /var/tmp/job_7/file'
	sweep discard alice /var/tmp/job_7
	assert_owner /var/tmp/.tidynode-trash 'root 700'

	sweep files alice /var/tmp
	assert_line "folder, another user's, and closed: /var/tmp/.tidynode-trash"
	sweep -t $((2 * EPOCHSECONDS)) age alice /var/tmp
	assert_total ''
}

@test "only a trash is emptied" {
	by root 'mkdir -m 700 /scratch/precious; touch /scratch/precious/file'
	by alice 'mkdir -m 700 /var/tmp/.tidynode-trash; touch /var/tmp/.tidynode-trash/file'
	for path in /scratch/precious /var/tmp/.tidynode-trash; do
		sweep empty "$path"
		assert_failure
		assert_tree "$path" file
	done
}

@test "a folder that is swapped in at the last moment comes back out of the trash" {
	make_folder
	by root "mkdir /scratch/alice/roots; touch /scratch/alice/roots/precious $JOB/file"
	local tracer
	tracer=$(spawn root n1 strace -o /var/log/strace --trace mkdirat \
		--inject mkdirat:signal=STOP:when=1 sweep discard alice "$JOB")
	wait_until grep -qs 'stopped by SIGSTOP' "$LAB/n1/var/log/strace"
	by alice "mv $JOB $JOB.old; mv /scratch/alice/roots $JOB"
	on n1 pkill -CONT --parent "$tracer"
	wait_until not is_alive n1 "$tracer"
	assert_tree "$TRASH"
	assert_tree "$JOB" precious
}

@test "what cannot be removed from the trash is named, with its job" {
	make_folder
	by root "touch $JOB/{stuck,other}; chattr +i $JOB/stuck"
	sweep discard alice "$JOB"
	sweep empty "$TRASH"
	assert_line 'job 7 total file=1'
	assert_line --regexp "^failures 1, first $TRASH/7\.[0-9]+/stuck: Operation not permitted"
	assert_line 'left 1'
}

@test "mounts in a job's folder are detached, and what they show is untouched" {
	make_folder
	by alice "touch ~/precious $JOB/file; mkdir ~/inner $JOB/{bind,stuck}"
	by root "mount -t tmpfs inner /home/alice/inner; mount --rbind /home/alice $JOB/bind
		mount --bind /home/alice/precious $JOB/file; stuck-mount $JOB/stuck"
	assert_dry_run_foretells remove alice "$JOB"
	assert_total 'file=1 folder=3 mount=3'
	assert_tree /scratch/alice
	assert_tree /home/alice inner precious
	on n1 mountpoint /home/alice/inner
}

@test "folders that a killed Prolog had made, but not yet given away, are taken up" {
	by root 'mkdir -m 700 /scratch/alice'
	make_folder
	assert_owner /scratch/alice 'alice 700'

	by root "rmdir $JOB; mkdir -m 700 $JOB"
	sweep discard alice "$JOB"
	assert_tree /scratch/alice
}
