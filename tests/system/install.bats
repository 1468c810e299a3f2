#!/usr/bin/env bats
# From the source: make install, make uninstall and make dist.

load lib/common
load lib/readme

# Unoptimised builds take a third of the time.
QUICKLY=(env -u MAKEFLAGS -u MAKELEVEL -u BUILD CFLAGS=-O0)

setup_file() {
	export TARBALL=$BATS_FILE_TMPDIR/tidynode.tar.gz
	make --silent -C "$CHECKOUT" dist BUILD="$BATS_FILE_TMPDIR"
	mv "$BATS_FILE_TMPDIR"/tidynode-*.tar.gz "$TARBALL"
	chmod -R a+rX "$BATS_RUN_TMPDIR"
}

teardown() {
	show_logs
	stop_lab
}

# unpack FOLDER
unpack() {
	mkdir -p "$1"
	tar --extract --file "$TARBALL" --strip-components 1 --directory "$1"
}

# bats test_tags=matrix
@test "a clone, installed by the README's steps, cleans up after a job and uninstalls" {
	start_cluster --nodes n1 --no-hooks --prolog-flags ''
	unpack "$LAB/shared/origin"
	on n1 sh -ec 'find /usr/local /etc/tidynode /etc/logrotate.d -name "*tidynode*" -prune -exec rm -r {} +
		cd /shared/origin; git init --quiet; git add .
		git -c user.name=test -c user.email=test@localhost commit --quiet --message test
		git clone --quiet file:///shared/origin /root/tidynode'

	# The lab has no network, so the packages that the first step names must be there already.
	on n1 "${QUICKLY[@]}" sh -ec "cd tidynode; $(readme_block sh 'make install' | sed 's/apt-get install/& --no-upgrade/')"
	follow_readme /usr/local/sbin

	on n1 sh -ec 'echo "grace = 1s" >>/etc/tidynode/tidynode.conf'
	on n1 "${QUICKLY[@]}" make -C tidynode install uninstall
	run on n1 sh -c 'find /usr/local /etc/tidynode /etc/logrotate.d ! -type d \( -path "*tidynode*" -o -name "condor_*" \) | sort'
	assert_output $'/etc/tidynode/conf.d/enforce.conf\n/etc/tidynode/tidynode.conf'
	assert on n1 grep -q 'grace = 1s' /etc/tidynode/tidynode.conf
}

# bats test_tags=matrix
@test "a user with no Slurm headers builds and installs the wrappers alone" {
	start_machine login
	unpack "$LAB/home/alice/tidynode"
	on login sh -ec 'chown -R alice /home/alice
		rm -r /usr/include/slurm /usr/include/confuse.h /usr/include/jansson.h /usr/include/libcgroup* /usr/include/security'

	as alice login "${QUICKLY[@]}" make -C tidynode install-wrappers prefix=/home/alice/.local BUILD=out
	run -3 as alice login .local/bin/tidynode-evict sh -c 'exit 3'
	run -0 as alice login .local/bin/condor_mpirun --version
	run as alice login sh -c 'readelf --dynamic .local/bin/tidynode-* | grep -o "Shared library.*" | sort -u'
	assert_output 'Shared library: [libc.so.6]'
}

# bats test_tags=host
@test "the shipped lines for slurm.conf satisfy the doctor" {
	mapfile -t lines < <(sed -n 's/^\([A-Z].*\)/--conf\n\1/p' "$CHECKOUT/conf/slurm.conf")
	start_cluster --nodes n1 --no-hooks --prolog-flags '' "${lines[@]}"
	configure n1 <<<'mode = enforce'

	run on n1 tidynode doctor --json
	assert_line --regexp '^\['
	refute_output --regexp 'slurm\.conf'
}

# bats test_tags=host
@test "a glob for the hooks lets one node try tidynode" {
	start_cluster --nodes 'n1 n2' --no-hooks --conf 'Prolog=/etc/prolog.d/*' --conf 'Epilog=/etc/epilog.d/*'
	for node in n1 n2; do
		put "$node" /etc/prolog.d/50-site 755 <<<'#!/bin/sh'
		put "$node" /etc/epilog.d/50-site 755 <<<$'#!/bin/sh\n/bin/rm /tmp/left-behind'
	done
	on n1 ln -s /usr/local/sbin/tidynode-prolog /etc/prolog.d/90-tidynode
	on n1 ln -s /usr/local/sbin/tidynode-epilog /etc/epilog.d/90-tidynode

	for node in n1 n2; do
		run_job alice "$node" 'touch /tmp/left-behind'
		assert node_is "$node" idle
	done
	run on n1 tidynode history
	assert_line --regexp 'would remove.*/tmp/left-behind'
}
