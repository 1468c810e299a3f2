#!/usr/bin/env bats
# bats file_tags=matrix
# The gpu check, with a stand-in for NVML. tests/unit/gpu_amd.c has AMD's GPUs.

load lib/common
load lib/gpus
load lib/kernel-log

export NODE=solo
readonly GPU3='GPU 3 (0000:4a:00.0)'
readonly CLEAR="and write 'tidynode: clear gpu' to /dev/kmsg, or reboot"

setup_file() {
	start_machine solo
	install_gpus
}

setup() {
	configure solo <<<'gpu {}'
	on solo rm -rf /run/tidynode /etc/tidynode/conf.d
	on solo cp /shared/libnvidia-ml.so.1 /usr/lib
	mend_gpus
	empty_kernel_log
}

# with VERDICT FILE=VALUE...: the verdict on GPUs that are sound but for those values.
with() {
	mend_gpus
	gpu_has "${@:2}"
	assert_equal "$(verdict)" "$1"
}

# xid GPU NUMBER
xid() {
	kernel_says "NVRM: Xid (PCI:0000:$(($1 + 1))a:00): $2, pid=4411, name=python, Ch 00000008"
}

@test "our declarations of NVML agree with NVIDIA's header and library" {
	compile=(cc -Wall -Werror -Wno-deprecated-declarations -isystem "$LAB_CACHE/nvml/include"
		"$CHECKOUT/tests/nvml/declarations.c" -L "$LAB_CACHE/nvml/lib/stubs" -lnvidia-ml
		-o "$BATS_TEST_TMPDIR/declarations")
	"${compile[@]}" -iquote "$CHECKOUT/lib"

	mkdir "$BATS_TEST_TMPDIR/gpu"
	sed 's/EventReasons, unsigned long long/EventReasons, unsigned/' "$CHECKOUT/lib/gpu/nvml.h" \
		>"$BATS_TEST_TMPDIR/gpu/nvml.h"
	run -1 "${compile[@]}" -iquote "$BATS_TEST_TMPDIR"
	assert_output --partial 'assertion failed: "nvmlDeviceGetCurrentClocksEventReasons"'
}

@test "a missing library or driver fails the check, and a node without the section loads neither" {
	with 'cannot start NVML (Driver Not Loaded): load the NVIDIA driver that matches it' 'init=error 9'
	on solo tee /usr/lib/libnvidia-ml.so.1 <"$LAB_CACHE/nvml/lib/stubs/libnvidia-ml.so" >/dev/null
	assert_regex "$(verdict)" "^cannot start NVML \(the library is not the driver's\): "
	on solo rm /usr/lib/libnvidia-ml.so.1
	assert_regex "$(verdict)" '^cannot load NVML \(libnvidia-ml.so.1: .*\): install the NVIDIA driver$'

	configure solo <<<'mode = enforce'
	run on solo strace -f -e trace=%file hook epilog 9001 alice SLURM_JOB_GPUS=0
	assert_output --partial tidynode-epilog
	refute_output --regexp 'nvidia|kmsg|gres'
}

@test "the reason names the GPU, its bus id and the remedy" {
	with '8 present' 0/ecc=0
	with "$GPU3 is off the bus: reboot the node" '3/handle=error 15'
	with "$GPU3 answers 'GPU requires reset': reset it" '3/ecc=error 16'
	with "$GPU3 has 2 uncorrectable ECC errors: reset it" 3/ecc=2
	with "$GPU3 has a row remapping pending: reset it" 3/remap_pending=1
	with "$GPU3 has a row remapping pending: reset it" '3/remap_pending=error 3' 3/retire_pending=1
	with "$GPU3 has failed to remap a row: replace it" 3/remap_failed=1 3/ecc=1
	with "$GPU3 needs recovery, as its driver says: reboot the node" 3/recovery=2
	with "$GPU3 is slowed by heat: check its cooling" 3/slowdown=0x48
	with "$GPU3 is slowed by the power brake: check the power supplies" 3/slowdown=0x88
	with "$GPU3 has 10 of 12 NVLinks up: reset it" 3/nvlinks=10
	with "$GPU3 has 0 of 12 NVLinks up: reset it" 3/nvlinks=0
	with "$GPU3 has 8 of 16 PCIe lanes: reseat it" 3/pcie_width=8

	configure solo <<<'gpu { count = 8  nvlinks = 18  ignore = ecc }'
	with 'expected 8 GPUs, found 1, GPU 0 (0000:1a:00.0) has 12 of 18 NVLinks up: reset it' count=1 0/ecc=1
}

@test "sound GPUs pass: unbridged, changing clocks, with MIG, without a feature, in a narrow slot" {
	with '3 present' count=3 2/nvlinks=0 slowdown_once=1
	with '8 present' 3/mig=1 3/nvlinks=0 {0/ecc,0/slowdown,0/pcie_width,0/recovery}'=error 3'
	on solo sh -c 'echo 8 >/sys/bus/pci/bridge/max_link_width'
	with '8 present' 3/pcie_width=8
	on solo rm /sys/bus/pci/bridge/max_link_width
	run -0 on solo tidynode check --suggest
	assert_line 'gpu { vendor = nvidia  count = 8  nvlinks = 12 }'
}

@test "a GPU that hangs NVML is named, with the Xid that came before" {
	configure solo <<<"gpu { timeout = $((2 * LAB_PATIENCE))s }"
	xid 3 119
	with "$GPU3 had Xid 119 (GSP timeout): reset it $CLEAR, $GPU3 does not answer: reboot the node" 3/ecc=hang
	refute on solo pgrep tidynode
}

@test "an application's Xid never fails the check, unless the site lists it" {
	for number in 13 31 43 45 68 94 109; do
		xid 3 "$number"
	done
	assert_equal "$(verdict)" '8 present'

	configure solo <<<'gpu { xids = 109  ignore_xids = 74 }'
	xid 3 109
	xid 4 74
	assert_equal "$(verdict)" "$GPU3 had Xid 109 (listed in xids): reset it $CLEAR"
}

@test "an Xid stands until it is cleared, whatever the log and the driver forget" {
	fault="$GPU3 had Xid 48 (double-bit ECC error): reset it $CLEAR"
	xid 3 48
	xid 3 95
	with "$fault" 3/ecc=1 3/recovery=1
	overwrite_kernel_log
	gpu_has 'init=error 9'
	assert_regex "$(verdict)" '^the GPU at 0000:4a:00.0 had Xid 48 .*, cannot start NVML'
	with "$fault" 3/ecc=0

	kernel_says 'tidynode: clear gpu'
	with "$GPU3 needs recovery, as its driver says: reset it" 3/recovery=1
	with '8 present' 3/ecc=0
}

@test "the remedy comes first and is enough for all Xids, also those that the reason has no room for" {
	kernel_says 'nvidia-nvswitch1: SXid (PCI:0000:06:00.0): 20034, Fatal, Link 48 LTSSM Fault Up'
	switch='the NVSwitch at 0000:06:00.0 had SXid 20034 (fatal NVLink error)'
	assert_equal "$(verdict)" "$switch: reset all GPUs $CLEAR"
	xid 3 119
	xid 3 79
	assert_equal "$(verdict)" "$switch: reboot the node, $GPU3 had Xid 79 (fell off the bus)"

	kernel_says 'tidynode: clear gpu'
	for gpu in {0..7}; do
		xid "$gpu" 74
	done
	assert_regex "$(verdict)" "^GPU 0 [^,]* had Xid 74 \(NVLink error\): reset all GPUs $CLEAR, GPU 1 "
}
