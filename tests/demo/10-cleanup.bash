title 'A job leaves a mess beside a bystander'

look_around() {
	show root n1 'ps -u alice,bob -o user,pid,args --sort user | grep -v slurm_script'
	show root n1 'ipcs -m | grep -E "owner|alice|bob"'
	show root n1 'find /tmp /dev/shm /scratch/*/job_* -type f -printf "%-6u %p\n" | sort'
}

belongings_of() {
	on n1 pgrep --uid "$1"
	on n1 ipcs | grep "$1"
	on n1 find /tmp /dev/shm /scratch/"$1" -mindepth 1 -user "$1"
	true
}

# proctrack/linuxproc, so that a daemon really escapes from Slurm.
start_cluster --proctrack linuxproc
configure n1 n2 n3 <<'EOF'
mode = enforce
scratch { path = '/scratch/%u/job_%j' }
EOF
version=$(on ctl sinfo --version)
say "This is a real Slurm ${version##* } cluster, each machine in namespaces of its own."
show root ctl 'sinfo'
show root n1 'grep tidynode /etc/slurm/slurm.conf; cat /etc/tidynode/tidynode.conf'

say 'alice and bob run the same careless job on n1.'
show alice ctl 'cat /src/tests/demo/careless-job'
careless=$(start_job alice n1 'source /src/tests/demo/careless-job' --job-name careless)
bystander=$(start_job bob n1 'source /src/tests/demo/careless-job' --job-name bystander)

say 'Before:'
show root ctl 'squeue --format "%5i %9j %6u %8T %N"'
look_around
before=$(belongings_of bob)

end_job "$careless"
say "alice's job ends, and the Epilog logs:"
show_log n1 "tidynode-epilog.*job $careless\b"

say 'After:'
look_around
echo
claim "nothing of alice's is left" test -z "$(belongings_of alice)"
claim "bob has lost nothing" test "$(belongings_of bob)" = "$before"
claim "bob's job is still running" job_is "$bystander" RUNNING
