# The system tests' vocabulary. Each file begins with `load lib/common`.
#
# assert, refute, assert_equal, assert_output, assert_line, assert_success and assert_failure come
# from bats-assert; wait_until and not from tests/lab/lib.bash.

bats_require_minimum_version 1.8.0
# Every test loads these anew, and bats_load_library would start a process for each of their files.
for library_file in /usr/lib/bats/bats-{support,assert}/src/*.bash; do
	# shellcheck source=/dev/null
	source "$library_file"
done

source "${BASH_SOURCE[0]%/*}/../../lab/lib.bash"
source "$CHECKOUT/tests/system/lib/machines.bash"
source "$CHECKOUT/tests/system/lib/slurm.bash"
source "$CHECKOUT/tests/system/lib/tidynode.bash"

# A file that needs more overrides these two.
teardown() {
	show_logs
}

teardown_file() {
	stop_lab
}
