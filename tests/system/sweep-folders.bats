#!/usr/bin/env bats
# bats file_tags=host
# A job's own folder, and the trash.

load lib/common
load lib/sweep

JOB=/scratch/alice/job_7
TRASH=/scratch/.tidynode-trash
export CONFIGURATION="scopes = {job}  scratch { path = '/scratch/%u/job_%j' }"

# assert_owner PATH... 'USER MODE'
assert_owner() {
	assert_equal "$(on n1 stat -c '%U %a' "${@:1:$#-1}" 2>&1 | uniq)" "${!#}"
}

# use_scratch PATH: as the folder of job 7, in place of $JOB.
use_scratch() {
	configure_also "scratch { path = '${1/job_7/job_%j}' }"
}

prolog() {
	run limited hook prolog 7 alice
}

# make_folder [PATH]
make_folder() {
	[[ -z ${1-} ]] || use_scratch "$1"
	prolog
	assert_success
	assert_owner "${1-$JOB}" 'alice 700'
}

# Keep the trash as it is until release_reaper, by holding the reaper's lock.
hold_reaper() {
	reaper_holder=$(spawn root n1 python3 -I -S -c 'import fcntl, os, signal
os.makedirs("/run/tidynode/locks", exist_ok=True)
lock = open("/run/tidynode/locks/reaper", "w"); fcntl.lockf(lock, fcntl.LOCK_EX)
open("/mnt/held", "w"); signal.pause()')
	wait_until exists n1 /mnt/held
}

release_reaper() {
	on n1 kill "$reaper_holder"
	wait_until not is_alive n1 "$reaper_holder"
	on n1 tidynode check
	await_reaper
}

# Leaves the summary of its last event as the output.
await_reaper() {
	wait_until not on n1 pgrep '^tidynode' >/dev/null
	run summarize_last reaper
}

@test "missing parents are root's, and the user's from the one with their name" {
	use_scratch /scratch/jobs/alice/work/job_7
	run by root 'umask 777; hook prolog 7 alice'
	assert_success
	assert_owner /scratch/jobs 'root 755'
	assert_owner /scratch/jobs/alice{,/work,/work/job_7} 'alice 700'
}

# overtake CALL NTH [COMMAND]: run the Prolog of job 7, stopping it after that call on its folder's
# parent to run that of job 8, or COMMAND.
overtake() {
	run interrupt "$1" "$2" '/scratch /scratch/alice' "${3-hook prolog 8 alice}" hook prolog 7 alice
	assert_success
}

assert_both_folders_were_made() {
	assert_owner /scratch/alice{,/job_7,/job_8} 'alice 700'
}

@test "a user's first two jobs can both be making their parent" {
	overtake mkdirat 1
	assert_line interrupted
	assert_both_folders_were_made
}

@test "and can both be finishing one that a killed run left" {
	for ((nth = 1; ; nth++)); do
		by root 'rm -rf /scratch/alice; mkdir -m 700 /scratch/alice'
		overtake %fstat "$nth"
		[[ $output == *interrupted* ]] || break
		assert_both_folders_were_made
	done
	assert test "$nth" -gt 2
}

@test "a parent that another run has only begun is given away before it is filled" {
	for ((nth = 1; ; nth++)); do
		by root 'rm -rf /scratch/alice'
		overtake openat2 "$nth" 'mkdir -p -m 700 /scratch/alice'
		[[ $output == *interrupted* ]] || break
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
		[[ $output == *interrupted* ]] || break
		assert_both_folders_were_made
		by bob 'grep -q bobs /scratch/alice.displaced.*'
	done
	assert test "$nth" -gt 2
}

@test "nor does either fail when the planted parent is a shared one" {
	use_scratch /scratch/jobs/job_7
	by root 'chmod 1777 /scratch'
	for ((nth = 1; ; nth++)); do
		by root 'rm -rf /scratch/jobs*'
		by bob 'touch /scratch/jobs'
		overtake openat2 "$nth"
		[[ $output == *interrupted* ]] || break
		assert_tree /scratch/jobs job_7 job_8
	done
	assert test "$nth" -gt 2
}

@test "another user cannot slip in a parent at any moment" {
	local slip='setpriv --reuid alice rmdir /scratch/alice
		setpriv --reuid bob mkdir -p /scratch/alice'
	by root 'chmod 1777 /scratch'
	for before in true 'install -d -o alice -g alice -m 700 /scratch/alice'; do
		for ((nth = 1; ; nth++)); do
			by root "rm -rf /scratch/alice*; $before"
			overtake %fstat "$nth" "$slip"
			[[ $output == *interrupted* ]] || break
			assert_owner /scratch/alice 'alice 700'
		done
		assert test "$nth" -gt 2
	done
}

@test "the user can remove their empty parent at any moment" {
	for ((nth = 1; ; nth++)); do
		by root 'rm -rf /scratch/alice; install -d -o alice /scratch/alice'
		overtake openat2 "$nth" 'rmdir --ignore-fail-on-non-empty /scratch/alice'
		[[ $output == *interrupted* ]] || break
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
	use_scratch /scratch/loop/job_7
	prolog
	assert_failure
	assert_output --partial 'Too many levels of symbolic links'
}

@test "a link that the user planted is moved aside, not followed" {
	by root 'chmod 1777 /scratch; mkdir /mnt/secret'
	by alice 'ln -s /mnt/secret /scratch/alice; ln -s /mnt/secret /scratch/job_7'
	make_folder
	epilog 7
	make_folder /scratch/job_7
	assert_owner /mnt/secret 'root 755'
	assert_tree /mnt/secret
}

@test "root's link in a sticky folder is an error: a user may have moved it there" {
	by root 'chmod 1777 /scratch; mkdir /mnt/secret; ln -s /mnt/secret /scratch/alice'
	prolog
	assert_failure
	assert_tree /scratch alice
	assert_tree /mnt/secret
}

@test "what another user planted is moved aside and loses nothing" {
	by root 'chmod 1777 /scratch'
	by bob 'mkdir -m 777 /scratch/{alice,job_7}; touch /scratch/job_7/bobs'
	make_folder
	epilog 7
	make_folder /scratch/job_7
	assert_owner /scratch/alice 'alice 700'
	by bob 'test -e /scratch/job_7.displaced.*/bobs'
}

@test "a folder of root's that the user renamed is neither given to them nor removed" {
	by root 'install -d -o alice /scratch/alice; mkdir /scratch/alice/roots
		touch /scratch/alice/roots/precious'
	by alice "mv /scratch/alice/roots $JOB"
	epilog 7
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
	epilog 7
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
		use_scratch "/scratch/alice/${way}job_7"
		epilog 7
		assert_done
	done
	assert_total files=1
	assert_tree /home/alice job_7 job_7/precious
}

@test "another user's folder under the job's name stays" {
	by bob 'mkdir -m 777 /var/tmp/job_7; touch /var/tmp/job_7/bobs'
	use_scratch /var/tmp/job_7
	epilog 7
	assert_total ''
	assert_tree /var/tmp job_7 job_7/bobs
}

trash_status() {
	on n1 tidynode status --json | jq --raw-output '.trash[] | "\(.path) \(.entries)"'
}

@test "a folder on disk goes to the trash, which is emptied whoever owns the contents" {
	hold_reaper
	for _ in first second; do
		make_folder
		by root "touch $JOB/roots; install -o bob /dev/null $JOB/bobs"
		epilog 7
		assert_total folders=1
		assert_line "trashed folder $JOB"
	done
	assert_owner "$TRASH" 'root 700'
	assert_equal "$(trash_status)" "$TRASH 2"

	release_reaper
	assert_line 'total files=4 folders=2'
	assert_equal "$(trash_status)" ''
	assert_tree /scratch .tidynode-trash alice
}

@test "a dry run makes no trash, and a second run still finds the trash" {
	make_folder
	by alice "touch $JOB/file"
	epilog 7 --dry-run
	assert_line "trashed folder $JOB"
	assert_tree /scratch alice alice/job_7 alice/job_7/file

	by root "mkdir -m 700 $TRASH; mv $JOB $TRASH/7.1" # as a killed Epilog leaves it
	epilog 7
	assert_total ''
	await_reaper
	assert_tree "$TRASH"
}

@test "a folder in memory is removed at once" {
	make_folder /dev/shm/job_7
	by alice 'head -c 1M /dev/zero >/dev/shm/job_7/data'
	assert_dry_run_foretells epilog 7
	assert_line 'bytes 1048576'
	assert_tree /dev/shm
}

@test "so is an empty one" {
	make_folder
	assert_dry_run_foretells epilog 7
	assert_tree /scratch alice
}

@test "so is one on a mount that has no safe place for a trash" {
	by root 'chmod 777 /var/tmp'
	make_folder /var/tmp/job_7
	by alice 'touch /var/tmp/job_7/file'
	assert_dry_run_foretells epilog 7
	assert_total 'files=1 folders=1'
	assert_tree /var/tmp
}

@test "a user cannot supply the trash, and the other sweeps pass it over" {
	by alice 'mkdir -m 700 /var/tmp/.tidynode-trash'
	make_folder /var/tmp/job_7
	by alice 'touch /var/tmp/job_7/file'
	hold_reaper
	epilog 7
	assert_owner /var/tmp/.tidynode-trash 'root 700'

	configure_also 'scopes = {user}'
	assert_dry_run_foretells clean alice
	assert_regex "${foretold?}" 'kept folder /var/tmp/.tidynode-trash: '
	refute_regex "$foretold" /var/tmp/.tidynode-trash/
	sweep_tool -t $((2 * EPOCHSECONDS)) age alice /var/tmp
	assert_success
	assert_line total
	by root 'test -e /var/tmp/.tidynode-trash/7.*/file'
}

@test "only a trash is emptied" {
	local path
	for path in "$JOB" /var/tmp/job_7; do
		make_folder "$path"
		by alice "touch $path/file"
		epilog 7
		await_reaper
	done
	by root "mkdir -m 700 /scratch/precious; touch /scratch/precious/file
		rmdir $TRASH /var/tmp/.tidynode-trash; ln -s precious $TRASH"
	by alice 'mkdir -m 700 /var/tmp/.tidynode-trash; touch /var/tmp/.tidynode-trash/file'
	on n1 tidynode check
	await_reaper
	for path in "$TRASH" /var/tmp/.tidynode-trash; do
		assert_line --regexp "^problem .*$path"
		assert_tree "$path/" file
	done
}

@test "a folder that is swapped in at the last moment comes back out of the trash" {
	make_folder
	by root "mkdir /scratch/alice/roots; touch /scratch/alice/roots/precious $JOB/file"
	run interrupt mkdirat 1 /scratch \
		"setpriv --reuid alice sh -c 'mv $JOB $JOB.old; mv /scratch/alice/roots $JOB'" \
		hook epilog 7 alice
	assert_line interrupted
	assert_tree "$TRASH"
	assert_tree "$JOB" precious
}

@test "what cannot be removed from the trash is named, with its job" {
	make_folder
	by root "touch $JOB/{stuck,other}; chattr +i $JOB/stuck"
	epilog 7
	await_reaper
	assert_line 'total files=1'
	assert_line --regexp "^problem .*job 7.*$TRASH/7\.[0-9]+/stuck.*Operation not permitted"
	assert_equal "$(trash_status)" "$TRASH 1"
}

@test "mounts in a job's folder are detached, and what they show is untouched" {
	local job=/dev/shm/alice/job_7
	make_folder "$job"
	by alice "touch ~/precious $job/file; mkdir ~/inner $job/{bind,stuck}"
	by root "mount -t tmpfs inner /home/alice/inner; mount --rbind /home/alice $job/bind
		mount --bind /home/alice/precious $job/file; stuck-mount $job/stuck"
	assert_dry_run_foretells epilog 7
	assert_total 'files=1 folders=3 mounts=3'
	assert_tree /dev/shm/alice
	assert_tree /home/alice inner precious
	on n1 mountpoint /home/alice/inner
}

@test "folders that a killed Prolog had made, but not yet given away, are taken up" {
	by root 'mkdir -m 700 /scratch/alice'
	make_folder
	assert_owner /scratch/alice 'alice 700'

	by root "rmdir $JOB; mkdir -m 700 $JOB"
	epilog 7
	assert_tree /scratch/alice
}
