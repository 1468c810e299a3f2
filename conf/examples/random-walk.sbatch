#!/bin/bash
# A job that saves when it is preempted, requeued or out of time, and goes on when it is run again.
# slurm.conf needs RequeueExit=85. With the program as its arguments:
#
#   sbatch --nodes 3 random-walk.sbatch ./random-walk 100000 1000
#
#SBATCH --requeue
#SBATCH --open-mode=append

# The parent supervisor keeps the batch step alive while the tasks save. The inner ones make sure
# that no task exits, and has srun kill the rest, before all have saved.
exec tidynode-evict --lock-dir . srun --kill-on-bad-exit tidynode-evict "$@"
