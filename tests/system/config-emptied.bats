#!/usr/bin/env bats
# bats file_tags=host
# A file that a failed copy has left empty must not take away what the configuration spared.

load lib/common

readonly FILE=/etc/tidynode/tidynode.conf
readonly DROP_IN=/etc/tidynode/conf.d/site.conf

setup_file() {
	start_machine solo
	put solo /etc/slurm/slurm.conf <<<'SlurmctldHost=ctl'
}

setup() {
	on solo rm -rf /etc/tidynode /var/lib/tidynode
}

# write_and_use FILE TEXT
write_and_use() {
	put solo "$1" <<<"$2"
	on solo tidynode check >/dev/null
}

@test "the hooks destroy nothing until the file is restored or has a comment" {
	put solo "$DROP_IN" <<<'mode = enforce'
	write_and_use "$FILE" 'exempt_users = {alice}'
	login=$(spawn alice solo sleep infinity)
	on solo truncate --size 0 "$FILE"

	run_hook solo prolog 7 alice
	run_hook solo epilog 7 alice
	assert is_alive solo "$login"
	assert_equal "$(hook_event solo epilog 7 .config_valid)" false
	run -1 on solo tidynode config
	assert_output --partial "$FILE: the file has become empty, and what exempt_users spared"
	run -1 on solo tidynode doctor
	assert_line --regexp '^invalid-configuration .* has become empty'

	configure solo <<<'# Nobody is exempt.'
	run -0 on solo tidynode config
}

@test "each setting that spares something counts, in a drop-in too" {
	for setting in 'exempt_groups = {root}' 'protect_cgroups = {/a}' 'min_uid = 2000' \
		'logins = keep' 'scopes = {job}' {processes,ipc}' { enabled = no }' \
		"sweep '/tmp' { "{'enabled = no','max_age = never','keep += x','directories = no'}' }'; do
		write_and_use "$DROP_IN" "$setting"
		run -1 on solo sh -c ": >$DROP_IN; tidynode config"
		assert_output --partial "$DROP_IN: the file has become empty, and what ${setting%% *} "
	done
	write_and_use "$DROP_IN" '# Nothing.'
	write_and_use "$FILE" 'min_uid = 2000'
	configure solo <<<' '
	run -1 on solo tidynode config
}

@test "a file may be emptied if it spared nothing, and one that was empty before hinders no change" {
	write_and_use "$FILE" 'min_uid = 500  deadline = 1m'
	write_and_use "$FILE" ''

	write_and_use "$DROP_IN" 'exempt_users = {alice, bob}'
	write_and_use "$DROP_IN" 'exempt_users = {alice}'
	run -0 on solo tidynode config
}
