#!/usr/bin/env bats
# bats file_tags=host,forky
# Finding, trusting and merging the configuration's files, on a machine without Slurm's daemons.

load lib/common

readonly FOLDER=/etc/tidynode
readonly FILE=$FOLDER/tidynode.conf

setup_file() {
	start_machine solo
}

setup() {
	on solo rm -rf "$FOLDER"
}

# in_effect JQ_FILTER
in_effect() {
	on solo tidynode config --json | jq --compact-output --raw-output ".config | $1"
}

# assert_refused MESSAGE [FILE]
assert_refused() {
	run on solo tidynode config "${@:2}"
	assert_failure 1
	assert_output --partial "tidynode: $1"
}

@test "with no file the defaults apply, and the shipped file changes none of them" {
	run as alice solo tidynode config
	assert_success
	assert_line 'mode = report'

	defaults=$(in_effect .)
	configure solo <"$CHECKOUT/conf/tidynode.conf"
	assert_equal "$(in_effect .)" "$defaults"
}

@test "the shipped file's settings are the defaults, and its examples are valid" {
	defaults=$(in_effect .)
	sed -n 's/^#\([^#]\)/\1/p; /The rest are examples/q' "$CHECKOUT/conf/tidynode.conf" |
		configure solo
	assert_equal "$(in_effect .)" "$defaults"

	sed 's/^#\([^#]\)/\1/' "$CHECKOUT/conf/tidynode.conf" | configure solo
	assert test "$(in_effect '.checks | length')" -ge 20
}

