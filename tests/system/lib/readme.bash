# Following the README's own steps, on a cluster of one node that does not call tidynode yet.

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

# give_site_hooks: a Prolog and an Epilog that each leave a line in /shared/site-hooks.
give_site_hooks() {
	local hook
	for hook in prolog epilog; do
		put n1 "/etc/site-$hook" 755 <<<$'#!/bin/sh -e\n'"echo $hook >>/shared/site-hooks"
		echo "${hook^}=/etc/site-$hook" >>"$LAB/shared/slurm/slurm.conf"
	done
	restart_slurm
}

# follow_readme SBINDIR: from a site's own hooks to a node that also cleans up.
follow_readme() {
	local hook
	give_site_hooks
	for hook in prolog epilog; do
		readme_block sh "tidynode-$hook" | sed "s|/usr/local/sbin|$1|g" |
			on n1 sed --in-place '1r /dev/stdin' "/etc/site-$hook"
	done

	run_job alice n1 'touch /tmp/left-behind'
	assert exists n1 /tmp/left-behind
	run on n1 sh -c "$(readme_block sh 'tidynode history')"
	assert_line --regexp 'would remove.*/tmp/left-behind'
	assert_line 'What would go:'
	assert_line --partial 'mode = enforce'
	refute_line --partial 'Slurm does not run'

	on n1 sh -ec "$(readme_block sh 'mode = enforce')"
	run_job alice n1 true
	refute exists n1 /tmp/left-behind
	assert_equal "$(xargs <"$LAB/shared/site-hooks")" 'prolog epilog prolog epilog'
}
