# What lets .ci/run overlap its steps.

PACKAGES_FOR_ci-packages = $(PACKAGES_FOR_test) $(PACKAGES_FOR_lint)

.PHONY: ci-packages test-programs
ci-packages: wanted-packages

# All of `make test` but running the tests.
test-programs:
	@$(MAKE) --no-print-directory test TEST_RUNNER=true
