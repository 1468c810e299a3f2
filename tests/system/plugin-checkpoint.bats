#!/usr/bin/env bats
# bats file_tags=host,debian13,forky
# The --checkpoint options, on scripts and programs that know nothing of tidynode.

load lib/common
load lib/plugin
load lib/walk

setup_file() {
	export NODES='n1 n2'
	start_preempting_cluster --nodes "$NODES" --plugstack "required $PLUGIN" \
		--conf Prolog=/usr/local/sbin/tidynode-prolog --conf Epilog=/usr/local/sbin/tidynode-epilog
	configure_nodes
}

teardown() {
	[[ ${BATS_TEST_COMPLETED-} ]] || tail -v "$LAB"/home/alice/*-"$BATS_TEST_NUMBER"/output || true
	on ctl scancel --user bob
	leave_nodes_idle
}

# assert_resumes JOB FOLDER RANKS: and the script's second line ran only in the second attempt.
assert_resumes() {
	wait_until job_is "$1" COMPLETED
	assert walk_was_resumed "$2" "$3"
	assert_equal "$(walk_output "$2" | grep -c 'next line')" 1
	assert_equal "$(find "$LAB/home/alice/$2" -name '*tidynode*')" ''
}

@test "an unchanged script that is requeued resumes, whether it runs the program itself or by srun" {
	direct=$(submit_walk direct-1 --checkpoint <<<'$HOME/random-walk "$@"; echo next line')
	by_srun=$(submit_walk srun-1 --checkpoint-signal=USR1 --nodes 2 \
		<<<'srun --kill-on-bad-exit ~/random-walk "$@"; echo next line')
	wait_until walks_have_started direct-1 1
	wait_until walks_have_started srun-1 2

	on ctl scontrol requeue "$direct,$by_srun"
	rerun_soon "$direct"
	rerun_soon "$by_srun"

	assert_resumes "$direct" direct-1 1
	assert_resumes "$by_srun" srun-1 2
}

@test "at the start of GraceTime the tasks save, the script stops and the job is requeued" {
	job=$(submit_walk grace-2 --checkpoint --nodes 2 \
		<<<'srun --export=NONE ~/random-walk "$@"; echo next line')
	wait_until walks_have_started grace-2 2

	submit bob --partition urgent --nodes 2 --exclusive --wrap true
	rerun_soon "$job"

	assert_resumes "$job" grace-2 2
}

@test "the application gets the chosen signal once, directly, by srun and in an allocation" {
	as alice ctl mkdir once-3
	cd "$LAB/home/alice/once-3"
	touch {direct,inner,allocated}.hold
	options=(--checkpoint-signal=TERM --chdir once-3)
	direct=$(submit alice "${options[@]}" --output output --wrap 'saver direct term')
	inner=$(submit alice "${options[@]}" --output output --wrap 'srun saver inner term')
	spawn alice ctl salloc --job-name allocated "${options[@]}" srun saver allocated term
	for name in direct inner allocated; do
		wait_until grep -qs ready "$name.log"
	done

	on ctl scancel "$direct" "$inner"
	on ctl scancel --name allocated --signal TERM

	for name in direct inner allocated; do
		wait_until grep -q saving "$name.log"
	done
	rm ./*.hold
	for name in direct inner allocated; do
		wait_until grep -q saved "$name.log"
		assert_equal "$(grep -c signal "$name.log")" 1
	done
}

@test "a description's stop file and checkpoint serve a task, wherever it starts" {
	as alice ctl mkdir described
	cd "$LAB/home/alice/described"
	printf '%s\n' 'stop-file = STOP' 'checkpoint-file = state' >../mine.app
	echo 'touch ready; until [ -e STOP ]; do sleep 0.05; done; echo 1 >state' >program
	job=$(submit alice --checkpoint-app=./mine.app --checkpoint-after-save='cp state "a copy"' \
		--chdir described --output output --wrap 'srun sh program; echo next line')
	wait_until test -e ready

	cancel_job "$job"

	assert grep -q 'save confirmed.*state was written' output
	assert test -s 'a copy'
	refute grep -E 'next line|save failed' output
}

@test "what tidynode-evict would refuse is refused at submission" {
	while IFS='|' read -r option cause; do
		run submit alice "$option" --wrap true </dev/null
		assert_failure
		assert_output --regexp "$cause.*is refused"
	done <<-'EOF'
		--checkpoint-app=nosuch|nosuch
		--checkpoint-exit=soon|soon
		--checkpoint-periodic|checkpoint-file
	EOF
	assert queue_is_empty
}

@test "the lock folder is the submit folder, or relative to it, wherever an inner step starts" {
	locks='srun --chdir / sh -c "cd; until ls -d ${1-}tidynode-*.0; do sleep 0.1; done"'
	by_default=$(run_job alice n1 "$locks" --checkpoint-signal=USR1)
	by_option=$(run_job alice n1 "set locks/; $locks" --checkpoint-lock-dir=locks)

	assert_regex "$(job_output alice "$by_default")" "tidynode-slurm-$by_default\.0"
	assert_regex "$(job_output alice "$by_option")" "locks/tidynode-slurm-$by_option\.0"
}

@test "a task with no environment finds the script's gang, whatever step the job was submitted from" {
	as alice ctl mkdir bare
	job=$(as alice ctl env SLURM_STEP_ID=3 SLURM_STEP_NUM_TASKS=2 sbatch --parsable --nodelist n1 \
		--checkpoint-signal=USR1 --chdir bare --output output \
		--wrap 'srun --export=NONE "$(command -v saver)" app; echo next line')
	wait_until grep -qs ready "$LAB/home/alice/bare/app.log"

	on n1 kill -TERM "$(on n1 ps -o ppid= -C saver | tr -d ' ')"

	wait_until is_requeued "$job"
	refute grep 'next line' "$LAB/home/alice/bare/output"
}

@test "an inner step can do without its supervisor" {
	parent='sh -c "ps -o comm= \$PPID"'

	job=$(run_job alice n1 "srun $parent; srun --checkpoint-signal=none $parent" --checkpoint-signal=HUP)

	assert_equal "$(job_output alice "$job")" $'tidynode-evict\nslurmstepd'
}

@test "the supervisor is told the time allowed, and a save is cut off after --checkpoint-timeout" {
	as alice ctl mkdir slow-6
	cd "$LAB/home/alice/slow-6"
	touch slow.hold
	job=$(submit alice --checkpoint-timeout=300ms --chdir slow-6 --output output --nodelist n1 \
		--wrap 'saver slow')
	wait_until grep -qs ready slow.log
	arguments=$(on n1 bash -c 'cat /proc/$(pgrep --oldest tidynode-evict)/{cmdline,environ}' | tr '\0' '\n')

	cancel_job "$job"

	assert_regex "$arguments" '--time-allowed=[1-9]'
	assert_regex "$arguments" --checkpoint-timeout=300ms
	assert grep -q 'timed out' output
}

@test "without an eviction a task runs as it would without the option" {
	as alice ctl sh -ec 'printf "#!/bin/sh\necho here\n" >in-cwd; chmod +x in-cwd'

	run alone --checkpoint-signal=USR1 printf '[%s]' '' 'two words' $'new\nline' --help
	assert_output $'[][two words][new\nline][--help]'
	run -7 alone --checkpoint-signal=USR1 sh -c 'env | grep PREPEND; exit 7'
	refute_output --partial PREPEND
	assert_equal "$(alone --checkpoint-signal=USR1 in-cwd)" here
	assert_equal "$(alone --checkpoint-signal=USR1 --bcast=/shared/ ./in-cwd)" here
}

@test "--multi-prog is supervised, or refused where Slurm cannot do that" {
	as alice ctl sh -c 'echo "0 printenv TIDYNODE_RESTART_COUNT" >tasks.conf'

	run alone --checkpoint-signal=USR1 --multi-prog tasks.conf

	if [[ $(on ctl srun --version) == *' 22.05'* ]]; then
		assert_failure
		assert_output --partial 'do not work with --multi-prog'
	else
		assert_output 0
	fi
}

@test "a job fails, and says why, if tidynode-evict is missing" {
	on n1 mv /usr/local/bin/tidynode-evict{,.aside}
	run alone --checkpoint-signal=USR1 true
	on n1 mv /usr/local/bin/tidynode-evict{.aside,}

	assert_failure
	assert_output --partial 'cannot run /usr/local/bin/tidynode-evict: No such file'
}
