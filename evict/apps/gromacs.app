# GROMACS writes a checkpoint and exits 1 on SIGTERM. It also stops on SIGUSR1, but writes none.
match = gmx* mdrun
match = mdrun*
signal = TERM
checkpoint-file = %{-cpo|-deffnm|state}{,.cpt}
checkpoint-exit = 1
resume-args = -cpi %f
