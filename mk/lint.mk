# `make lint` checks, and `make format` rewrites. FILES=... limits either to some C and C++ files.

# The quick start is the API's contract, word for word, so no tool may ask for changes to it.
FILES = $(filter-out examples/quickstart.c $(BUILD)/%,$(sort $(shell find * -name 'build*' -type d \
    -prune -o \( -name '*.[ch]' -o -name '*.[ch]pp' \) -print)))
SCRIPTS = .ci/run $(shell grep -rlE '^#! ?/.*\b(ba)?sh$$' scripts tests bench examples 2>/dev/null) \
          packaging/debian/ncservice.postrm packaging/write-manual packaging/completion.bash \
          packaging/portable/make-toolchain clients/python/ncservice_programs/tools/protoc
# The C++ client's headers are checked together, through the one that includes them all.
CXX_ROOT = $(if $(filter clients/cpp/%,$(FILES)),clients/cpp/include/ncs.hpp)
# These need code that their own builds generate, so clang-tidy leaves them out.
TIDY_FILES = $(filter-out examples/cmake/% tests/data/generate/%,$(FILES))
LINT_JOBS ?= $(shell nproc)
LINT_HEADERS := $(FUZZ_SCRIPT).h $(BENCH_IDL).h \
    $(call headers,$(SHARED_PROTOS) $(wildcard examples/*/*.proto tests/system/*.proto tests/unit/*/*.proto)) \
    $(call cxx_headers,$(SHARED_PROTOS) $(CXX_TEST_PROTOS))

.PHONY: lint lint-java lint-page lint-python format format-python

# The largest files go first, so that no core is left with one at the end.
lint: $(DEPENDENCIES) $(PUBLIC_HEADERS) $(GENERATED_HEADERS) $(LINT_HEADERS) \
        lint-java lint-page lint-python
	@echo "clang-format"
	@clang-format --dry-run --Werror $(FILES)
	@echo "shellcheck"
	@shellcheck --external-sources $(SCRIPTS)
	@echo "clang-tidy"
	@ls -S $(TIDY_FILES) | grep '\.c$$' | xargs -r -P $(LINT_JOBS) -I {} clang-tidy --quiet {} -- \
	    -std=c11 -fno-caret-diagnostics $(WARNINGS) $(DEFINES) $(FUZZ_DEFINES) $(INCLUDES) \
	    -isystem $(BUILD)/gen/schemas $(CPPFLAGS)
	@echo "clang-tidy, C++"
	@ls -S $(sort $(TIDY_FILES) $(CXX_ROOT)) | grep '\.cpp$$\|/ncs\.hpp$$' \
	    | xargs -r -P $(LINT_JOBS) -I {} clang-tidy --quiet {} \
	    -- -std=c++17 -fno-caret-diagnostics $(CXX_WARNINGS) $(INCLUDES) \
	    -isystem $(BUILD)/gen/schemas $(CPPFLAGS)

format: wanted-packages
	@clang-format -i $(FILES)

# Java

lint-java: $(JAVA_MESSAGES) | wanted-packages
	@echo "javac -Xlint:all -Werror"
	@$(MAVEN) -Dncs.output='$(abspath $(BUILD))/java-lint' -Dmaven.resources.skip \
	    -Dmaven.compiler.failOnWarning test-compile

# The event browser's page

PAGE_LINT := $(BUILD)/page-lint

$(PAGE_LINT)/node_modules/.package-lock.json: $(wildcard $(PAGE)/lint/package*.json) | wanted-packages
	@mkdir -p $(PAGE_LINT)
	@cp $^ $(PAGE_LINT)
	@echo "Installing ESLint and TypeScript from npm into $(PAGE_LINT)"
	@cd $(PAGE_LINT) && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error

# Both tools look for modules above the files that they read, so those are copied beside the modules.
lint-page: $(PAGE_LINT)/node_modules/.package-lock.json
	@rm -rf $(PAGE_LINT)/page
	@cp -R $(PAGE) $(PAGE)/lint/eslint.config.js $(PAGE)/lint/tsconfig.json $(PAGE_LINT)
	@echo "eslint"
	@cd $(PAGE_LINT) && node_modules/.bin/eslint --max-warnings 0 page
	@echo "tsc"
	@cd $(PAGE_LINT) && node_modules/.bin/tsc

# Python

PYTHON_LINT := $(PYTHON_BUILD)/lint
RECIPE_FILES := $(PYTHON_BUILD)/pages
PYTHON_SOURCE := clients/python/ncservice clients/python/hatch_build.py $(IDL_IMPORT) \
                 clients/python/pytest_ncservice \
                 clients/python/ncservice_programs packaging/portable/bundle.py \
                 $(wildcard examples/*/*.py bench/languages/*.py)

$(PYTHON_LINT)/ready: clients/python/requirements-lint.txt | wanted-packages
	$(make_venv)

lint-python: $(PYTHON_LINT)/ready $(PYTHON_GENERATED)
	@echo "ruff"
	@$(PYTHON_LINT)/bin/ruff check --quiet --no-cache
	@$(PYTHON_LINT)/bin/ruff format --quiet --no-cache --diff
	@echo "ruff, the programs of the tutorial and the recipes"
	@rm -rf $(RECIPE_FILES) && $(PYTHON_LINT)/bin/python tests/python/pages.py $(RECIPE_FILES)
	@$(PYTHON_LINT)/bin/ruff check --quiet --no-cache --config ruff.toml $(RECIPE_FILES)/*/*.py
	@$(PYTHON_LINT)/bin/ruff format --quiet --no-cache --config ruff.toml --diff $(RECIPE_FILES)/*/*.py
	@echo "mypy"
	@MYPYPATH=$(PYTHON_BUILD)/gen $(PYTHON_LINT)/bin/mypy --strict --python-version 3.10 \
	    --follow-imports=silent --no-error-summary --cache-dir $(PYTHON_BUILD)/mypy $(PYTHON_SOURCE)

format-python: $(PYTHON_LINT)/ready
	@$(PYTHON_LINT)/bin/ruff format --quiet --no-cache
