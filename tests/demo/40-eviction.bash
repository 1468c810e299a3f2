title 'A preempted job saves, steps aside, and goes on from where it was'
source "$CHECKOUT/tests/system/lib/walk.bash"

start_preempting_cluster
say 'alice runs a random walk on three nodes. Her program saves on SIGUSR1; her script ends with:'
show alice ctl "tail -n 1 $EXAMPLES/random-walk.sbatch"
job=$(submit_walk walk --nodes 3 <<<"source $EXAMPLES/random-walk.sbatch ~/random-walk \"\$@\"")
wait_until walks_have_started walk 3
echo
show alice ctl 'tidynode-evict --status walk'

say "bob needs all three nodes now. Slurm sends alice's tasks SIGTERM, which her program does not handle."
show bob ctl 'sbatch --partition urgent --nodes 3 --exclusive --wrap true'
rerun_soon "$job"
wait_until job_is "$job" COMPLETED

say 'Each rank got one SIGUSR1 instead, the job exited 85, and Slurm ran it again:'
show alice ctl 'cat walk/output'
echo
claim 'every rank went on from its save, to the result of an undisturbed run' walk_was_resumed walk 3
