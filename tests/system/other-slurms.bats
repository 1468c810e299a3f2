#!/usr/bin/env bats
# bats file_tags=matrix
# The packages, with Slurm as SchedMD and OpenHPC package it. Those packages cannot be had here, so
# stand-ins have their names and relations. dpkg and rpm are real, and run on a lab machine.

load lib/common

# Unoptimised builds take a third of the time.
QUICKLY=(env -u MAKEFLAGS -u MAKELEVEL -u BUILD 'DEB_BUILD_OPTIONS=noopt nostrip')
RPMFLAGS="--define 'optflags -O0' --define '_smp_mflags -j1'"

setup_file() {
	VERSION=$(slurmd -V | grep -oP '\d+\.\d+\.\d+')
	export VERSION OLDER=21.08.8 NEWER=99.05.0
}

setup() {
	start_machine n1
	on n1 "${QUICKLY[@]}" sh -ec 'make --silent -C /src dist BUILD=/scratch
		tar --extract --file /scratch/tidynode-*.tar.gz --strip-components 1 --directory /scratch'
}

teardown() {
	stop_lab
}

# in_source COMMANDS
in_source() {
	on n1 "${QUICKLY[@]}" sh -ec "cd /scratch; $1" </dev/null
}

# stand_in_deb NAME VERSION FILES [FIELD]...: make /root/NAME-VERSION.deb, of Debian's FILES.
stand_in_deb() {
	printf '%s\n' "Package: $1" "Version: $2-1" 'Architecture: all' 'Maintainer: nobody' \
		'Description: stand-in' "${@:4}" | put n1 "/root/$1-$2/DEBIAN/control"
	on n1 sh -ec "cp --recursive --parents $3 $1-$2; dpkg-deb -Znone --build $1-$2 >/dev/null"
}

# stand_in_rpm NAME VERSION [TAG]...: install an empty package, in place of any other version.
stand_in_rpm() {
	printf '%s\n' "Name: $1" "Version: $2" 'Release: 1' 'Summary: stand-in' 'License: none' \
		'BuildArch: noarch' "${@:3}" %description %files | put n1 /root/stand-in.spec
	on n1 rpmbuild --quiet -bb stand-in.spec
	on n1 rpm --upgrade --oldpackage --nodeps "rpmbuild/RPMS/noarch/$1-$2-1.noarch.rpm"
}

# What gcc, make and the libraries' RPMs provide on Enterprise Linux 9, which has no libcgroup.
stand_in_for_the_system() {
	local provides
	mapfile -t provides < <(/usr/lib/rpm/elfdeps --provides /usr/lib/*-linux-gnu/{ld-linux*,lib{c,confuse,jansson,pam,z}}.so.[0-9])
	stand_in_rpm system 9 'Provides: gcc make pam-devel rtld(GNU_HASH)' "${provides[@]/#/Provides: }" \
		'Provides: pkgconfig(jansson) pkgconfig(libconfuse) pkgconfig(zlib)'
}

# check_rpm_build FLAGS: under `run`, check what the build needs, and stop before compiling.
check_rpm_build() {
	run in_source "rpmbuild -br --define '_sourcedir /scratch' $1 packaging/tidynode.spec \
		--define \"tidynode_version \$(sed -n 's/^VERSION := //p' Makefile)\""
}

@test "the Debian packages build and install with SchedMD's Slurm, and hold it to its release" {
	local version
	for version in "$VERSION" "$OLDER" "$NEWER"; do
		stand_in_deb slurm-smd "$version" '/usr/lib/*/libslurm.so*' 'Conflicts: slurm-wlm, slurm-wlm-basic-plugins'
	done
	stand_in_deb slurm-smd-dev "$VERSION" /usr/include/slurm "Depends: slurm-smd (= $VERSION-1)" 'Conflicts: libslurm-dev'
	on n1 sh -ec 'dpkg-query --show "slurm*" "libslurm*" | awk "\$2 { print \$1 }" | xargs dpkg --remove --force-depends'
	on n1 dpkg --install {slurm-smd,slurm-smd-dev}-"$VERSION".deb

	in_source 'make deb; dpkg --install build/packages/*tidynode*.deb'

	run on n1 dpkg --listfiles tidynode-spank
	assert_line --regexp '^/usr/lib/[^/]*/slurm/spank_tidynode.so$'
	assert on n1 grep -q '^required /usr/lib/[^/]*/slurm/spank_tidynode.so' /usr/share/tidynode/plugstack.conf
	on n1 /usr/sbin/tidynode --version
	for version in "$OLDER" "$NEWER"; do
		on n1 dpkg --install "slurm-smd-$version.deb"
		run ! in_source 'dpkg --install build/packages/tidynode_*.deb build/packages/tidynode-spank_*.deb'
		assert_line --partial 'tidynode depends on slurm-smd ('
		assert_line --partial 'tidynode-spank depends on slurm-smd ('
	done
}

@test "RPMs built for Enterprise Linux 9 install with OpenHPC's Slurm or SchedMD's, of the same release only" {
	local slurm version
	stand_in_for_the_system
	stand_in_rpm slurm-devel-ohpc "$VERSION"

	in_source "make rpm RPMFLAGS=\"$RPMFLAGS --define 'rhel 9'\""

	in_source 'rpm --install build/packages/*/tidynode-wrappers-[0-9]*.rpm'
	on n1 /usr/bin/condor_mpirun --version
	for slurm in slurm-ohpc slurm; do
		for version in "$OLDER" "$NEWER"; do
			stand_in_rpm "$slurm" "$version"
			run ! in_source 'rpm --install build/packages/*/tidynode-[0-9s]*.rpm'
			assert_line --regexp 'slurm.* is needed by tidynode-[0-9]'
			assert_line --regexp 'slurm.* is needed by tidynode-spank'
		done
		stand_in_rpm "$slurm" "$VERSION"
		in_source 'rpm --install build/packages/*/tidynode-[0-9s]*.rpm'
		on n1 /usr/sbin/tidynode --version
		assert exists n1 /usr/lib64/slurm/spank_tidynode.so
		assert on n1 grep -qx Prolog=/usr/sbin/tidynode-prolog /usr/share/tidynode/slurm.conf
		in_source 'rpm --install build/packages/*/tidynode-pam-[0-9]*.rpm'
		assert exists n1 /usr/lib64/security/pam_tidynode.so
		on n1 rpm --erase tidynode tidynode-spank tidynode-pam "$slurm"
	done
}

@test "the RPM spec asks for Slurm's headers, and for libcgroup only where the system has it" {
	local flags
	stand_in_for_the_system
	check_rpm_build "--define 'rhel 9'"
	assert_line --partial '(slurm-devel or slurm-devel-ohpc) is needed'

	stand_in_rpm slurm-devel "$VERSION"
	for flags in "--define 'rhel 9'" "--define 'rhel 10'" "--define 'suse_version 1500'" "--define 'rhel 8' --without libcgroup"; do
		check_rpm_build "$flags"
		assert_success
	done
	check_rpm_build "--define 'rhel 8'"
	assert_line --partial 'libcgroup-devel is needed'
}
