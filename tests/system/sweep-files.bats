#!/usr/bin/env bats
# bats file_tags=host
# The walk of a file tree.

load lib/common
load lib/sweep

DAY=86400

@test "each kind of entry of the user goes, whatever its name and mode" {
	by alice 'cd /var/tmp; mkdir -p closed/inner; mkfifo fifo; ln -s /nowhere link
		touch -- .hidden -dash $'"'new\nline'"' closed/inner/file; chmod 0 closed/inner closed'
	assert_dry_run_foretells clean alice
	assert_total 'files=6 folders=2'
	assert_tree /var/tmp
}

@test "other owners' entries stay, and the user's folders around them" {
	by alice 'mkdir -m 777 /tmp/alices; touch /tmp/alices/own'
	by bob 'mkdir -m 777 /tmp/bobs; touch /tmp/alices/bobs'
	by alice 'touch /tmp/bobs/alices'
	assert_dry_run_foretells clean alice
	assert_total files=2
	assert_regex "${foretold?}" 'kept folder /tmp/alices: [[:print:]]*empty'
	assert_tree /tmp alices alices/bobs bobs
}

# The user's groups during the job cannot be known afterwards, so any group counts.
@test "another's folder is searched if its group or others may enter it, and otherwise not" {
	by root 'cd /var/tmp; install -d -o bob -g bob -m 766 closed listed
		install -d -o bob -g alice -m 710 own-group; install -d -o bob -g bob -m 710 other-group
		install -d -o bob -g bob -m 701 others; setfacl -m u:alice:x listed
		for folder in *; do install -o alice /dev/null $folder/alices; done
		install -o bob /dev/null other-group/bobs'
	assert_dry_run_foretells clean alice
	assert_total files=4
	assert_tree /var/tmp closed closed/alices listed other-group other-group/bobs others own-group
}

@test "what matches keep stays, a folder with all in it" {
	by alice 'mkdir -p /tmp/krb5cc_dir /tmp/other; touch /tmp/{krb5cc_1,krb5cc_dir/tkt,other/x}'
	clean alice
	assert_tree /tmp krb5cc_1 krb5cc_dir krb5cc_dir/tkt
}

@test "with directories = no, folders are emptied and stay" {
	by alice 'mkdir -p /tmp/a/b; touch /tmp/a/b/file'
	sweep_only /tmp 'directories = no'
	clean alice
	assert_tree /tmp a a/b
}

@test "subordinate ids are the user's only when asked for, and never over an account" {
	by root 'echo alice:100000:65536 >/etc/subuid; install -o 100005 /dev/null /tmp/contained'
	clean alice
	assert_total ''
	configure_also 'subuids = yes'
	clean alice
	assert_total files=1

	by root 'echo alice:2002:1 >/etc/subuid; install -o bob /dev/null /tmp/bobs'
	clean alice
	assert_line --regexp '^scope user .*subordinate'
	assert_tree /tmp bobs
}

@test "old files go by age, but not those unpacked from an old archive or another's" {
	by alice 'touch -d 2001-01-01 /tmp/unpacked; touch -d "10 days" /tmp/dated-ahead'
	by bob 'touch /tmp/bobs'
	sweep_tool -t "$EPOCHSECONDS" -m $((7 * DAY)) age alice /tmp
	assert_success
	assert_tree /tmp bobs dated-ahead unpacked
	sweep_tool -t $((EPOCHSECONDS + 8 * DAY)) -m $((7 * DAY)) age alice /tmp
	assert_tree /tmp bobs
}

@test "a walk does not make a folder look used" {
	by bob 'mkdir /var/tmp/bobs; touch -a -d 2001-01-01 /var/tmp/bobs'
	clean alice
	OLD_KERNEL=ENOSYS clean alice
	assert_regex "$(on n1 stat -c %x /var/tmp/bobs)" ^2001
}

assert_stops_at_links_and_mounts() {
	by alice 'mkdir -p /var/tmp/{precious,swept/{bind,stuck,stale}}; cd /var/tmp
		touch precious/file swept/bound-file; ln -s ../precious swept/link'
	by root 'cd /var/tmp/swept; mount --bind ../precious bind; stuck-mount stuck
		mount --bind ../precious/file bound-file; kill -KILL $(stuck-mount stale)'
	sweep_only /var/tmp/swept
	assert_dry_run_foretells clean alice
	assert_total files=1
	assert_equal "$(grep -c '^kept mount' <<<"${foretold?}")" 4
	assert_equal "$(on n1 grep -c ' /var/tmp/swept/' /proc/mounts)" 4
	assert_tree /var/tmp/precious file
}

@test "no symbolic link is followed and no mount crossed, alive or dead" {
	assert_stops_at_links_and_mounts
}

@test "the same without openat2" {
	OLD_KERNEL=ENOSYS assert_stops_at_links_and_mounts
	assert grep -q 'openat2.*INJECTED' "$LAB/n1/var/log/strace"
}

@test "the same where seccomp refuses openat2" {
	OLD_KERNEL=EPERM assert_stops_at_links_and_mounts
}

