# The Python client: its library for the wheel, and its virtual environments, tests and linters.

PYTHON ?= python3
PYTHON_BUILD := $(BUILD)/python
PYTHON_VENV := $(PYTHON_BUILD)/venv
PYTHON_LINT := $(PYTHON_BUILD)/lint
PYTHON_PACKAGE := $(wildcard $(addprefix clients/python/,*.py *.toml ncservice/*.py*))
PYTHON_PROTOS := schemas/fridge.proto tests/languages/matrix.proto bench/languages/status.proto \
                 $(wildcard tests/python/*.proto)
PYTHON_GENERATED := $(patsubst %.proto,$(PYTHON_BUILD)/gen/%_pb2.py,$(notdir $(PYTHON_PROTOS)))
PYTHON_PROGRAMS := $(BUILD)/tests/languages/peer-python $(BUILD)/tests/soak/peer-python \
                   $(BUILD)/bench/worker-python
PIP := -m pip --quiet --disable-pip-version-check

PACKAGES_FOR_lint-python := python3-venv
PACKAGES_FOR_lint += python3-venv
PACKAGES_FOR_bench += $(if $(filter python,$(BENCH_LANGUAGES)),python3-venv)

# What building the wheel runs. libncs needs only some of what the programs do.
.PHONY: python-library
python-library: $(LIBNCS).$(SOVERSION)
ifeq ($(MAKECMDGOALS),python-library)
STORE_PACKAGES :=
BUILD_NEEDS := $(filter $(addsuffix =%,build-essential pkg-config libzmq3-dev libprotobuf-c-dev \
    protobuf-c-compiler protobuf-compiler libprotobuf-dev libyaml-dev libjansson-dev \
    libunistring-dev uthash-dev),$(BUILD_NEEDS))
endif

$(PYTHON_VENV)/ready: clients/python/requirements-test.txt
$(PYTHON_LINT)/ready: clients/python/requirements-lint.txt
$(PYTHON_VENV)/ready $(PYTHON_LINT)/ready: | wanted-packages
	@echo "Installing $(filter %.txt,$^) from PyPI into $(@D)"
	@$(PYTHON) -m venv --clear $(@D)
	@$(@D)/bin/python $(PIP) install --requirement $(filter %.txt,$^)
	@touch $@

# Tests and benchmarks use the package as pip installs it, with this build's libncs inside.
$(PYTHON_VENV)/installed: $(PYTHON_VENV)/ready $(PYTHON_PACKAGE) $(LIBNCS).$(SOVERSION)
	@echo "PIP  clients/python"
	@NCS_LIBRARY='$(abspath $(LIBNCS).$(SOVERSION))' PYTHONDONTWRITEBYTECODE=1 $(@D)/bin/python \
	    $(PIP) install --no-build-isolation --no-deps --force-reinstall ./clients/python
	@touch $@

$(PYTHON_GENERATED): $(PYTHON_BUILD)/gen/%_pb2.py: $$(filter $$(PERCENT)/$$*.proto,$(PYTHON_PROTOS)) \
        | $(DEPENDENCIES)
	@mkdir -p $(@D)
	@echo "GEN  $@"
	@protoc --proto_path=$(<D) --python_out=$(@D) --pyi_out=$(@D) $<
PERCENT := %

$(BUILD)/tests/languages/peer-python: ARGUMENTS := $(abspath tests/languages/peer.py)
$(BUILD)/tests/soak/peer-python: ARGUMENTS := $(abspath tests/soak/peer.py)
$(BUILD)/bench/worker-python: ARGUMENTS := $(abspath bench/languages/worker.py)
$(BUILD)/tests/test_python: ARGUMENTS := -m pytest $(abspath tests/python)
$(PYTHON_PROGRAMS) $(BUILD)/tests/test_python: $(PYTHON_VENV)/installed $(PYTHON_GENERATED) mk/python.mk
	@mkdir -p $(@D)
	@printf '#!/bin/sh\nPYTHONPATH=%s PYTHONDONTWRITEBYTECODE=1 exec %s "$$@"\n' \
	    '$(abspath $(PYTHON_BUILD)/gen)' '$(abspath $(PYTHON_VENV))/bin/python $(ARGUMENTS)' >$@
	@chmod +x $@

# Python cannot load a library that was built with a sanitizer.
ifeq ($(SANITIZE),)
PACKAGES_FOR_test += python3-venv git
MORE_TESTS += $(BUILD)/tests/test_python
endif

PYTHON_SOURCE := clients/python/ncservice clients/python/hatch_build.py \
                 $(wildcard examples/*/*.py bench/languages/*.py)

.PHONY: lint-python format-python
lint: lint-python
lint-python: $(PYTHON_LINT)/ready $(PYTHON_GENERATED)
	@echo "ruff"
	@$(PYTHON_LINT)/bin/ruff check --quiet --no-cache
	@$(PYTHON_LINT)/bin/ruff format --quiet --no-cache --diff
	@echo "mypy"
	@MYPYPATH=$(PYTHON_BUILD)/gen $(PYTHON_LINT)/bin/mypy --strict --python-version 3.10 \
	    --follow-imports=silent --no-error-summary --cache-dir $(PYTHON_BUILD)/mypy $(PYTHON_SOURCE)

format-python: $(PYTHON_LINT)/ready
	@$(PYTHON_LINT)/bin/ruff format --quiet --no-cache
