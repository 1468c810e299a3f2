# The tests and the demo. docs/testing.md describes them.

export BUILD

.PHONY: test test-matrix test-all lint test-unit test-system test-vm test-pbs fuzz bench soak demo stage \
	test-packages matrix-packages compile-flags

test: test-packages
	@tests/run quick

test-matrix test-all: test-%: matrix-packages
	@tests/run $*

lint: test-packages
	@tests/run lint $(FILES)

test-unit: test-packages
	@tests/run unit $(FILES)

fuzz: matrix-packages
	@tests/run fuzz $(FILES)

test-system test-vm: test-%: matrix-packages
	@tests/run $* $(FILES)

test-pbs: test-packages
	$(if $(PBS_EXEC),,$(error PBS_EXEC must name the folder where OpenPBS is installed))
	@tests/lab/install-packages matrix pbs
	@$(MAKE) --no-print-directory --silent --jobs=$(shell nproc) stage
	PBS_EXEC=$(abspath $(PBS_EXEC)) bats --timing tests/system/pbs.bats

bench: test-packages
	@$(MAKE) --no-print-directory --silent --jobs=$(shell nproc) stage
	@tests/bench/run $(TOPICS)

soak: matrix-packages
	@$(MAKE) --no-print-directory --silent --jobs=$(shell nproc) stage
	tests/soak/cluster --upgrade 2000 $(SEED)
	tests/soak/gang 200 $(SEED)
	tests/soak/requeue 96 $(SEED)
	tests/soak/requeue --apps 4 $(SEED)
	FAULT_STRIDE=1 bats tests/system/faults.bats

# ON=debian13 or ON=forky plays it with that release's Slurm.
demo:
ifeq ($(ON),)
	@tests/lab/install-packages build common
	@echo Building tidynode
	@$(MAKE) --no-print-directory --silent --jobs=$(shell nproc) stage
	@tests/demo/run $(ACTS)
else
	$(if $(filter debian13 forky,$(ON)),,$(error ON must be debian13 or forky, not $(ON)))
	@tests/lab/$(ON) make demo ON= ACTS='$(ACTS)'
endif

test-packages:
	@tests/lab/install-packages build common host

matrix-packages:
	@tests/lab/install-packages build common host roots matrix

# What the lab's machines get: `make install`, and the test tools.
stage: all test-tools
	@rm -rf $(BUILD)/stage
	@$(MAKE) --no-print-directory --silent install DESTDIR=$(abspath $(BUILD))/stage

compile-flags:
	@printf '%s\n' $(filter-out -M%,$(COMPILE))
