# What keeps .ci/run short.

PACKAGES_FOR_ci-packages = $(PACKAGES_FOR_test) $(PACKAGES_FOR_lint)

.PHONY: ci-packages test-programs
ci-packages: wanted-packages

# All of `make test` but running the tests.
test-programs:
	@$(MAKE) --no-print-directory test TEST_RUNNER=true

# ThreadSanitizer makes all many times slower, and has nothing to find in tests with one thread. The
# three that move the most events add only volume to the threads that the other storage tests cover.
ifeq ($(SANITIZE),thread)
UNWANTED_TESTS += $(addprefix $(BUILD)/tests/unit/,$(addsuffix /%,base cdb engine naming schemas)) \
                  $(addprefix $(BUILD)/tests/system/test_,antenna_array backlog disk_space)
endif
