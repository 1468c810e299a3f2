# Following the README's own steps, on a cluster of one node that has no hooks yet.

# readme_block LANGUAGE TEXT: print the README's code block in LANGUAGE that holds TEXT, without sudo.
readme_block() {
	awk -v fence='```'"$1" -v text="$2" '
		$0 == fence { block = ""; inside = 1; next }
		/^```/ { if (inside && index(block, text)) { printf "%s", block; found = 1; exit } inside = 0 }
		inside { gsub(/sudo /, ""); block = block $0 "\n" }
		END { exit !found }' "$CHECKOUT/README.md"
}

restart_slurm() {
	slurm_daemon stop n1
	slurm_daemon stop ctl
	slurm_daemon start ctl
	slurm_daemon start n1
}

# follow_readme SBINDIR: from the lines for slurm.conf to a node that cleans up.
follow_readme() {
	readme_block ini Prolog= | sed "s|/usr/local/sbin|$1|" >>"$LAB/shared/slurm/slurm.conf"
	restart_slurm

	run_job alice n1 'touch /tmp/left-behind'
	assert exists n1 /tmp/left-behind
	run on n1 sh -c "$(readme_block sh 'tidynode history')"
	assert_line --regexp 'would remove.*/tmp/left-behind'
	assert_line --partial 'mode = enforce'

	on n1 sh -ec "$(readme_block sh 'mode = enforce')"
	run_job alice n1 true
	refute exists n1 /tmp/left-behind
}
