#!/usr/bin/env bats
# bats file_tags=host
# What the commands of tidynode have in common, and that the manual keeps up with every program.

load lib/common

setup_file() {
	start_machine solo
}

commands() {
	on solo tidynode --help | sed -nE '/^Commands:/,/^$/ s/^  ([a-z]+).*/\1/p'
}

# options_of COMMAND...: the long options that its help lists.
options_of() {
	on solo "$@" --help | grep -E '^(Usage: | +(-[[:alnum:]], )?--)' |
		grep -oE -- '--[a-z][a-z-]*' | sort -u
}

# manual NAME: as plain text, with no line broken.
manual() {
	mandoc -T ascii -O width=1000 "$CHECKOUT/man/$1".[158] | sed 's/.\x08//g'
}

# part_of_manual NAME HEADING: one subsection.
part_of_manual() {
	manual "$1" | awk -v heading="$2" '/^(   )?[^ ]/ { inside = $1 == heading } inside'
}

# assert_mentions TEXT WORD...
assert_mentions() {
	local word missing=()
	for word in "${@:2}"; do
		grep -qE -- "(^|[^a-z_-])$word([^a-z_-]|$)" <<<"$1" || missing+=("$word")
	done
	((${#missing[@]} == 0)) || fail "not mentioned: ${missing[*]}"
}

# completions WORD...: what bash offers for the last word.
completions() {
	# shellcheck disable=SC2016
	on solo bash -c 'source /src/conf/tidynode-completion.bash
		COMP_WORDS=(tidynode "$@") COMP_CWORD=$#
		_tidynode tidynode "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
		echo "${COMPREPLY[*]}"' completions "$@"
}

@test "every command has --help with examples, --version and --json" {
	assert_equal "$(commands | xargs)" 'status clean check history config doctor'
	for command in $(commands); do
		run as alice solo tidynode "$command" --help
		assert_success
		assert_line Examples:
		assert_line --regexp '^  --json '
		assert_equal "$(on solo tidynode "$command" --version)" "$(on solo tidynode --version)"
	done
}

@test "misuse exits with 2 and says what is wrong" {
	while IFS='|' read -r arguments message; do
		# shellcheck disable=SC2086
		run on solo tidynode $arguments </dev/null
		assert_failure 2
		assert_output --partial "$message"
	done <<-EOF
		|Usage: tidynode COMMAND
		histroy|'histroy' is not a command
		history --jobs 1|unknown option --jobs
		history -x|unknown option -x
		history --job|--job needs a value
		history --job 1 --job 2|--job is given twice
		history --job 812_3|not a job's own number
		history --user nemo|there is no user 'nemo'
		history --since monday|not a duration
		history 812|unexpected '812'
	EOF
}

@test "output that cannot be written is a failure" {
	run on solo sh -c 'tidynode config >/dev/full'
	assert_failure 1
	assert_output --partial 'No space left on device'
}

@test "colour is for terminals only" {
	assert_regex "$(on solo env TERM=xterm script -qc 'tidynode doctor' /dev/null)" $'\e\\[33m'
	refute_regex "$(on solo env TERM=xterm tidynode doctor)" $'\e'
	refute_regex "$(on solo env TERM=xterm NO_COLOR=1 script -qc 'tidynode doctor' /dev/null)" $'\e'
}

@test "bash completes commands, options, users and files" {
	assert_equal "$(completions c)" 'clean check config'
	assert_equal "$(completions history --j)" '--job --json'
	assert_equal "$(completions history --user ali)" alice
	assert_equal "$(completions history --user = ali)" alice
	assert_equal "$(completions history --job '')" ''
	assert_equal "$(completions config /src/conf/classic)" /src/conf/classic-epilog.conf
	assert_equal "$(completions history --summary /src/LIC)" /src/LICENSE
}

@test "the manual has each command's options in that command's part" {
	for command in $(commands); do
		mapfile -t options < <(options_of tidynode "$command" | grep -vE 'json|help|version')
		assert_mentions "$(part_of_manual tidynode "$command")" "$command" "${options[@]}"
	done
}

@test "the manual has every option of every program, and of the plugin" {
	for program in $(on solo find /usr/local/{bin,sbin} -name 'tidynode*' -printf '%f\n'); do
		mapfile -t options < <(options_of "$program")
		assert_mentions "${options[*]}" --help --version
		assert_mentions "$(manual "$program")" "${options[@]}"
	done

	put solo /etc/slurm/slurm.conf <"$CHECKOUT/tests/lab/slurm.conf"
	without=$(options_of srun)
	put solo /etc/slurm/plugstack.conf <<<'required /usr/local/lib/slurm/spank_tidynode.so'
	mapfile -t options < <(comm -13 - <(options_of srun) <<<"$without")
	assert_mentions "${options[*]}" --checkpoint-signal
	assert_mentions "$(manual spank_tidynode)" "${options[@]}"
}

# names_offered LINE: the sections or keys that the error for LINE says there are.
names_offered() {
	configure solo <<<"$1"
	on solo tidynode config 2>&1 | sed -nE 's/.*(takes|there are) ([a-z0-9_, ]+)$/\2/p' | tr -d ,
}

@test "the manual and the shipped file have every section and key" {
	shipped=$(<"$CHECKOUT/conf/tidynode.conf")
	entries=$(manual tidynode.conf | grep -oE '^     [a-z0-9_]+ =')
	read -ra keys < <(names_offered 'unknown = 1')
	assert_mentions "$entries" mode "${keys[@]}"
	assert_mentions "$shipped" "${keys[@]}"

	shared_by_checks=$(part_of_manual tidynode.conf HEALTH)
	read -ra sections < <(names_offered 'unknown {}')
	for section in "${sections[@]}"; do
		read -ra keys < <(names_offered "$section { unknown = 1 }" | grep . ||
			names_offered "$section /title { unknown = 1 }")
		entries=$(part_of_manual tidynode.conf "$section")
		assert_mentions "$entries" "$section"
		[[ ${keys[*]} != *when* ]] || entries+=$'\n'$shared_by_checks
		assert_mentions "$(grep -oE '^     [a-z0-9_]+ =' <<<"$entries")" "${keys[@]}"
		assert_mentions "$shipped" "$section" "${keys[@]}"
	done
}

@test "each test that the page of promises names exists" {
	mapfile -t cited < <(sed -n 's/^- \([a-z-]*\.bats: .*\)/\1/p' "$CHECKOUT/docs/promises.md")
	assert test "${#cited[@]}" -gt 0
	for citation in "${cited[@]}"; do
		assert grep -qF "@test \"${citation#*: }\"" "$CHECKOUT/tests/system/${citation%%: *}"
	done
}
