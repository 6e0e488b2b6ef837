# What must be on the machine. A goal with a PACKAGES_FOR_ list first installs the Debian packages
# that are missing; any other goal only says what is.

# Each Debian package, with a sign that it or its equivalent is there (scripts/check-dependencies).
LIBRARY_NEEDS := build-essential=program:$(firstword $(CC)) \
                 pkg-config=program:pkg-config \
                 libzmq3-dev=module:libzmq \
                 libsodium-dev=module:libsodium \
                 libprotobuf-c-dev=module:libprotobuf-c \
                 protobuf-c-compiler=program:protoc-gen-c \
                 protobuf-compiler=program:protoc \
                 libprotobuf-dev=header:google/protobuf/descriptor.proto \
                 libyaml-dev=module:yaml-0.1 \
                 libjansson-dev=module:jansson \
                 libunistring-dev=header:unistr.h \
                 uthash-dev=header:uthash.h
PROGRAM_NEEDS := libczmq-dev=module:libczmq \
                 libsqlite3-dev=module:sqlite3 \
                 libxxhash-dev=module:libxxhash \
                 libzstd-dev=module:libzstd \
                 zlib1g-dev=module:zlib \
                 liblz4-dev=module:liblz4 \
                 libcurl4-openssl-dev=module:libcurl \
                 libmicrohttpd-dev=module:libmicrohttpd \
                 libjs-chart.js=file:$(CHART_JS) \
                 libxml2-dev=module:libxml-2.0 \
                 libncurses-dev=module:ncursesw
BUILD_NEEDS := $(LIBRARY_NEEDS) $(if $(LIBRARY_ONLY),,$(PROGRAM_NEEDS))
BUILD_PACKAGES := $(foreach need,$(BUILD_NEEDS),$(firstword $(subst =, ,$(need))))
# The libraries that the benchmark compares with, and Cyclone's idlc. None of these starts a server.
PEER_PACKAGES := libnats-dev libhiredis-dev libmosquitto-dev cyclonedds-dev cyclonedds-tools
# The last two are what the unpacked mosquitto needs.
BENCH_PACKAGES := $(PEER_PACKAGES) redis-tools libdlt2 libwrap0
# Without chromium-sandbox it starts only for root, or where users may make namespaces.
CHROMIUM_PACKAGES := chromium chromium-driver chromium-sandbox

# What each goal installs.
PACKAGES_FOR_demo = $(BUILD_PACKAGES)
PACKAGES_FOR_demo-cluster = $(BUILD_PACKAGES)
PACKAGES_FOR_deb = $(BUILD_PACKAGES) debhelper
PACKAGES_FOR_abi-baseline = $(BUILD_PACKAGES) abigail-tools
# A JDK or a Maven from elsewhere will do.
PACKAGES_FOR_java = $(if $(shell command -v javac),,default-jdk-headless) \
                    $(if $(shell command -v mvn),,maven)
PACKAGES_FOR_wheel = $(BUILD_PACKAGES) cmake python3-venv
PACKAGES_FOR_jar = $(PACKAGES_FOR_wheel) $(PACKAGES_FOR_java)
PACKAGES_FOR_test-dist = $(PACKAGES_FOR_jar) bubblewrap openssl
PACKAGES_FOR_bench = $(BUILD_PACKAGES) $(BENCH_PACKAGES) \
                     $(if $(filter java,$(BENCH_LANGUAGES)),$(PACKAGES_FOR_java)) \
                     $(if $(filter python,$(BENCH_LANGUAGES)),python3-venv)
# openssl makes the certificates of etcd and nginx, and libvterm reads the screen of ncs top.
PACKAGES_FOR_test = $(BUILD_PACKAGES) libcmocka-dev bash-completion groff-base iproute2 openssl \
                    libvterm-dev ncurses-base \
                    $(if $(SANITIZE),,cmake) \
                    $(if $(SANITIZE),,abigail-tools debhelper git python3-venv $(PACKAGES_FOR_java) \
                        omniidl omniorb-idl bubblewrap \
                        $(BENCH_PACKAGES) $(CHROMIUM_PACKAGES) firefox-esr)
PACKAGES_FOR_test-page = $(PACKAGES_FOR_test)
PACKAGES_FOR_soak = $(PACKAGES_FOR_test)
PACKAGES_FOR_fail-overs = $(BUILD_PACKAGES) libcmocka-dev
PACKAGES_FOR_full-load = $(PACKAGES_FOR_fail-overs)
PACKAGES_FOR_fuzz = $(BUILD_PACKAGES) libcmocka-dev clang libclang-rt-dev llvm
PACKAGES_FOR_fuzz-corpus = $(PACKAGES_FOR_fuzz)
PACKAGES_FOR_format = clang-format
PACKAGES_FOR_lint-java = $(PACKAGES_FOR_java)
PACKAGES_FOR_lint-python = python3-venv
# Node.js from elsewhere brings its own npm, and conflicts with Debian's.
PACKAGES_FOR_lint-page = $(if $(shell command -v npm),,npm)
PACKAGES_FOR_lint = $(BUILD_PACKAGES) $(PEER_PACKAGES) libcmocka-dev libvterm-dev clang-format \
                    clang-tidy shellcheck $(PACKAGES_FOR_lint-java) $(PACKAGES_FOR_lint-python) \
                    $(PACKAGES_FOR_lint-page)
PACKAGES_FOR_ci-packages = $(PACKAGES_FOR_test) $(PACKAGES_FOR_lint)
WANTED_PACKAGES = $(sort $(foreach goal,$(MAKECMDGOALS),$(PACKAGES_FOR_$(goal))))

# One run for all the goals, and before any compiling, so that make -j starts no second apt-get.
.PHONY: wanted-packages ci-packages
wanted-packages:
	@$(if $(WANTED_PACKAGES),scripts/need-packages $(WANTED_PACKAGES))

ci-packages: wanted-packages

$(DEPENDENCIES): mk/dependencies.mk | $$(if $$(WANTED_PACKAGES),wanted-packages)
	@CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' scripts/check-dependencies $(BUILD_NEEDS)
	@mkdir -p $(@D)
	@touch $@

# Servers and tools that tests and benchmarks run. Each is unpacked from its Debian package, as
# installing that would start it.
# ETCD=PATH on the command line selects another etcd.
ETCD := $(BUILD)/tests/system/etcd
export NCS_ETCD := $(abspath $(ETCD))
PROMTOOL := $(BUILD)/tests/system/promtool
NGINX := $(BUILD)/tests/system/nginx

define unpack_program
	@mkdir -p $(@D)
	@echo "GET  $@"
	@scripts/unpack-program $@ $(1)
endef

$(BUILD)/tests/system/etcd: | $(DEPENDENCIES)
	$(call unpack_program,etcd-server)

$(PROMTOOL): | $(DEPENDENCIES)
	$(call unpack_program,promtool prometheus)

$(NGINX) $(BUILD)/bench/nats-server $(BUILD)/bench/mosquitto: | $(DEPENDENCIES)
	$(call unpack_program,$(@F))

# Debian's server is this program of redis-tools under another name.
$(BUILD)/bench/redis-server: | $(DEPENDENCIES)
	@mkdir -p $(@D)
	@ln -sf "$$(command -v redis-server || command -v redis-check-rdb)" $@
