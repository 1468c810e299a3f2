# IQ-TREE cannot be asked. It saves after each stage and every -cptime seconds, and resumes by
# itself. The rerun of a finished run fails.
match = iqtree -*
match = iqtree[0-9] -*
match = iqtree*-mpi -*
match = iqtree-omp -*
periodic
checkpoint-file = %{--prefix|-pre|-p|-spp|-q|-Q|-sp|-S|-s}.ckp.gz
