# LAMMPS saves only if its input says so: docs/eviction.md has the lines. It exits 0 whether it
# was halted or has finished, and the rerun of a finished run takes no step.
match = lmp
match = lmp_*
stop-file = STOP
checkpoint-file = {*restart*,*.rst}
