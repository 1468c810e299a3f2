#!/usr/bin/env bats
# bats file_tags=host
# tidynode config --from-nhc on a machine. tests/unit/nhc_import.c has the forms of the file.

load lib/common

readonly PORT=/sys/class/infiniband/mlx5_0/ports/1

setup_file() {
	start_machine n1
}

@test "the translation judges a healthy and a broken node as NHC does" {
	put n1 /usr/local/bin/judge 755 <<-'EOF'
		#!/bin/sh
		tidynode config --from-nhc "$1" >/etc/tidynode/tidynode.conf 2>/run/import
		grep 'not translated' /run/import && echo "$1" >>/run/untranslated
		SLURMD_NODENAME=n1 tidynode check --dry-run | tee /run/verdicts
		! grep -q ' fault ' /run/verdicts
	EOF
	run -0 on n1 nhc-verdicts judge
	assert_output --regexp '^[0-9]+ verdicts$'
	refute exists n1 /run/untranslated
}

@test "what is left is reported by its line, and nothing in the file is run" {
	put n1 /etc/nhc/nhc.conf <<-'EOF'
		* || check_hw_eth eth0
		* || check_hw_eth $(touch /tmp/ran)
		* || /bin/touch /tmp/ran
	EOF
	run -0 --separate-stderr as alice n1 tidynode config --from-nhc /etc/nhc/nhc.conf
	assert_line '# Line 2: * || check_hw_eth $(touch /tmp/ran)'
	assert_equal "${stderr-}" "$(printf 'tidynode: %s\n' \
		'/etc/nhc/nhc.conf:2: not translated: only a shell can expand $(' 'translated 2 of 3 lines')"
	refute exists n1 /tmp/ran

	run -0 --separate-stderr on n1 sh -c 'cat /etc/nhc/nhc.conf | tidynode config --json --from-nhc /dev/stdin'
	assert_equal "$(jq --compact-output '[.translated, .untranslated[].line]' <<<"$output")" '[2,2]'

	run -1 on n1 tidynode config --from-nhc /etc/nhc
	assert_output 'tidynode: /etc/nhc: Is a directory'
	run -2 on n1 tidynode config --from-nhc /etc/nhc/nhc.conf other.conf
}

@test "output that is too long to search fails its check" {
	configure n1 <<<"command long { run = {/usr/bin/head, -c17M, /dev/zero}  output = {'!error'}
		timeout = 40s }"
	run -1 on n1 env SLURMD_NODENAME=n1 tidynode check --dry-run
	assert_output --partial 'expected at most 16 MiB of output'
}

@test "an InfiniBand port fails for what its counters gain, and a dry run keeps no count" {
	on n1 bash -e <<-EOF
		mount -t tmpfs class /sys/class
		mkdir -p $PORT/counters
		cd $PORT
		echo '4: ACTIVE' >state
		echo 50 | tee counters/{symbol_error,port_rcv_errors,link_{error_recovery,downed}} \
			counters/{local_link_integrity,excessive_buffer_overrun}_errors
	EOF
	configure n1 <<<"infiniband 'mlx5_*' { flap_limit = 2  error_limit = 10 }"
	check=(on n1 env SLURMD_NODENAME=n1 tidynode check)

	run "${check[@]}" --dry-run
	refute exists n1 /run/tidynode/ports
	for downs in 50 51; do
		put n1 $PORT/counters/link_downed <<<"$downs"
		run "${check[@]}"
		assert_line --regexp 'passed +1 of 1 sound'
	done
	put n1 $PORT/counters/link_downed <<<1
	put n1 $PORT/counters/symbol_error <<<60
	run -1 "${check[@]}"
	assert_output --partial 'mlx5_0:1: expected fewer than 10 errors in 1h, found 10, expected fewer than 2 link drops in 1h, found 2'
}
