# Checking the event browser's page: ESLint and tsc for `make lint`, and Chromium for `make test`.

PAGE := clients/browser/page
PAGE_LINT := $(BUILD)/page-lint

# Node.js from elsewhere brings its own npm, and conflicts with Debian's.
PACKAGES_FOR_lint-page := $(if $(shell command -v npm),,npm)
PACKAGES_FOR_lint += $(PACKAGES_FOR_lint-page)

$(PAGE_LINT)/node_modules/.package-lock.json: $(wildcard $(PAGE)/lint/package*.json) | wanted-packages
	@mkdir -p $(PAGE_LINT)
	@cp $^ $(PAGE_LINT)
	@echo "Installing ESLint and TypeScript from npm into $(PAGE_LINT)"
	@cd $(PAGE_LINT) && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error

# Both tools look for modules above the files that they read, so those are copied beside the modules.
.PHONY: lint-page
lint: lint-page
lint-page: $(PAGE_LINT)/node_modules/.package-lock.json
	@rm -rf $(PAGE_LINT)/page
	@cp -R $(PAGE) $(PAGE)/lint/eslint.config.js $(PAGE)/lint/tsconfig.json $(PAGE_LINT)
	@echo "eslint"
	@cd $(PAGE_LINT) && node_modules/.bin/eslint --max-warnings 0 page
	@echo "tsc"
	@cd $(PAGE_LINT) && node_modules/.bin/tsc

# The page is the same in every build, and the server has tests of its own for the sanitizers.
ifeq ($(SANITIZE),)
# Without chromium-sandbox it starts only for root, or where users may make namespaces.
PACKAGES_FOR_test += chromium chromium-driver chromium-sandbox
else
UNWANTED_TESTS += $(BUILD)/tests/system/test_page
endif
