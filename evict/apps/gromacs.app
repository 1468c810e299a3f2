# GROMACS writes a checkpoint and exits 1 on SIGTERM or SIGINT. It also stops on SIGUSR1, but writes none.
match = gmx* mdrun
match = mdrun
match = mdrun_d
match = mdrun_mpi
match = mdrun_mpi_d
signal = TERM
shielded-signal = INT
checkpoint-file = %{-cpo|-deffnm|state}{,.cpt}
checkpoint-exit = 1
resume-args = -cpi %f
