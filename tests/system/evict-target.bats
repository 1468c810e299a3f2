#!/usr/bin/env bats
# bats file_tags=host
# Who gets the checkpoint signal.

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

# evict_once_ready ARGUMENT...: tidynode-evict's, for a command that runs the saver "app".
evict_once_ready() {
	launch app tidynode-evict "$@"
	wait_for app ready
	send app TERM
}

assert_only_the_application_saved() {
	assert_saved app
	assert grep -q "to pid $(application_pid app);" app.out
	refute test -e next-line
}

@test "under two levels of script the application saves, and neither script goes on" {
	for shell in bash dash; do
		echo 'saver app; touch next-line' >inner
		evict_once_ready "$shell" -c "$shell inner; touch next-line"
		assert_only_the_application_saved
	done
}

@test "a script stays stopped though every process is sent SIGCONT" {
	touch app.hold
	evict_once_ready bash -c 'trap "touch next-line" EXIT; saver app; touch next-line'
	wait_for app saving

	send_to_all app CONT
	rm app.hold

	assert_only_the_application_saved
}

@test "the signal gets through pipelines, substitutions and common launchers" {
	while read -r line; do
		evict_once_ready bash -c "$line; touch next-line" </dev/null
		assert_only_the_application_saved
	done <<-'EOF'
		saver app | tee output
		words=$(saver app)
		trap 'echo bye' EXIT; saver app
		trap 'echo deferred' USR1; saver app
		saver app & wait
		echo app | xargs saver
		echo 'all: ; saver app' | make -f -
		time env nice saver app
	EOF
	assert_equal "$(<output)" "the application's last words"
}

@test "an application that takes signals by signalfd or sigwait is found" {
	for how in signalfd sigwait; do
		evict_once_ready sh -c "saver app $how; touch next-line"
		assert_only_the_application_saved
	done
}

@test "a script that traps the signal and passes it on is left to do so, and waited for" {
	touch app.hold
	evict_once_ready bash -c 'trap "kill -USR1 \$!; touch trapped" USR1; saver app & wait'
	wait_until test -e trapped
	wait_until has_caught_up app

	rm app.hold

	assert_saved app
}

@test "a script with a trap is asked, and not the child that it has just forked" {
	for shell in {bash,dash}{,,,,,}; do
		evict_once_ready "$shell" -c 'trap "echo saved >>app.log; exit" USR1; echo ready >app.log
			while :; do /bin/true; done'
		assert_exit app 85
		assert grep -qx saved app.log
	done
}

@test "a subshell with a trap of its own is asked, even if it never sleeps" {
	evict_once_ready bash -c 'trap : USR1; (trap "exit 0" USR1; echo ready >app.log; while :; do :; done); touch next-line'
	assert_exit app 85 'save confirmed'
	refute test -e next-line
}

@test "helpers with no handler live until the save is done" {
	touch app.hold {sibling,child}.late
	launch app tidynode-evict sh -c 'saver sibling & (saver child & exec saver app); true'
	wait_for sibling started
	wait_for child started
	wait_for app ready

	send app TERM
	wait_for app saving
	assert is_alive n1 "$(application_pid sibling)"
	assert is_alive n1 "$(application_pid child)"
	rm app.hold

	assert_only_the_application_saved
	refute is_alive n1 "$(application_pid sibling)"
}

@test "of a launcher, a Python program and its forked workers, only the program is signalled" {
	cat >app.py <<-'EOF'
		import multiprocessing, os, signal, sys, time
		def note(line):
		    print(line, file=open("app.log", "a"))
		def save(*_):
		    note("signal")
		    note("saved" if all(worker.is_alive() for worker in workers) else "lost a worker")
		    os._exit(3)
		note(f"started {os.getpid()}")
		signal.signal(signal.SIGUSR1, save)
		forking = multiprocessing.get_context("fork")
		workers = [forking.Process(target=time.sleep, args=[600]) for _ in range(3)]
		for worker in workers:
		    worker.start()
		note("ready")
		time.sleep(600)
	EOF

	evict_once_ready --checkpoint-exit 3 \
		python3 -c 'import os, subprocess; os._exit(subprocess.call(["python3", "app.py"]))'

	assert_only_the_application_saved
}

