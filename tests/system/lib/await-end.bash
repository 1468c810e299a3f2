# The last line of a job of start_job: say that the job is waiting, and wait for release_job.

[[ -p /shared/job-$SLURM_JOB_ID.fifo ]] || mkfifo "/shared/job-$SLURM_JOB_ID.fifo"
exec {release}<>"/shared/job-$SLURM_JOB_ID.fifo"
touch "/shared/job-$SLURM_JOB_ID.waiting"
read -r -u "$release"
