title 'GROMACS is preempted, and ends as if it had not been'
if ! command -v gmx >/dev/null; then
	say 'This act needs GROMACS: apt install gromacs'
	return
fi
source "$CHECKOUT/tests/system/lib/apps.bash"

start_application_cluster
use_application gromacs
line='srun gmx -quiet mdrun -nt 1 -reprod -deffnm md -cpi'
run_undisturbed "$line"
submit_application "$line" --checkpoint
wait_until_held
say "alice has submitted her usual script with 'sbatch --checkpoint job.sh'. The demo holds its short" \
	'run part of the way through.'
show alice ctl 'cat gromacs/job.sh'

say 'bob needs both nodes now.'
show bob ctl 'sbatch --partition urgent --nodes 2 --exclusive --wrap true'
rerun_soon "$JOB"
wait_until job_is "$JOB" COMPLETED

say 'tidynode recognised GROMACS, asked it in its own way, and saw its checkpoint written:'
show alice ctl "grep -E 'tidynode-evict|Received|continuing' gromacs/job.out"
echo
claim 'it went on from its checkpoint' test "$(count_resumptions)" = 1
claim 'its positions and velocities are those of an undisturbed run' test "$(print_result)" = "$UNDISTURBED"