@test "rank 0 and the ranks that it has started are signalled, and their spawned workers are not" {
	cat >ddp.py <<-'EOF'
		import multiprocessing, os, signal, subprocess, sys, time
		name = "worker" if __name__ != "__main__" else "rank" + os.environ.get("LOCAL_RANK", "0")
		def note(line):
		    print(line, file=open(name + ".log", "a"))
		def save(*_):
		    note("signal")
		    if name == "rank0":
		        other.wait()
		    os._exit(0)
		signal.signal(signal.SIGUSR1, save)
		if name == "rank0":
		    other = subprocess.Popen([sys.executable, os.path.abspath(__file__)], env={"LOCAL_RANK": "1"})
		    multiprocessing.get_context("spawn").Process(target=time.sleep, args=[600]).start()
		note("ready")
		if name != "worker":
		    time.sleep(600)
	EOF
	launch app tidynode-evict python3 ddp.py
	for name in rank0 rank1 worker; do
		wait_for "$name" ready
	done

	send app TERM

	assert_exit app 85 'SIGUSR1 to pids [0-9]+ [0-9]+; save confirmed'
	assert_signals rank0 1
	assert_signals rank1 1
	assert_signals worker 0
}

@test "a launcher that nobody has heard of is passed over, whatever it does with the signal" {
	cat >runner.py <<-'EOF'
		import signal, subprocess, sys
		child = subprocess.Popen(sys.argv[1:])
		signal.signal(signal.SIGTERM, lambda *_: child.kill())
		sys.exit(child.wait())
	EOF

	evict_once_ready --signal TERM python3 runner.py timeout 600 saver app term

	assert_only_the_application_saved
}

@test "a launcher that is slow to pass on its worker's exit code is waited for" {
	cat >runner.py <<-'EOF'
		import signal, subprocess, sys, time
		signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that no zombie shows the code
		code = subprocess.call(sys.argv[1:])
		time.sleep(3)
		sys.exit(code)
	EOF

	evict_once_ready python3 runner.py saver app

	assert_only_the_application_saved
}

@test "a Go server in the background is not signalled, not even before the application is ready" {
	touch app.late empty.yml
	launch app tidynode-evict bash -c \
		'prometheus --config.file=empty.yml --storage.tsdb.path=data --web.listen-address=127.0.0.1:0 2>server.log & saver app; true'
	wait_until grep -qs 'Server is ready' server.log
	wait_for app started

	send app TERM
	wait_until has_caught_up app
	rm app.late

	assert_only_the_application_saved
}

@test "with SIGTERM as the signal, another program in the background does not get it" {
	launch app tidynode-evict --signal TERM sh -c \
		'cp "$(command -v saver)" server; ./server server term & saver app term; true'
	wait_for server ready
	wait_for app ready

	send app TERM

	assert_only_the_application_saved
	assert_signals server 0
}

@test "an application with no handler yet is not killed, and is signalled once it has one" {
	touch app.late
	launch app tidynode-evict saver app
	wait_for app started

	send app TERM
	wait_until has_caught_up app
	assert application_runs app
	rm app.late

	assert_saved app
}

@test "an application that never gets a handler is reported so" {
	touch app.late
	launch app tidynode-evict --checkpoint-timeout 300ms saver app
	wait_for app started

	send app TERM

	assert_exit app 85 'no process was signalled; save never handled'
	refute application_runs app
}

@test "--target child signals the command, handler or not" {
	evict_once_ready --target child sh -c 'saver app; true'

	assert_exit app 85 'save never handled'
	assert_signals app 0
}

