#!/usr/bin/env bats
# bats file_tags=host
# tidynode-evict with one command and no scheduler.

load lib/common
load lib/evict

setup_file() {
	start_machine n1
}

setup() {
	enter_work_folder
}

teardown() {
	leave_work_folder n1
}

@test "arguments, standard streams and the exit status pass through, and nothing is added" {
	run --separate-stderr here tidynode-evict -- sh -c 'cat; printf "[%s]" "$@"; echo oops >&2; exit 7' \
		sh 'a b' '' --signal <<<input

	assert_failure 7
	assert_output $'input\n[a b][][--signal]'
	assert_equal "${stderr-}" oops
	assert_equal "$(ls -A)" ''
}

@test "the command gets the signal mask, the ignored signals and the descriptors that it would have" {
	probe=(sh -c 'exec <&-; exec "$@"' sh env '--ignore-signal=HUP,CHLD' --block-signal=USR2)

	assert_equal "$(here "${probe[@]}" tidynode-evict grep '^Sig[BI]' /proc/self/status)" \
		"$(here "${probe[@]}" grep '^Sig[BI]' /proc/self/status)"
	assert_equal "$(here "${probe[@]}" tidynode-evict --lock-dir . --job x ls /proc/self/fd)" \
		"$(here "${probe[@]}" ls /proc/self/fd)"
}

@test "another signal reaches the command, and the supervisor dies as the command did" {
	supervise app
	send app HUP
	assert_exit app 129

	run here python3 -c 'import subprocess
print(subprocess.call(["tidynode-evict", "sh", "-c", "kill -USR2 $$"]))'
	assert_output -12
}

@test "on a terminal the command reads it, Ctrl-Z stops the job, and Ctrl-C arrives once" {
	cat >app.py <<-'EOF'
		import signal
		signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
		print("read", input("name? ").upper(), flush=True)
		print("again", input().upper(), flush=True)
		signal.sigwait([signal.SIGINT])
		print("repeated:", signal.sigtimedwait([signal.SIGINT], 0.3))
	EOF

	run here press-keys $'tidynode-evict python3 app.py\n' 'name\?' $'ada\n' 'read ADA' \
		$'\cz' Stopped $'fg\n' 'app.py' $'bea\n' 'again BEA' $'\cc' 'repeated: .*\n'

	assert_success
	assert_output --partial 'repeated: None'
}

@test "what the command leaves in the background outlives an ordinary exit" {
	here tidynode-evict sh -c 'saver app >/dev/null 2>&1 3>&- &'

	wait_for app ready
	assert is_alive n1 "$(application_pid app)"
}

@test "a supervisor that is killed outright takes the command's whole group with it" {
	launch app tidynode-evict sh -c 'saver app; true'
	wait_for app ready

	send app KILL

	wait_until not application_runs app
}

@test "a command that cannot be run gives 126 or 127, and a usage error 125" {
	touch plain-file
	run -127 here tidynode-evict no-such-program
	assert_output 'tidynode-evict: cannot run no-such-program: No such file or directory'
	run -126 here tidynode-evict ./plain-file

	while IFS='|' read -r options message; do
		read -ra words <<<"$options"
		run -125 here tidynode-evict "${words[@]}" </dev/null
		assert_output --partial -- "$message"
	done <<-'EOF'
		--target auto|no command
		--frobnicate true|unrecognized option
		--signal KILL true|--signal: 'KILL' is not
		--on TERM,NOPE true|--on: 'NOPE' is not a signal
		--checkpoint-timeout soon true|'soon' is not a duration
		--checkpoint-exit 0 true|from 1 to 255
		--before-limit 5m true|end time is not known
		--shield-term --signal TERM true|would keep the checkpoint signal
		--lock-dir . true|give --job
		--lock-dir . --job x --rank 2 --size 2 true|no rank 2 among 2
		--lock-dir . --job x --rank 1 true|go together
		--status . true|only one of
	EOF
}

@test "however many signals evict, the application gets one" {
	for signals in TERM 'TERM TERM' 'CONT TERM TERM CONT TERM' 'USR1 TERM USR1' 'CONT USR1'; do
		touch app.hold
		supervise app
		for signal in $signals; do
			send app "$signal"
			wait_until has_caught_up app
		done
		rm app.hold
		assert_saved app
	done
}

@test "a signal to the supervisor's process group is one eviction too" {
	supervise app

	on n1 kill -TERM -- "-$(<app.pid)"

	assert_saved app
}

@test "the closing line says who evicted, who was signalled, how it went and how long it took" {
	supervise app --checkpoint-timeout 10m --on HUP,USR2 --evicted-exit 99

	send app USR2

	assert_exit app 99 "^tidynode-evict: evicted by SIGUSR2 from pid [0-9]+ on n1; SIGUSR1 to pid \
$(application_pid app); save confirmed after [0-9ms]+ \
\(the application exited with code 0\); exit 99$"
	assert_equal "$(grep -c ^tidynode-evict app.out)" 1
}

