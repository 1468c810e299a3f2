#!/usr/bin/env bats
# bats file_tags=host
# How tidynode-evict asks, how it knows of a save, and how it resumes. The applications are small
# scripts; apps.bats has the real ones.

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

# program NAME <CODE: a program that runs CODE, a piece of Perl, and then waits. It calls tick(), if
# CODE defines that, every 20 ms. put(FILE) writes a file, and arguments.out gets its arguments.
program() {
	{
		cat <<-'EOF'
			#!/usr/bin/perl
			sub put { open(my $file, $_[1] // ">", $_[0]) or die; print $file "@ARGV\n"; close $file }
			put("arguments.out", ">>");
		EOF
		cat
		cat <<-'EOF'
			open(LOG, ">app.log"); print LOG "started $$\nready\n"; close LOG;
			while (1) { select(undef, undef, undef, 0.02); tick() if defined &tick }
		EOF
	} >"$1"
	chmod 755 "$1"
}

# evict [VARIABLE=VALUE]... COMMAND...: start it, and send SIGTERM once its application is ready.
evict() {
	launch app "$@"
	wait_for app ready
	send app TERM
}

@test "a known application is recognised below a script, and its file follows its arguments" {
	program gmx <<<'$SIG{USR1} = sub { exit 1 }; $SIG{TERM} = sub { put("a[1].cpt"); exit 1 };'
	here mkdir run

	launch app tidynode-evict sh -c 'cd run; ../gmx mdrun -deffnm "a[1]"; touch next-line'
	wait_until grep -qs ready run/app.log
	send app TERM

	assert_exit app 85 'gromacs: SIGTERM to pid [0-9]+; save confirmed .*run/a\[1\].cpt was written'
	assert grep -q "needs the arguments '-cpi %f'" app.out
	refute test -e run/next-line
}

@test "a known application's exit code is no save without its file, nor its file if it is killed" {
	for case in 'exit 1|code 1; state.* was not written' 'put("state.cpt"); kill KILL, $$|killed by SIGKILL'; do
		program gmx <<<"\$SIG{TERM} = sub { ${case%|*} };"
		evict tidynode-evict ./gmx mdrun
		assert_exit app 85 "save failed .*${case#*|}"
	done
}

@test "a rerun gets the arguments to resume with, once, and each attempt a line in the log" {
	program gmx <<<'$SIG{TERM} = sub { put("state.cpt"); exit 1 };'

	for attempt in '0' '1' '2 -cpi'; do
		read -r count more <<<"$attempt"
		evict SLURM_JOB_ID=7 SLURM_RESTART_COUNT="$count" tidynode-evict env ./gmx mdrun ${more:+"$more"}
		assert_exit app 85 'save confirmed'
	done
	here SLURM_JOB_ID=7 SLURM_RESTART_COUNT=3 tidynode-evict true

	assert_equal "$(<arguments.out)" $'mdrun\nmdrun -cpi state.cpt\nmdrun -cpi'
	run cat slurm-7.attempts.log
	assert_line --index 1 --regexp '^[0-9T:+-]+ attempt 2: evicted by .*save confirmed.*exit 85$'
	assert_line --index 3 --regexp 'attempt 4: the command exited with code 0$'
}

@test "an option that says how to save turns recognition off, and SIGUSR1 still evicts" {
	program gmx <<<'$SIG{USR1} = "IGNORE"; $SIG{USR2} = sub { exit 0 };'
	launch app tidynode-evict --signal USR2 ./gmx mdrun
	wait_for app ready

	send app USR1

	assert_exit app 85 'n1; SIGUSR2 to pid [0-9]+; save confirmed .*exited with code 0'
}

@test "a user's description is followed, and an application that goes on is ended" {
	cat >mine.app <<-'EOF'
		match = perl*
		match = train
		match-library = */libc.so*
		match-memory = the.trainer.module
		signal = USR2
		checkpoint-file = ckpt-*
		keeps-running
	EOF
	program train <<<'$name = join(".", @ARGV); $SIG{USR2} = sub { put("ckpt-1") };'

	evict tidynode-evict --app ./mine.app ./train the trainer module

	assert_exit app 85 'mine: SIGUSR2 to pid [0-9]+; save confirmed .*ckpt-1 was written'
	refute application_runs app
}

@test "a Python program is known by its library and by what it has imported" {
	cat >train.py <<-'EOF'
		import mmap, signal, sys, time
		library = open(sys.argv[1], "rb")
		mapped = mmap.mmap(library.fileno(), 0, prot=mmap.PROT_READ)
		module = ".".join(sys.argv[2:])
		signal.signal(signal.SIGUSR1, lambda *_: sys.exit(3))
		print("ready", file=open("app.log", "w"), flush=True)
		time.sleep(600)
	EOF
	echo code | tee libtorch.so libother.so

	for case in 'libtorch.so trainer|lightning: ' 'libtorch.so other|' 'libother.so trainer|'; do
		read -ra words <<<"${case%|*}"
		evict tidynode-evict --checkpoint-timeout 1s python3 train.py "${words[@]}" connectors signal_connector
		assert_exit app 85 "on n1; ${case#*|}SIGUSR1 to pid"
	done
}

@test "an application that finishes during the save is not rerun, and its script goes on" {
	program gmx <<<'$SIG{TERM} = sub { put("state.cpt"); exit 0 };'

	evict tidynode-evict sh -c './gmx mdrun; touch next-line'

	assert_exit app 0 'the work is finished'
	assert test -e next-line
}

@test "a command that ends well before anything could be asked is not rerun" {
	program app <<<'sub tick { exit 0 if -e "end" }'
	evict tidynode-evict ./app
	wait_until has_caught_up app

	touch end

	assert_exit app 0 'the work is finished'
}

@test "each checkpoint pattern needs a new file" {
	program app <<<'$SIG{USR1} = sub { mkdir "parts"; put($_) for @ARGV; exit 0 };'
	options=(--checkpoint-file 'state.{a,b}*' --checkpoint-file parts)

	evict tidynode-evict "${options[@]}" ./app state.b7 parts/one
	assert_exit app 85 'save confirmed'
	evict tidynode-evict "${options[@]}" ./app state.a8
	assert_exit app 85 'save failed .*parts was not written'
}

@test "a stop file asks, is gone when an attempt starts, and is gone afterwards" {
	program app <<<'exit 9 if -e "STOP"; sub tick { if (-e "STOP") { put("state"); exit 0 } }'
	here touch STOP

	evict tidynode-evict --stop-file STOP --checkpoint-file state ./app

	assert_exit app 85 'asked by the stop file; save confirmed'
	refute test -e STOP
}

@test "a stop file that holds data is kept, and one that cannot be made fails the save" {
	here sh -c 'echo true >data'
	run -126 here tidynode-evict --stop-file data true
	assert_output --partial 'cannot remove the stop file data: it holds data'
	assert test -s data

	supervise app --stop-file nowhere/STOP
	send app TERM
	assert_exit app 85 'save failed .*cannot make the stop file: No such file'
}

@test "names come from the input file, and a file tells a finished run from a saved one" {
	program pw.x <<<'sub tick { return unless unlink "si.EXIT"; put("out/si.xml") if -e "last";
		put("out/si.save/data-file-schema.xml"); exit 0 }'
	here mkdir -p out/si.save
	printf "&control ! prefix='no'\n PREFIX = 'si', outdir=\"out\"\n/\n" >si.in

	evict tidynode-evict sh -c './pw.x <si.in'
	assert_exit app 85 'qe: asked by the stop file; save confirmed'
	touch last
	evict tidynode-evict ./pw.x -in si.in
	assert_exit app 0 'the work is finished'
}

@test "a periodic checkpoint counts only if this attempt wrote it" {
	program app <<<'put("state") if @ARGV;'
	options=(--periodic --checkpoint-file state --checkpoint-timeout 1s)

	evict tidynode-evict "${options[@]}" ./app write
	assert_exit app 85 'not asked.*save confirmed .*state was written'
	evict tidynode-evict "${options[@]}" ./app
	assert_exit app 85 'save timed out .*state was not written'
}

@test "a periodic save is not confirmed while a newer checkpoint is half written" {
	program app <<<'put("state.0"); open(HALF, ">state.1"); syswrite HALF, "half";'

	evict tidynode-evict --periodic --checkpoint-file 'state.*' --checkpoint-timeout 1s ./app

	assert_exit app 85 'save timed out'
}

@test "a checkpoint file is no save if the program then exits with an error" {
	program app <<<'$SIG{USR1} = sub { put("state"); exit 1 };'

	evict tidynode-evict --checkpoint-file state ./app

	assert_exit app 85 'save failed .*exited with code 1'
}

@test "one worker's checkpoint file does not confirm the save of another that has failed" {
	program worker <<<'$SIG{USR1} = sub { $ARGV[0] ? exit 1 : put("state.0") }; put("ready.@ARGV");'
	launch app tidynode-evict --checkpoint-file 'state.*' --checkpoint-timeout 1s \
		sh -c './worker 0 & ./worker 1 & wait'
	wait_until test -e ready.0 -a -e ready.1

	send app TERM

	assert_exit app 85 'pids [0-9]+ [0-9]+; save timed out'
}

@test "one worker's exit code does not confirm the save of another that a slow launcher has reaped" {
	program worker <<<'$SIG{USR1} = sub { put("state.0") if !$ARGV[0]; exit $ARGV[0] }; put("ready.@ARGV");'
	cat >runner.py <<-'EOF'
		import subprocess, sys, time
		never_reaped = subprocess.Popen(["./worker", "0"])
		code = subprocess.call(["./worker", "1"])
		time.sleep(3)
		sys.exit(code)
	EOF

	for evidence in '' '--checkpoint-file=state.*'; do
		rm -f ready.* state.* app.*
		launch app tidynode-evict ${evidence:+"$evidence"} python3 runner.py
		wait_until test -e ready.0 -a -e ready.1

		send app TERM

		assert_exit app 85 'save failed .*exited with code 1'
	done
}

@test "an argument that only resembles a known application is not taken for one" {
	program app </dev/null
	here touch STOP7

	evict SLURM_JOB_ID=7 SLURM_RESTART_COUNT=1 tidynode-evict --checkpoint-timeout 300ms \
		./app mdrun.log lmp_run1 iqtree_results

	assert_exit app 85 'n1; no process was signalled'
	assert test -e STOP7
}

@test "LAMMPS is asked by a stop file of its job's own" {
	program lmp <<<'sub tick { put("a.restart"), exit 0 if -e "STOP$ENV{SLURM_JOB_ID}" }'

	for job in SLURM_JOB_ID=7 NO_JOB=; do
		evict "$job" tidynode-evict --checkpoint-timeout 10s ./lmp
		assert_exit app 85 'lammps: asked by the stop file; save confirmed'
	done
}

@test "a job whose checkpoint files advance is not given up on, although its saves fail" {
	program app <<<'put("state") if @ARGV; $SIG{USR1} = "IGNORE";'
	options=(--job walk --max-restarts 1 --checkpoint-file state --checkpoint-timeout 300ms)

	evict tidynode-evict "${options[@]}" ./app write
	assert_exit app 85 'never handled.*has written a checkpoint all the same'
	evict tidynode-evict "${options[@]}" ./app
	assert_exit app 124 'giving up'
}

@test "a supervisor counts the progress that one below it has seen" {
	program app <<<'put("state") if @ARGV; $SIG{USR1} = sub { exit 3 };'
	nested=(tidynode-evict --job walk --max-restarts 2 tidynode-evict --job walk --checkpoint-file state
		--checkpoint-timeout 300ms)

	for attempt in '85' '85 write' '85' '124'; do
		read -r status argument <<<"$attempt"
		evict "${nested[@]}" ./app ${argument:+"$argument"}
		assert_exit app "$status"
	done
}

@test "an application that saved and exited before it could be asked is judged by its file" {
	program gmx <<<'sub tick { put("state.cpt"), exit 1 if -e "end" }'
	evict tidynode-evict ./gmx mdrun
	wait_until has_caught_up app

	touch end

	assert_exit app 85 'gromacs: no process was signalled; save confirmed .*state.cpt was written'
}

@test "a checkpoint is carried out after the save and back before the rerun" {
	program app <<<'$SIG{USR1} = sub { put("scratch.7"); exit 0 };'
	options=(--checkpoint-file 'scratch.*' --after-save 'mv scratch.7 kept'
		--before-resume 'cp kept scratch.7' --resume-args '--from=%f')

	for _ in first second; do
		evict tidynode-evict "${options[@]}" ./app
		assert_exit app 85 'save confirmed'
	done
	rm kept
	run -126 here tidynode-evict "${options[@]}" ./app

	assert_output --partial -- '--before-resume exited with code 1, so the command is not run'
	assert_equal "$(<arguments.out)" $'\n--from=scratch.7'
}

@test "--after-save is part of the verdict, and of the time to save in" {
	supervise app --after-save 'exit 3'
	send app TERM
	assert_exit app 85 'save failed .*--after-save exited with code 3'

	supervise app --after-save 'sleep 600' --checkpoint-timeout 1s
	send app TERM
	assert_exit app 85 'save timed out'
}

@test "an eviction during --before-resume ends it, and the command never starts" {
	evict SLURM_JOB_ID=7 SLURM_RESTART_COUNT=1 tidynode-evict \
		--before-resume 'echo ready >app.log; sleep 600' touch started

	assert_exit app 85 'save never handled'
	refute test -e started
}

@test "a bad description, pattern or option is refused before the command starts" {
	while IFS='|' read -r text options message; do
		printf '%b' "$text" >my.app
		read -ra words <<<"${options:---app ./my.app}"
		run -125 here tidynode-evict "${words[@]}" touch started </dev/null
		assert_output --partial -- "$message"
	done <<-'EOF'
		|--app gromac|'gromac' is not one of gromacs,
		|--app ./none|cannot read ./none: No such file
		|--checkpoint-file %{-o|a %{ is not closed
		|--checkpoint-file a[1|a [ is not closed
		|--periodic|periodic needs a checkpoint-file
		|--checkpoint-exit 1,x|is not a list of exit codes
		|--app gromacs --shield-term|would keep the checkpoint signal
		||it describes nothing
		\nsignal = TREM||my.app:2: signal: 'TREM' is not a signal
		lock-dir = .||'lock-dir' is not a key
		signal TERM||'signal TERM' is not a key
		periodic = no||periodic takes no value
		stop-file = "STOP"||with no quotes
		stop-file = STOP # asks||a comment on a line of its own
		stop-file||stop-file needs a value
		signal = INT\nsignal = HUP||signal is given twice
		signal = INT\0||it is not a text
	EOF
	refute test -e started
	here tidynode-evict --check --app gromacs
}

@test "a rehearsal finds the signal, the file and the exit code of a program that it does not know" {
	program app <<<'for (glob "step-*") { open(OLD, $_); <OLD> } open(OUT, ">>log"); $SIG{USR2} = sub {};
		$SIG{TERM} = sub { print OUT "bye"; put("step-$$.dat"); exit 3 };'

	run here tidynode-evict --rehearse=1s ./app

	assert_success
	assert_line --partial 'no process handles SIGUSR1'
	assert_line --partial 'it read what the last run had saved'
	assert_line --partial "add these options: --signal TERM --checkpoint-file 'step-*.dat' --checkpoint-exit 3"
}

@test "a rehearsal finds periodic saves, and fails a program that does not read them" {
	program app <<<'sub tick { put("log", ">>"); put("draft"), rename("draft", "state") if ++$ticks % 15 == 0 }'

	run -1 here tidynode-evict --rehearse=2s ./app

	assert_line --partial 'it saves with --periodic --checkpoint-file state, but seems to start afresh'
}