@test "a swept folder may be root's link, but not one that a user could make" {
	by root 'ln -s ../var/tmp /scratch/by-root'
	by alice 'mkdir /var/tmp/outside; touch /var/tmp/outside/file; ln -s /var/tmp /tmp/by-alice'
	sweep_only /tmp/by-alice
	clean alice
	assert_failure
	assert_line --partial 'failed folder /tmp/by-alice'
	assert_tree /var/tmp outside outside/file
	sweep_only /scratch/by-root
	clean alice
	assert_line 'removed file /var/tmp/outside/file'
}

@test "a failure is counted and named, and the rest still goes" {
	by alice 'cd /var/tmp; mkdir folder; touch folder/{a,stuck,z}'
	on n1 chattr +i /var/tmp/folder/stuck
	clean alice
	assert_failure
	assert_equal "$(grep ^failed <<<"$output")" \
		'failed file /var/tmp/folder/stuck: Operation not permitted'
	assert_line --regexp '^scope user owed.*/var/tmp/folder/stuck'
	assert_tree /var/tmp folder folder/stuck
}

@test "any depth and width goes, with few descriptors" {
	by alice 'cd /tmp; litter files 6000 3000; mkdir wide; (cd wide; litter files 3000 1)
		for chain in {1..4}; do mkdir chain$chain; (cd chain$chain; litter chain 2500); done'
	UNDER='prlimit --nofile=300' clean alice
	assert_total 'files=19000 folders=13007'
	assert_tree /tmp
}

@test "a path too long to show loses its middle" {
	by alice "cd /tmp; for _ in {1..50}; do mkdir $(printf %0100d 0); cd 0*; done; : >file"
	clean alice
	assert_total 'files=1 folders=50'
	assert_line --index 0 --regexp '^removed file /tmp/\.\.\.(/0+)+/file$'
}

@test "a deep tree goes without openat2" {
	by alice 'cd /tmp; litter chain 50'
	OLD_KERNEL=ENOSYS clean alice
	assert_total 'files=50 folders=50'
}

count_threads() {
	grep -c CLONE_THREAD "$LAB/n1/var/log/strace" || true
}

@test "a few files get no more threads than none, and many go when no thread can be started" {
	local traced='strace --follow-forks --output /var/log/strace --trace clone,clone3' for_none
	sweep_only /tmp
	clean alice # Only the first run asks the controller, and libslurm may start threads.
	UNDER=$traced clean alice
	for_none=$(count_threads)
	by alice 'cd /tmp; litter files 20 10'
	UNDER=$traced clean alice
	assert_total 'files=20 folders=2'
	assert_equal "$(count_threads)" "$for_none"

	by alice 'cd /tmp; litter files 3000 100'
	UNDER="$traced --inject clone3:error=EAGAIN" clean alice
	assert_total 'files=3000 folders=30'
	assert grep -q 'CLONE_THREAD.*INJECTED' "$LAB/n1/var/log/strace"
}

@test "a folder that becomes a link after it was listed is not followed" {
	by alice 'cd /tmp; mkdir -p swept/folder outside; touch swept/first outside/precious'
	sweep_only /tmp/swept
	run interrupt unlinkat 1 /tmp/swept 'cd /tmp/swept; rmdir folder; ln -s ../outside folder' \
		tidynode clean --user alice
	assert_success
	assert_line interrupted
	assert_tree /tmp/swept folder
	assert_tree /tmp/outside precious
}

@test "a deep folder that is replaced does not lead the walk into the new one" {
	local moved deep
	moved=/tmp/swept$(printf '/d%.0s' {1..35})
	deep=$moved$(printf '/d%.0s' {1..20})
	by alice "mkdir -p $deep /tmp/outside/d/d/d/d/d; touch $deep/file"
	sweep_only /tmp/swept
	run interrupt unlinkat 1 "$deep" "mv $moved /tmp/moved; mv /tmp/outside $moved" \
		tidynode clean --json --user alice
	assert_output --partial 'Stale file handle'
	assert exists n1 "$moved/d/d/d/d/d"
	assert exists n1 /tmp/moved/d/d/d

	clean alice
	assert_tree /tmp/swept
}

# On a bind mount, Linux takes a step for each level to look up "..".
@test "a deep tree goes without a look at .., and each folder is opened only a few times" {
	by alice 'cd /tmp; litter chain 600'
	UNDER='strace --follow-forks --seccomp-bpf --output /var/log/strace --trace openat2' clean alice
	assert_total 'files=600 folders=600'
	refute grep -qF '".."' "$LAB/n1/var/log/strace"
	assert test "$(grep -c '"d"' "$LAB/n1/var/log/strace")" -le $((600 * 3))
}

@test "a user who races the sweep makes it remove nothing outside the tree" {
	on n1 race-sweep "${SEED-1}" 25
}

@test "the same without openat2, by a racing user" {
	on n1 race-sweep "${SEED-1}" 5 \
		strace -f -o /dev/null --seccomp-bpf --trace openat2 --inject openat2:error=ENOSYS
}

@test "on random trees, the sweep and its dry run agree with a simple model" {
	on n1 model-sweep "${SEED-1}" 120
}
