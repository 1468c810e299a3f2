# What the lab's scripts and the system tests share.
#
#   LAB             the folder of the lab in use; see tests/lab/lab
#   LAB_PIDS        how many processes and threads a lab may hold (default 4096)
#   LAB_MEMORY_MIB  how much memory, files in memory included (default 4096)
#   LAB_PATIENCE    multiplies every time limit, for a slow or emulated machine (default 1)
#   LAB_CACHE       where the Debian roots are kept (default /var/cache/tidynode-lab)
#   BUILD           make's output folder (default build)

[[ ${CHECKOUT-}/tests/lab -ef ${BASH_SOURCE[0]%/*} ]] ||
	CHECKOUT=$(realpath "${BASH_SOURCE[0]%/*}/../..")
export LAB_PIDS=${LAB_PIDS:-4096} LAB_MEMORY_MIB=${LAB_MEMORY_MIB:-4096}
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

# read_pid VARIABLE FILE: fails unless the process that wrote FILE still runs. A stored pid may
# have passed to another process, so the writer proves itself by keeping FILE open as descriptor 3.
read_pid() {
	[[ -s $2 ]] && read -r "${1?}" <"$2" && [[ /proc/${!1}/fd/3 -ef $2 ]]
}

# signal_jobs SIGNAL: by job and not by pid, for the shell knows which of its jobs have ended.
signal_jobs() {
	local job
	for job in $(jobs -r | grep -oP '^\[\K\d+'); do
		kill -s "$1" "%$job" 2>/dev/null || true
	done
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
		output=$(exec 2>&1 && "$@") && return
	done
	die "$1 failed:"$'\n'"$(tail -n 40 <<<"$output")"
}

# shellcheck disable=SC2016 # apt expands these
find_mirror() {
	apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' 'Component: main' |
		awk '$1 ~ /^(bookworm|trixie|stable|oldstable)$/ && !found++ { print $2 }'
}

# mmdebstrap inherits none of this machine's apt settings, and the mirror may depend on them.
print_download_settings() {
	apt-config dump --no-empty Acquire | sed -nE '/^Acquire::(https?::|Check-|Retries|Force)/Ip'
	echo 'Acquire::Languages "none";'
}
