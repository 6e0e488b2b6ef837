# What must be on the machine. The goals demo, test, lint, format, bench and deb first install the Debian
# packages that are missing; any other goal only says what is.

# Chart.js 3, which is built into the event browser.
CHART_JS ?= /usr/share/javascript/chart.js/chart.min.js

# Each Debian package, with a sign that it or its equivalent is there (scripts/check-dependencies).
BUILD_NEEDS := build-essential=program:$(firstword $(CC)) \
               pkg-config=program:pkg-config \
               libzmq3-dev=module:libzmq \
               libprotobuf-c-dev=module:libprotobuf-c \
               protobuf-c-compiler=program:protoc-gen-c \
               protobuf-compiler=program:protoc \
               libprotobuf-dev=header:google/protobuf/descriptor.proto \
               libyaml-dev=module:yaml-0.1 \
               libjansson-dev=module:jansson \
               libsqlite3-dev=module:sqlite3 \
               libxxhash-dev=module:libxxhash \
               libcurl4-openssl-dev=module:libcurl \
               libunistring-dev=header:unistr.h \
               uthash-dev=header:uthash.h \
               libmicrohttpd-dev=module:libmicrohttpd \
               libjs-chart.js=file:$(CHART_JS) \
               libxml2-dev=module:libxml-2.0 \
               libncurses-dev=module:ncursesw
BUILD_PACKAGES := $(foreach need,$(BUILD_NEEDS),$(firstword $(subst =, ,$(need))))
TEST_PACKAGES := libcmocka-dev

PACKAGES_FOR_demo := $(BUILD_PACKAGES)
PACKAGES_FOR_bench := $(BUILD_PACKAGES)
PACKAGES_FOR_test := $(BUILD_PACKAGES) $(TEST_PACKAGES)
PACKAGES_FOR_lint := $(BUILD_PACKAGES) $(TEST_PACKAGES) libnats-dev libhiredis-dev \
                     clang-format clang-tidy shellcheck
PACKAGES_FOR_format := clang-format
# Other files of this folder add to those lists.
WANTED_PACKAGES = $(sort $(foreach goal,$(MAKECMDGOALS),$(PACKAGES_FOR_$(goal))))

# One run for all the goals, and before any compiling, so that make -j starts no second apt-get.
.PHONY: wanted-packages
wanted-packages:
	@$(if $(WANTED_PACKAGES),scripts/need-packages $(WANTED_PACKAGES))

$(DEPENDENCIES): mk/dependencies.mk | $$(if $$(WANTED_PACKAGES),wanted-packages)
	@CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' scripts/check-dependencies $(BUILD_NEEDS)
	@mkdir -p $(@D)
	@touch $@