@test "a tee that the script started before exec gets the closing line" {
	launch app bash -c 'exec 2> >(cat >copy); exec tidynode-evict saver app'
	wait_for app ready

	send app TERM

	wait_until grep -qs 'save confirmed' copy
}

@test "a save that hangs is killed at the deadline, with a daemon that it started" {
	touch app.hold daemon.late
	launch app tidynode-evict --checkpoint-timeout 1s sh -c '(setsid saver daemon &); exec saver app'
	wait_for app ready
	wait_for daemon started

	send app TERM

	assert_exit app 85 'save timed out after [0-9]+s'
	refute application_runs app
	refute is_alive n1 "$(application_pid daemon)"
}

@test "a save that exits with an error has failed" {
	echo 3 >app.code
	supervise app

	send app TERM

	assert_exit app 85 'save failed .*exited with code 3'
}

@test "with --checkpoint-exit only that code means saved, and 0 means finished" {
	for case in '3 85 confirmed' '0 0 not.needed' '85 85 failed'; do
		read -r code expected verdict <<<"$case"
		echo "$code" >app.code
		launch app tidynode-evict --checkpoint-exit 3 sh -c 'saver app; true'
		wait_for app ready
		send app TERM
		assert_exit app "$expected" "save $verdict"
	done
}

@test "--checkpoint-command runs once, in place of the signal" {
	supervise app --checkpoint-command 'echo "$TIDYNODE_PID" >>ran'
	send app TERM
	wait_until test -s ran
	send app TERM USR1
	wait_until has_caught_up app

	echo 0 >app.end

	assert_exit app 85 'ran the checkpoint command; save confirmed'
	assert_equal "$(<ran)" "$(application_pid app)"
	assert_signals app 0
}

@test "a checkpoint command that fails is a failed save" {
	supervise app --checkpoint-command 'echo 0 >app.end; exit 9'

	send app TERM

	assert_exit app 85 'checkpoint command exited with code 9'
	assert grep -q 'save failed' app.out
}

@test "a checkpoint file that is renamed into place ends an application that runs on" {
	here sh -c 'echo old >state.0'
	launch app tidynode-evict --checkpoint-file 'state.%r' saver app linger
	wait_for app ready
	send app TERM
	wait_for app saved
	refute has_exited app

	here sh -c 'echo new >draft; mv draft state.0'

	assert_saved app
	refute application_runs app
}

@test "a checkpoint file that is written slowly, in place, is closed before its writer is ended" {
	cat >app.py <<-'EOF'
		import os, signal, time
		def save(*_):
		    os.mkdir("new-folder")
		    with open("new-folder/state", "w", buffering=1) as file:
		        for part in ("one", "two"):
		            print(part, file=file)
		            time.sleep(0.7)
		        print("whole", file=file)
		signal.signal(signal.SIGUSR1, save)
		open("app.log", "w").write("ready")
		time.sleep(600)
	EOF
	launch app tidynode-evict --checkpoint-file new-folder/state python3 app.py
	wait_for app ready

	send app TERM

	assert_exit app 85 'save confirmed'
	assert_equal "$(<new-folder/state)" $'one\ntwo\nwhole'
}

@test "a checkpoint file is waited for while a child that outlives the application writes it" {
	cat >app.py <<-'EOF'
		import os, signal, time
		signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
		open("ready", "w").close()
		signal.sigwait([signal.SIGUSR1])
		if os.fork() == 0:
		    with open("state", "w") as state:
		        time.sleep(3)  # longer than anything else that is left is given
		        state.write("whole")
	EOF
	launch app tidynode-evict --checkpoint-file state python3 app.py
	wait_until test -e ready

	send app TERM

	assert_exit app 85 'save confirmed'
	assert_equal "$(<state)" whole
}

@test "an exit without the checkpoint file is a failed save" {
	supervise app --checkpoint-file state

	send app TERM

	assert_exit app 85 'save failed .*state was not written'
}

@test "--shield-term keeps off a SIGTERM that is sent to every process" {
	touch app.hold
	launch app tidynode-evict --shield-term sh -c 'saver app; touch next-line'
	wait_for app ready

	send_to_all app TERM CONT TERM
	rm app.hold

	assert_saved app
	refute test -e next-line
}

@test "a program that saves on SIGTERM gets it once" {
	touch app.hold
	launch app tidynode-evict --signal TERM saver app term
	wait_for app ready

	send app TERM
	wait_for app saving
	send app CONT TERM
	wait_until has_caught_up app
	rm app.hold

	assert_saved app
}

@test "a SIGTERM that comes before the command has started is an eviction like any other" {
	on n1 mkdir /tmp/dead
	server=$(on n1 stuck-mount /tmp/dead)
	launch app tidynode-evict --lock-dir /tmp/dead --job walk saver app
	wait_until on n1 pgrep --parent "$(<app.pid)"

	send app TERM
	on n1 kill "$server"

	assert_saved app
}

