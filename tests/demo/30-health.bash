title 'A drain that lifts itself'

options=(--conf HealthCheckProgram=/usr/local/sbin/tidynode-check --conf HealthCheckInterval=3)
# Slurm 26.05 has a time limit for the program, and complains unless it is below the interval.
(($(slurmd -V | grep -oP ' \K\d+') < 26)) || options+=(--conf HealthCheckTimeout=2)
start_cluster "${options[@]}"
on n3 mount -t tmpfs -o X-mount.mkdir data /data
configure n3 <<'EOF'
mode = enforce
mount '/data' { writable = yes }
process 'munged' {}
EOF

say 'Slurm runs tidynode-check on every node. On n3, /data turns read-only, as after a disk error.'
show root n3 'mount -o remount,ro /data'
wait_until node_is n3 drained
show root ctl 'sinfo --Node --format "%9N %8T %E"'
show root n3 'tidynode check || true'

say 'Somebody mends it, and does not touch Slurm.'
show root n3 'mount -o remount,rw /data'
wait_until node_is n3 idle
show_log n3 'resumed'
show root ctl 'sinfo --Node --format "%9N %8T"'
echo
claim 'n3 runs jobs again' as alice ctl srun --nodelist n3 true
