#!/usr/bin/env bats
# bats file_tags=host
# One set of files for unlike nodes, on a machine called solo without Slurm's daemons.

load lib/common

readonly FOLDER=/etc/tidynode/conf.d

setup_file() {
	start_machine solo
}

setup() {
	on solo rm -rf /etc/tidynode /run/tidynode /var/lib/tidynode
	configure solo <<<"memory { total = 1G }  cpus { nodes = 'fat*'  cores = 2 }"
	put solo "$FOLDER/fat.conf" <<-'EOF'
		nodes = 'fat[1-4]'
		memory { total = 2G }
		action only-there { after = job  run = /no/program }
	EOF
}

# in_effect [OPTION]...
in_effect() {
	on solo tidynode config --json "$@" |
		jq --compact-output '[.config | .checks[].total // empty, .checks[].cores // empty,
			.actions[].title]'
}

@test "a file with nodes overrides the others there, and --node shows it from anywhere" {
	assert_equal "$(in_effect --node fat2)" '[2147483648,2,"only-there"]'
	assert_equal "$(in_effect --node fat5)" '[1073741824,2]'
	assert_equal "$(in_effect --node solo)" '[1073741824]'
	run -0 on solo tidynode config
	assert_line "# Not for solo: $FOLDER/fat.conf"
	run -2 on solo tidynode config --node 'fat[1-2]'
}

@test "node_name chooses the files, even from a later one" {
	put solo "$FOLDER/fat.conf" <<<'nodes = fat1  memory { total = 2G }'
	put solo "$FOLDER/name.conf" <<<'node_name = fat1'
	assert_equal "$(in_effect)" '[2147483648,2]'
}

@test "a mistake in another node's file is reported, and does not stop this node's hooks" {
	put solo "$FOLDER/gpu.conf" <<<$'nodes = gpu1\nmemory { totl = 1G }'
	run -1 on solo tidynode config
	assert_output --partial "$FOLDER/gpu.conf:2: unknown key 'totl'"
	run_hook solo prolog 7 alice
	assert_equal "$(last_event solo .config_valid)" true
}

@test "a section that looks like an override but is none is warned of" {
	put solo "$FOLDER/more.conf" <<<'memory { nodes = gpu1  total = 3G }'
	run -0 on solo tidynode config
	assert_line --regexp 'warning: .*/more.conf:1: this memory .*/tidynode.conf:1, so both apply'
}
