# `make lint` checks, and `make format` rewrites. FILES=... limits either to some C and C++ files.

# The quick start is the API's contract, word for word, so no tool may ask for changes to it.
FILES = $(filter-out examples/quickstart.c $(BUILD)/%,$(sort $(shell find * -name 'build*' -type d \
    -prune -o \( -name '*.[ch]' -o -name '*.[ch]pp' \) -print)))
SCRIPTS = .ci/run $(shell grep -rlE '^#! ?/.*\b(ba)?sh$$' scripts tests bench examples 2>/dev/null)
LINT_JOBS ?= $(shell nproc)
LINT_HEADERS := $(patsubst %.proto,$(BUILD)/gen/%.pb-c.h,\
    $(wildcard bench/*.proto bench/languages/*.proto tests/languages/*.proto tests/system/*.proto \
               tests/unit/*/*.proto)) \
    $(call cxx_headers,schemas/fridge.proto \
        $(wildcard bench/languages/*.proto tests/languages/*.proto tests/cpp/*.proto))

.PHONY: lint format

# The largest files go first, so that no core is left with one at the end.
lint: $(DEPENDENCIES) $(PUBLIC_HEADERS) $(GENERATED_HEADERS) $(LINT_HEADERS)
	@echo "clang-format"
	@clang-format --dry-run --Werror $(FILES)
	@echo "shellcheck"
	@shellcheck --external-sources $(SCRIPTS)
	@echo "clang-tidy"
	@ls -S $(FILES) | grep '\.c$$' | xargs -r -P $(LINT_JOBS) -I {} clang-tidy --quiet {} -- \
	    -std=c11 -fno-caret-diagnostics $(WARNINGS) $(DEFINES) $(INCLUDES) \
	    -isystem $(BUILD)/gen/schemas $(CPPFLAGS)
	@echo "clang-tidy, C++"
	@ls -S $(FILES) | grep '\.cpp$$\|/ncs\.hpp$$' | xargs -r -P $(LINT_JOBS) -I {} clang-tidy --quiet {} \
	    -- -std=c++17 -fno-caret-diagnostics $(CXX_WARNINGS) $(INCLUDES) \
	    -isystem $(BUILD)/gen/schemas $(CPPFLAGS)

format: wanted-packages
	@clang-format -i $(FILES)
