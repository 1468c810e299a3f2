# The programs that the tests are made of. tests.mk runs them.

TEST_TOOLS := $(patsubst %.c,$(BUILD)/%,$(call sources,tests/tools)) \
	$(patsubst tests/tools/preload/%.c,$(BUILD)/tests/tools/%.so,$(call sources,tests/tools/preload))
FUZZERS := $(patsubst %.c,$(BUILD)/%,$(call sources,tests/fuzz))

.PHONY: test-tools fuzzers
test-tools: $(TEST_TOOLS)
fuzzers: $(FUZZERS)

# No --gc-sections: it would drop the tests, which Criterion finds by their section.
$(BUILD)/tests/unit: $(call objects,$(call sources,tests/unit),sanitized) $(BUILD)/sanitized.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(NODE_LIBS) -lcriterion

$(BUILD)/tests/tools/%: $(BUILD)/obj/tests/tools/%.o $(BUILD)/node.a $(BUILD)/evict.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LINK) $(LDFLAGS) -o $@ $^ $(NODE_LIBS)

$(BUILD)/tests/tools/%.so: $(BUILD)/obj/tests/tools/preload/%.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -shared $(LDFLAGS) -o $@ $^

$(BUILD)/tests/fuzz/%: $(BUILD)/fuzzed/tests/fuzz/%.o $(BUILD)/fuzzed.a
	@mkdir -p $(@D)
	$(FUZZ_CC) $(SANITIZE) -fsanitize=fuzzer $(LINK) -o $@ $^ $(NODE_LIBS)

$(BUILD)/sanitized.a: $(call objects,$(LIBRARY_SOURCES),sanitized)
$(BUILD)/fuzzed.a: $(call objects,$(LIBRARY_SOURCES),fuzzed)

# Criterion's macros do not survive these warnings.
$(BUILD)/sanitized/tests/%.o: COMPILE += -Wno-conversion -Wno-shadow -Wno-format-nonliteral

# Optimising would double the time to compile these.
$(BUILD)/sanitized/%.o: %.c $(BUILD)/defines
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(SANITIZE) -O0 -c -o $@ $<

$(BUILD)/fuzzed/%.o: %.c $(BUILD)/defines
	@mkdir -p $(@D)
	$(FUZZ_CC) $(COMPILE) -Wno-missing-prototypes $(SANITIZE) -fsanitize=fuzzer-no-link -c -o $@ $<