@test "--target group signals the command's whole group, and waits for those that save" {
	touch app.hold helper.late
	launch app tidynode-evict --target group sh -c 'saver helper & saver app; touch next-line'
	wait_for helper started
	wait_for app ready

	send app TERM
	wait_until not is_alive n1 "$(application_pid helper)"
	rm app.hold

	assert_saved app
	assert grep -qE 'to pids( [0-9]+){3};' app.out
	refute test -e next-line
}

@test "a supervisor inside another tells it, so the script between them stops" {
	launch app tidynode-evict sh -c 'tidynode-evict saver app; touch next-line'
	wait_for app ready

	on n1 kill -TERM "$(on n1 ps -o ppid= -p "$(application_pid app)" | xargs)"

	assert_saved app
	assert_equal "$(grep -c 'save confirmed' app.out)" 2
	refute test -e next-line
}

@test "an inner save that times out is no confirmed save for the parent supervisor" {
	touch app.hold

	evict_once_ready --max-restarts 1 tidynode-evict --checkpoint-timeout 200ms saver app

	assert_exit app 124 'giving up after 1 attempt'
	assert_signals app 1
}

@test "with --all-signalled a checkpoint signal from the scheduler is not sent again" {
	touch app.hold
	launch app python3 -c '
import os, signal, subprocess, sys
signal.signal(signal.SIGHUP, lambda *_: os.kill(task.pid, signal.SIGUSR1))
task = subprocess.Popen("tidynode-evict --all-signalled --checkpoint-timeout 1s saver app".split())
sys.exit(task.wait())'
	wait_for app ready

	send app HUP

	assert_exit app 85 'evicted by SIGUSR1'
	assert_signals app 0
}

# signal_one_by_one FIRST SECOND COMMAND...: play a scheduler that sends the signal FIRST to the
# application, and SECOND to its supervisor only when the application is gone.
signal_one_by_one() {
	launch app python3 -c '
import os, signal, subprocess, sys, time
def signal_both(*_):
    application = open("app.log").read().split()[1]
    os.kill(int(application), signal.Signals[sys.argv[1]])
    while os.path.exists("/proc/" + application):
        time.sleep(0.001)
    time.sleep(0.02)
    task.send_signal(signal.Signals[sys.argv[2]])
signal.signal(signal.SIGHUP, signal_both)
task = subprocess.Popen(sys.argv[3:])
sys.exit(task.wait())' "$@"
	wait_for app ready
	send app HUP
}

@test "with --all-signalled a save counts that is over before the supervisor gets SIGTERM" {
	signal_one_by_one SIGTERM SIGTERM tidynode-evict --all-signalled --signal TERM saver app term

	assert_exit app 85 'evicted by SIGTERM.* save confirmed'
	assert_signals app 1
}

@test "a supervisor that waits for a late SIGTERM does not tell its parent that the work is finished" {
	signal_one_by_one SIGTERM SIGUSR1 tidynode-evict --all-signalled --signal TERM saver app term

	assert_exit app 85 'evicted by SIGUSR1'
}

@test "a command that saves on SIGTERM has finished if no late one comes" {
	launch app tidynode-evict --all-signalled --signal TERM true

	assert_exit app 0
}

@test "a late SIGTERM does not hide a failure whose exit code could have been a save's" {
	echo 3 >app.code
	signal_one_by_one SIGTERM SIGTERM tidynode-evict --all-signalled --signal TERM \
		--checkpoint-exit 3 saver app term

	assert_exit app 3
}

@test "a late SIGTERM leaves a command finished whose saves do not exit 0" {
	signal_one_by_one SIGTERM SIGTERM tidynode-evict --all-signalled --signal TERM \
		--checkpoint-exit 3 saver app term

	assert_exit app 0
	refute grep evicted app.out
}

@test "a late SIGTERM leaves a command finished that saves on another signal" {
	signal_one_by_one SIGUSR1 SIGTERM tidynode-evict --all-signalled saver app

	assert_exit app 0
}

@test "a late SIGTERM leaves a command finished where the scheduler signals only the supervisor" {
	signal_one_by_one SIGTERM SIGTERM tidynode-evict --signal TERM saver app term

	assert_exit app 0
}
