#!/usr/bin/env bats
# Run by packages.bats in a root with no compiler and none of our libraries. The tests go in order.

load ../lib/common
load ../lib/readme

# The lab has no network, so what the packages depend on is fetched beforehand.
fetch_dependencies() {
	local apt=(apt-get --quiet --yes -o Debug::NoLocking=1 -o APT::Sandbox::User=root
		-o Dir::Cache="$BUILD/apt" -o Dir::State::lists="$BUILD/apt/lists")
	mkdir -p "$BUILD"/apt/{lists,archives}/partial
	"${apt[@]}" update
	"${apt[@]}" install --download-only --no-install-recommends "$BUILD"/packages/{tidynode{,-spank,-wrappers},libpam-tidynode}_*.deb
}

setup_file() {
	fetch_dependencies
	start_cluster --nodes n1 --no-hooks --prolog-flags ''
	mkdir "$LAB/shared/packages"
	find "$BUILD/packages" "$BUILD/apt/archives" -maxdepth 1 -name '*.deb' ! -name '*dbgsym*' \
		-exec cp -t "$LAB/shared/packages" {} +
}

install_packages() {
	on "$1" sh -ec 'dpkg --install /shared/packages/*.deb' </dev/null
}

@test "installing switches nothing on" {
	install_packages n1
	run_job alice n1 'touch /tmp/untouched'

	assert exists n1 /tmp/untouched
	refute exists n1 /var/log/tidynode
	run on n1 find /etc/systemd /etc/slurm/ -iname '*tidynode*'
	refute_output
}

@test "the README's steps lead to a node that cleans up" {
	follow_readme /usr/sbin
}

@test "an upgrade keeps the site's configuration" {
	on n1 sh -ec 'echo "scratch { path = /scratch/job_%j }" >>/etc/tidynode/tidynode.conf'

	on n1 sh -ec 'dpkg-deb --raw-extract /shared/packages/tidynode_*.deb next
		sed -i "/^Version:/s/$/.1/" next/DEBIAN/control
		dpkg-deb -Znone --build next next.deb
		dpkg --install next.deb' </dev/null

	assert on n1 grep -q '^scratch' /etc/tidynode/tidynode.conf
}

@test "the packaged plugin loads from the packaged line" {
	install_packages ctl
	on n1 cp /usr/share/tidynode/plugstack.conf /etc/slurm/plugstack.conf

	run as alice ctl srun --checkpoint-signal=USR1 sh -c 'ps -o comm= $PPID'
	assert_output tidynode-evict
}

@test "PAM finds the packaged module by its bare name" {
	echo 'session required pam_tidynode.so' | on n1 tee -a /etc/pam.d/runuser

	on n1 runuser -u alice true
}
