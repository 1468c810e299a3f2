# What the lab's scripts and the system tests share.
#
#   LAB           the folder of the lab in use; see tests/lab/lab
#   LAB_PATIENCE  multiplies every time limit, for a slow or emulated machine (default 1)
#   LAB_CACHE     where the Debian roots are kept (default /var/cache/tidynode-lab)
#   BUILD         make's output folder (default build)

CHECKOUT=$(realpath "${BASH_SOURCE[0]%/*}/../..")
export CHECKOUT LAB_PATIENCE=${LAB_PATIENCE:-1} LAB_CACHE=${LAB_CACHE:-/var/cache/tidynode-lab}

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# Print the comment at the head of the running script, and fail.
usage() {
	sed -n '2,/^[^#]/s/^# \?//p' "$0" >&2
	exit 2
}

require_root() {
	((EUID == 0)) || die "root is needed to $1; try again with sudo"
}

# wait_until [-t SECONDS] COMMAND...: retry COMMAND until it succeeds; fail after SECONDS (60).
wait_until() {
	local limit=60
	if [[ $1 == -t ]]; then
		limit=$2
		shift 2
	fi
	local deadline=$((SECONDS + limit * LAB_PATIENCE)) tries=0
	until "$@"; do
		if ((SECONDS > deadline)); then
			echo "gave up waiting for: $*" >&2
			return 1
		fi
		sleep "$((tries < 10 ? ++tries * 2 : 20))e-2"
	done
}

# wait_until not COMMAND...
not() {
	! "$@"
}

# A daemon that kept one of the caller's pipes open would keep bats or make waiting.
close_inherited_descriptors() {
	local path descriptor
	for path in /proc/self/fd/*; do
		descriptor=${path##*/}
		((descriptor <= 2 || descriptor == 255)) || exec {descriptor}>&-
	done
}

# download_with COMMAND...: quietly, and up to three times, as a mirror may drop a download.
download_with() {
	local output
	for _ in 1 2 3; do
		output=$("$@" 2>&1) && return
	done
	die "$1 failed:"$'\n'"$(tail -n 40 <<<"$output")"
}
