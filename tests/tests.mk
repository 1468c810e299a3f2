.PHONY: stage

# What the lab's machines get: `make install`, and the test tools.
stage: all test-tools
	@rm -rf $(BUILD)/stage
	@$(MAKE) --no-print-directory --silent install DESTDIR=$(abspath $(BUILD))/stage
	@mkdir -p $(BUILD)/stage
