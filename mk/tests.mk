# The test programs. tests/unit/<part>/test_*.c sees that part's internals, and
# tests/system/test_*.c sees only the public library and the programs. The other .c and .proto
# files of a folder are linked into each of its tests.

UNIT_TESTS := $(patsubst tests/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/*/test_*.c))
SYSTEM_TESTS := $(patsubst tests/%.c,$(BUILD)/tests/%,$(wildcard tests/system/test_*.c))

test_headers = $(patsubst %.proto,$(BUILD)/gen/%.pb-c.h,$(wildcard $(1)/*.proto))
test_support = $(call objects,$(filter-out $(1)/test_%,$(wildcard $(1)/*.c))) \
               $(call generated,$(wildcard $(1)/*.proto) schemas/fridge.proto)

$(foreach folder,$(filter-out %.h,$(wildcard tests/unit/*)) tests/system,\
    $(eval $(call objects,$(wildcard $(folder)/*.c)): | $(call test_headers,$(folder))))

$(UNIT_TESTS): $(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o \
        $$(call test_support,tests/unit/$$(*D)) $$(call archives,$$($$(*D)_PARTS))
	$(call link_program,$(LIBS) -lcmocka)

$(filter $(BUILD)/tests/unit/store/%,$(UNIT_TESTS)): LIBS += $(STORE_LIBS)
# This one sets how much of the disk seems free.
$(BUILD)/tests/unit/store/test_space: LIBS += -Wl,--wrap=statvfs

$(SYSTEM_TESTS): $(BUILD)/tests/system/%: $(BUILD)/obj/tests/system/%.o \
        $(call test_support,tests/system) $(LIBNCS)
	$(call link_program,$(USE_LIBNCS) -Xlinker -rpath='$$ORIGIN/../../lib' $(LIBS) -lcmocka -lcurl)

$(BUILD)/tests/system/test_realtime_thread: $(call objects,tests/system/shim/usage.c)

# These preload a library. That has no sanitizer, so it suits every build.
$(BUILD)/tests/system/test_clock_steps: | $(BUILD)/tests/system/clock.so
$(BUILD)/tests/system/test_disk_faults: | $(BUILD)/tests/system/disk.so
$(BUILD)/tests/system/%.so: tests/system/shim/%.c tests/system/shim/%.h
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(CC) -std=c11 -shared -fPIC $(WARNINGS) $(DEFINES) -I. $(CFLAGS) $(LDFLAGS) $< -o $@

# `make test TESTS=...` runs only those, such as build/tests/unit/cdb/test_tree or tests/demo.sh.
# Those in tests/release need a build without sanitizers.
TESTS = $(filter-out $(UNWANTED_TESTS),$(MORE_TESTS) $(SYSTEM_TESTS) \
            $(wildcard tests/*.sh $(if $(SANITIZE),,tests/release/*.sh)) $(UNIT_TESTS))

# Under .SECONDARY, make would not build what a script needs, as the script itself is up to date.
.PHONY: $(wildcard tests/*.sh tests/*/*.sh) tests/run-junit

TEST_RUNNER := scripts/run-tests

.PHONY: test
test: all $(TESTS)
	@NCS_BUILD='$(abspath $(BUILD))' SANITIZE='$(SANITIZE)' CC='$(CC)' $(TEST_RUNNER) $(TESTS)
