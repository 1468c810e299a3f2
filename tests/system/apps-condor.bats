#!/usr/bin/env bats
# bats file_tags=debian13
# Real IQ-TREE, evicted by a real HTCondor pool that transfers its files.

load lib/common
load lib/apps

setup_file() {
	start_lab
	"$CHECKOUT/tests/lab/condor" start
}

teardown() {
	leave_work_folder
	here condor_rm -all &>/dev/null || true
}

print_documented_submit_file() {
	awk '/^executable /, /^queue/' "$CHECKOUT/docs/eviction.md"
}

has_been_vacated() {
	(($(grep -c 'Job was evicted' job.log) == $1))
}

@test "IQ-TREE, submitted as the manual says, survives being vacated twice" {
	export MACHINE=cm
	use_application iqtree
	here sh -c 'mkdir undisturbed && cp genes.phy undisturbed && cd undisturbed &&
		iqtree2 -s genes.phy -m HKY -seed 1 >/dev/null'
	here cp /usr/bin/iqtree2 .

	print_documented_submit_file | here condor_submit -append 'job_max_vacate_time = 20' \
		-append "environment = \"${ENVIRONMENT[*]}\"" -
	wait_until_held
	rm held
	here condor_vacate_job -all
	wait_until has_been_vacated 1
	wait_until_held
	here condor_vacate_job -all

	wait_until -t 180 grep -q 'Normal termination (return value 0)' job.log
	assert has_been_vacated 2
	assert_equal "$(grep -c '^CHECKPOINT: Resuming' genes.phy.log)" 2
	assert_equal "$(print_result)" "$(<undisturbed/genes.phy.treefile)"
}
