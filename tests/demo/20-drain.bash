title 'A node that cannot be cleaned is drained, with the reason'

start_cluster
configure n1 n2 n3 <<'EOF'
mode = enforce
scratch { path = '/scratch/%u/job_%j' }
EOF

say "A file in the scratch folder of alice's job on n2 has been made immutable."
job=$(start_job alice n2 "touch /scratch/alice/job_\$SLURM_JOB_ID/core")
show root n2 "chattr +i /scratch/alice/job_$job/core"

end_job "$job"
wait_until node_is n2 drained
say 'The job ends. Not even root can remove that file, so no other job is sent there:'
show root ctl 'sinfo --Node --format "%9N %8T %E"'
echo
claim 'the reason names the job, the file and the error' \
	grep -q "job $job\b.*core.*not permitted" <<<"$(node_reason n2)"
