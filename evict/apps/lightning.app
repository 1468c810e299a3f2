# Under Slurm, Lightning's Trainer saves on SIGUSR1, runs "scontrol requeue" and goes on training.
# It resumes from the newest of these files by itself.
match = python*
match-library = */libtorch*
match-memory = trainer.connectors.signal_connector
signal = USR1
checkpoint-file = hpc_ckpt_*.ckpt
keeps-running