@test "--before-limit evicts ahead of the job's end" {
	launch app SLURM_JOB_ID=7 SLURM_JOB_END_TIME=$((EPOCHSECONDS + 601)) \
		tidynode-evict --before-limit 10m saver app

	assert_saved app
	assert grep -q 'evicted by the coming time limit' app.out
}

@test "a supervisor that hears of the time limit from another, a moment early, keeps its time" {
	touch app.hold
	launch app SLURM_JOB_ID=7 SLURM_JOB_END_TIME=$((EPOCHSECONDS + 3604)) \
		tidynode-evict --before-limit 1h --time-allowed 200ms saver app
	wait_for app ready

	send app USR1
	wait_for app saving
	sleep 0.5 # more than a SIGTERM would leave
	rm app.hold

	assert_saved app
}

@test "by default a save is ended before the SIGKILL that slurm.conf announces" {
	echo KillWait=2 >slurm.conf
	touch app.hold
	launch app SLURM_JOB_ID=7 SLURM_CONF=slurm.conf tidynode-evict saver app
	wait_for app ready

	send app TERM

	wait_until -t 20 has_exited app
	assert_exit app 85 'save timed out'
}

# gang_under_stepd STEP COMMAND: the gang's name and size, when a process with slurmstepd's title
# and no cgroup starts COMMAND with the variables of an MPI rank in a step. In COMMAND, `$show`
# is the supervisor.
gang_under_stepd() {
	cat >show <<-'EOF'
		folder=${TIDYNODE_OUTER#*:*:*:*:}
		until size=$(grep -s '^size' "$folder/leader"); do sleep 0.05; done
		echo "${folder##*/tidynode-} $size" >gang
	EOF
	rm -f gang
	echo "export SLURM_TASK_PID=\$\$; exec bash -c '$2; true'" >task
	here SLURM_JOB_ID=7 SLURM_STEP_ID=3 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2 PMI_RANK=0 PMI_SIZE=4 \
		OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=5 PMIX_NAMESPACE=old \
		show='tidynode-evict --lock-dir . --target child --signal WINCH --start-timeout 1ms sh show' \
		bash -c 'exec -a "$0" bash -c "bash task; true"' "slurmstepd: [7.$1]" >task.out 2>&1 || true
	cat gang
}

@test "variables that Slurm has handed down count only where they describe this launch" {
	assert_equal "$(gang_under_stepd batch '$show')" 'slurm-7.batch size 1'
	assert_equal "$(gang_under_stepd 3 '$show')" 'slurm-7.3 size 2'
	# As salloc, Open MPI and MPICH's Hydra start a command.
	assert_equal "$(gang_under_stepd 3 'SLURM_JOB_ID=8 $show')" 'slurm-8.batch size 1'
	assert_equal "$(gang_under_stepd batch 'PMIX_NAMESPACE=new $show')" 'slurm-7.new size 5'
	assert_equal "$(gang_under_stepd batch 'setsid --wait $show')" 'slurm-7.3 size 4'
}

# attempt STATUS [VARIABLE=VALUE]...: evict one attempt of a job that may have three bad ones.
attempt() {
	launch app "${@:2}" tidynode-evict --max-restarts 3 --checkpoint-timeout "$timeout" "${name[@]}" \
		sh -c 'echo "$TIDYNODE_RESTART_COUNT" >>counts; exec saver app'
	wait_for app ready
	send app TERM
	assert_exit app "$1"
}

@test "a job whose every save times out stops being rerun, and says why" {
	timeout=200ms name=()
	touch app.hold

	attempt 85 SLURM_JOB_ID=7
	attempt 85 SLURM_JOB_ID=7 SLURM_RESTART_COUNT=1
	attempt 124 SLURM_JOB_ID=7 SLURM_RESTART_COUNT=2

	assert grep -q 'giving up after 3 attempts in a row with no confirmed save' app.out
	assert_equal "$(<counts)" $'0\n1\n2'
}

@test "a confirmed save starts the count afresh, and a finished job leaves no count behind" {
	timeout=10m name=(--job walk)

	for code in 1 1 0 1 1; do
		echo "$code" >app.code
		attempt 85
	done
	echo 0 >app.end
	here tidynode-evict sh -c 'echo "$TIDYNODE_RESTART_COUNT" >>counts; exec saver app'
	assert test -e .tidynode-walk.attempts
	here tidynode-evict --job walk sh -c 'echo "$TIDYNODE_RESTART_COUNT" >>counts; exec saver app'

	assert_equal "$(xargs <counts)" '0 1 2 3 4 0 5'
	refute test -e .tidynode-walk.attempts
}

@test "a count of attempts that another user has put in the folder is ignored" {
	timeout=10m name=(--job walk)
	echo 1 >app.code
	attempt 85
	attempt 85
	chown "$(uid_of bob)" .tidynode-walk.attempts
	chmod 644 .tidynode-walk.attempts

	attempt 85

	assert_equal "$(xargs <counts)" '0 1 0'
}
