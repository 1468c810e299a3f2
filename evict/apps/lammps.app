# LAMMPS saves only if its input says so: docs/eviction.md has the lines. It exits 0 whether it
# was halted or has finished, and the rerun of a finished run takes no step. Each job has its own
# stop file, or an eviction would halt the other jobs in the folder too.
match = lmp
match = lmp_mpi
match = lmp_serial
match = lmp_* -i*
stop-file = STOP%{$SLURM_JOB_ID|}
checkpoint-file = {*restart*,*.rst}