# Sections, whether in backquotes or on a line of their own. One that has "..." is not whole.
examples_in_docs() {
	grep -ohP "(^|\`)\K[a-z]+ ('[^']*' )?\{[^\`]*\}(?=\`|$)" "$CHECKOUT"/{README.md,docs/*.md} |
		grep -vF ...
}

@test "the examples in the documentation are valid" {
	mapfile -t examples < <(examples_in_docs)
	assert test "${#examples[@]}" -ge 15
	for example in "${examples[@]}"; do
		configure solo <<<"$example"
		on solo tidynode config >/dev/null || fail "refused: $example"
	done
}

@test "the preset for the classic epilog does what it says" {
	put solo "$FOLDER/conf.d/classic.conf" <"$CHECKOUT/conf/classic-epilog.conf"

	assert_equal "$(in_effect '[.mode, .min_uid, .scratch.path, .idle.drop_caches, .drain.state]')" \
		'["report",100,"/scratch/%u/job_%j",true,"fail"]'
	assert_equal "$(in_effect '[.sweeps[].directories] | any')" false
}

@test "conf.d is read in order, and merges key by key" {
	configure solo <<<"exempt_users = {a}  sweep '/data' { max_age = 1d  keep = {x} }"
	put solo "$FOLDER/conf.d/20-b.conf" <<<"min_uid = 20  sweep '/data/' { max_age = 2d }"
	put solo "$FOLDER/conf.d/10-a.conf" <<<'min_uid = 10  exempt_users += {b}'
	for leftover in 30.conf~ 30.conf.rpmsave .30.conf; do
		put solo "$FOLDER/conf.d/$leftover" <<<nonsense
	done

	assert_equal "$(in_effect '[.min_uid, .exempt_users, (.sweeps[4:][] | .max_age, .keep)]')" \
		'[20,["a","b"],172800,["x"]]'
}

@test "what is printed reads back the same" {
	sed 's/^#\([^#]\)/\1/' "$CHECKOUT/conf/tidynode.conf" | configure solo
	before=$(in_effect .)
	on solo tidynode config | configure solo
	assert_equal "$(in_effect .)" "$before"
}

@test "an error names the file, the line and the cause" {
	printf '# one\r\n# two\r\nprocesses {\r\n\tgrace = soon\r\n}\r\n' |
		put solo "$FOLDER/conf.d/x.conf"

	assert_refused "$FOLDER/conf.d/x.conf:4: grace 'soon': expected a duration"
	run --separate-stderr on solo tidynode config --json
	assert_failure 1
	assert_equal "$(jq -c '[.valid, .file, .line]' <<<"$output")" \
		"[false,\"$FOLDER/conf.d/x.conf\",4]"
}

@test "a file or folder that others than root can write is refused" {
	configure solo </dev/null
	put solo "$FOLDER/conf.d/x.conf" </dev/null
	for path in "$FILE" "$FOLDER" "$FOLDER/conf.d" "$FOLDER/conf.d/x.conf"; do
		for who in g o; do
			on solo chmod "$who+w" "$path"
			assert_refused "$path: others than root can write it"
			on solo chmod "$who-w" "$path"
		done
		on solo chown alice "$path"
		assert_refused "$path: it belongs to uid 2001"
		on solo chown root "$path"
	done
	on solo tidynode config
}

@test "a user can check a draft of their own" {
	as alice solo sh -c 'umask 002; echo "mode = enforce" >/tmp/draft.conf'

	run as alice solo tidynode config /tmp/draft.conf
	assert_success
	assert_line 'mode = enforce'
	assert_refused '/tmp/draft.conf: it belongs to uid 2001' /tmp/draft.conf
}

@test "what is not a file of text is refused, and nothing waits for it" {
	on solo mkdir "$FOLDER"
	assert_refused '/nowhere.conf: No such file' /nowhere.conf
	assert_refused "$FOLDER: not a regular file" "$FOLDER"
	on solo mkfifo "$FOLDER/fifo"
	assert_refused "$FOLDER/fifo: not a regular file" "$FOLDER/fifo"
	printf 'ipc {}\n\0mode = enforce' | put solo "$FOLDER/binary"
	assert_refused "$FOLDER/binary:2: a NUL byte" "$FOLDER/binary"
	on solo ln -s /nowhere.conf "$FILE"
	assert_refused "$FILE: No such file"
}

@test "a file of 1 MiB is read, and a larger one or too many are refused" {
	head -c 1M /dev/zero | tr '\0' '#' | put solo "$FILE"
	on solo tidynode config
	on solo sh -c "echo >>$FILE"
	assert_refused "$FILE: the file is larger than 1 MiB"

	on solo bash -c "rm $FILE; mkdir $FOLDER/conf.d; touch $FOLDER/conf.d/{0..256}.conf"
	assert_refused "$FOLDER/conf.d: it holds more than 256 files"
}

@test "an action's program must exist, unless it is for some nodes only" {
	configure solo <<<$'\n'"action 'a' { after = job  run = /no/program }"
	assert_refused "$FILE:2: action 'a' cannot run /no/program: No such file"
	configure solo <<<"action 'a' { after = job  run = /etc/passwd }"
	assert_refused "$FILE:1: action 'a' cannot run /etc/passwd: not an executable"

	configure solo <<<"action 'a' { after = job  run = /no/program  nodes = 'gpu[1-2]' }"
	on solo tidynode config
}

@test "a home is not swept, wherever it is" {
	on solo sh -c 'echo ivan:x:2100:2100::/data/people/ivan:/bin/sh >>/etc/passwd'
	for folder in /data /data/people/ivan /data/people/ivan/tmp; do
		configure solo <<<"sweep '$folder' {}"
		assert_refused "$FILE:1: sweep '$folder': /data/people/ivan is the home folder of ivan"
	done
	configure solo <<<"sweep '/data/people/iv' {}"
	on solo tidynode config
}

# warnings: one line for each, without the folder.
warnings() {
	on solo tidynode config 2>&1 >/dev/null | sed "s|^tidynode: warning: $FOLDER/||"
}

@test "a name that does not exist is valid, and is warned of on its own line" {
	configure solo <<-'EOF'
		exempt_users = {alice, 54321,
		    Bob}
		exempt_groups = {overridden}
		exempt_users += {(carol)}
		process munged { user = mungee }
	EOF
	put solo "$FOLDER/conf.d/x.conf" <<<"exempt_groups = {root, 0, 54321, 'alice bob'}"

	run -0 warnings
	assert_output - <<-'EOF'
		tidynode.conf:2: exempt_users 'Bob': there is no such user; did you mean 'bob'?
		tidynode.conf:4: exempt_users '(carol)': there is no such user; a list is written {a, b}
		conf.d/x.conf:1: exempt_groups '54321': there is no such group, so every user's cleanup stays owed
		conf.d/x.conf:1: exempt_groups 'alice bob': there is no such group, so every user's cleanup stays owed; a list is written {a, b}
		tidynode.conf:5: user 'mungee': there is no such user
	EOF
	run -0 --separate-stderr on solo tidynode config --json
	assert_equal "$(jq -c '[.valid, (.warnings[0] | .warning, .file, .line)]' <<<"$output")" \
		"[true,\"unknown-name\",\"$FILE\",2]"
}

@test "a list in another syntax, and a program that this node lacks, are warned of" {
	configure solo <<-'EOF'
		protect_cgroups = '/a /b'
		sweep '/tmp' { keep = [x509*] }  sweep '/var/tmp' { keep = {'[a-z]*[0-9]', (a)} }
		command a { run = '/bin/echo hi' }
		command b { run = {/bin/echo, 'a b', '[c]'} }
		command c { run = /no/program  nodes = 'gpu[1-2]' }
		action d { after = job  run = /etc/passwd  nodes = solo }
		memory { nodes = 'gpu[2-1]' }
	EOF

	run -0 warnings
	assert_output - <<-'EOF'
		tidynode.conf:1: protect_cgroups '/a /b': this is read as one item; a list is written {a, b}
		tidynode.conf:2: keep '[x509*]': this is read as one item; a list is written {a, b}
		tidynode.conf:2: keep '(a)': this is read as one item; a list is written {a, b}
		tidynode.conf:7: nodes 'gpu[2-1]': a range is not of the form 1-16
		tidynode.conf:6: run '/etc/passwd': not an executable file
		tidynode.conf:3: run '/bin/echo hi': No such file or directory; there is no shell, so write {'/bin/program', 'argument'}
	EOF
}

@test "a wait that the deadline would cut short is warned of" {
	configure solo <<-'EOF'
		action a { after = job  run = /bin/true
		    timeout = 600s }
		memory { timeout = 45s }  cpus { timeout = 46s }
		processes { kill_wait = 1m }
	EOF

	run -0 warnings
	assert_equal "${#lines[@]}" 3
	assert_line --regexp '^tidynode.conf:2: action a has a timeout of 10m, .* 50s ends it after 45s$'
	assert_line --regexp '^tidynode.conf:3: cpus has a timeout of 46s'
	assert_line --regexp '^tidynode.conf:4: the deadline of 50s is too short .* make 1m7s$'
}

@test "a program on a dead mount is warned of, after a while" {
	on solo sh -ec 'mkdir -p /mnt/dead; stuck-mount /mnt/dead'
	configure solo <<<'command a { run = /mnt/dead/x }'
	assert_equal "$(warnings)" "tidynode.conf:1: run '/mnt/dead/x': its file system does not answer"
}

@test "the manual's examples have no warning" {
	sed -n '/^.Sh EXAMPLES/,/^.Sh DIAG/ { /^.Bd/,/^.Ed/ { /^\./!p } }' \
		"$CHECKOUT/man/tidynode.conf.5" | configure solo
	assert_equal "$(in_effect '.exempt_groups | length')" 1
	assert_equal "$(warnings)" ''
}

@test "loading writes nothing, looks no name up and stays off the paths that it names" {
	configure solo <<-EOF
		exempt_users = {carol}  exempt_groups = {wheel}
		sweep '/dead/tmp' {}  scratch { path = '/dead/%j' }  private { directories = /dead }
		metrics { file = /dead/x.prom }  mount '/dead' {}  command 'c' { run = /dead/x }
	EOF

	# The warnings are looked for in a child, which is not traced.
	on solo strace -o /shared/config.trace -e trace=%file,%network tidynode config
	assert grep -q "$FILE" "$LAB/shared/config.trace"
	refute grep -E '/dead|nsswitch|socket|O_WRONLY|O_RDWR|mkdir' "$LAB/shared/config.trace"
}
