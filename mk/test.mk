# `make test` runs every test, and `make test TESTS=...` only those, such as
# build/tests/unit/cdb/test_tree or tests/demo.sh. `make soak` runs the soak for SOAK_TIME, with
# SOAK_SEED if that is set. `make fail-overs` and `make full-load` are long runs of two cluster tests.
#
# tests/unit/<part>/test_*.c sees that part's internals, and tests/system/test_*.c sees only the public
# library and the programs. The other .c and .proto files of a folder are linked into each of its tests.

test_programs = $(addprefix $(BUILD)/,$(basename $(wildcard $(1))))
test_headers = $(call headers,$(wildcard $(1)/*.proto))
test_support = $(call objects,$(filter-out $(1)/test_%,$(wildcard $(1)/*.c))) \
               $(call generated,$(wildcard $(1)/*.proto) schemas/fridge.proto)

UNIT := $(BUILD)/tests/unit
SYSTEM := $(BUILD)/tests/system
MATRIX := $(BUILD)/tests/languages
SOAK := $(BUILD)/tests/soak

# Which tests run

UNIT_TESTS := $(call test_programs,tests/unit/*/test_*.c)
SYSTEM_TESTS := $(call test_programs,tests/system/test_*.c)
CLUSTER_TESTS := $(call test_programs,tests/system/test_cluster*.c)
PAGE_TESTS := $(call test_programs,tests/system/test_page*.c)
FIREFOX_TESTS := $(PAGE_TESTS:=-firefox)
CXX_TESTS := $(call test_programs,tests/cpp/test_*.cpp)
UPGRADE_TEST := $(BUILD)/tests/release/test_upgrade
PYTHON_TESTS := $(BUILD)/tests/test_python $(BUILD)/tests/test_recipes
ALL_TESTS := $(CXX_TESTS) tests/cpp/usage.sh $(FUZZ_REPLAYS) tests/run-junit $(MATRIX)/test_matrix \
             $(PYTHON_TESTS) $(SOAK)/test_soak $(FIREFOX_TESTS) $(SYSTEM_TESTS) \
             $(UPGRADE_TEST) $(wildcard tests/*.sh tests/release/*.sh) $(UNIT_TESTS)

# Python and Java cannot load a library that was built with a sanitizer. Once is enough for usage.sh,
# which only compiles and runs programs as a user does, and for the page, which is the same in every
# build. The cluster's tests mostly wait for leases, so the sanitizers get just one of them.
RELEASE_ONLY := tests/release/% tests/run-junit $(PYTHON_TESTS) $(MATRIX)/% $(SOAK)/% \
                tests/cpp/usage.sh $(SYSTEM)/test_page% $(filter-out %_instances,$(CLUSTER_TESTS)) \
                $(UPGRADE_TEST)
# These three add only volume to what the other storage tests cover, and the last only promtool.
RELEASE_ONLY += $(addprefix $(SYSTEM)/test_,antenna_array backlog disk_space alerts)
# ThreadSanitizer makes all many times slower, and has nothing to find in tests with one thread.
# Nor do the tests of what is read from files and flags, or printed, run any thread of their own.
OF_TEXT_AND_FILES := $(addprefix $(SYSTEM)/test_,cli_import% cli_usage cli_slips cli_filter filter_cases \
                       quality_page damage stored_% families metrics alerts)
# These are about what the service's one loop decides, with threads that other tests already cover.
OF_THE_SERVICE_LOOP := $(addprefix $(SYSTEM)/test_,crashes floods disk_full short_suppliers backlog_absence \
                         returning cli_dead cli_pub cli_durable control_room)
NOT_FOR_THREAD_SANITIZER := $(FUZZ_REPLAYS) $(OF_TEXT_AND_FILES) \
                            $(foreach part,base cdb engine filter naming schemas,$(UNIT)/$(part)/%) \
                            $(OF_THE_SERVICE_LOOP)
# These are about the page, the disk and etcd, to which a client's transport makes no difference.
NOT_OVER_TCP := $(OF_TEXT_AND_FILES) $(addprefix $(SYSTEM)/test_,page% browser% disk_% cli_top \
                  cluster_backup cluster_channels cluster_load cluster_sharing cluster_start \
                  cluster_takeover)

TESTS = $(filter-out $(if $(SANITIZE),$(RELEASE_ONLY)) \
                     $(if $(findstring thread,$(SANITIZE)),$(NOT_FOR_THREAD_SANITIZER)),$(ALL_TESTS))
TEST_RUNNER := scripts/run-tests

# $(call if_run,TEST,FILES) is FILES if that test is among those to run.
if_run = $(if $(filter $(1),$(TESTS)),$(2))

.PHONY: test test-tcp test-page test-programs soak fail-overs full-load
test: export MAVEN_REPOSITORY := $(MAVEN_REPOSITORY)
test: all $(TESTS) $(call if_run,tests/cpp/usage.sh,$(CXX_FRIDGE)) \
        $(call if_run,$(MATRIX)/test_matrix,$(LANGUAGES:%=$(MATRIX)/peer-%)) \
        $(call if_run,$(SOAK)/test_soak,$(LANGUAGES:%=$(SOAK)/peer-%))
	@NCS_BUILD='$(abspath $(BUILD))' SANITIZE='$(SANITIZE)' CC='$(CC)' $(TEST_RUNNER) $(TESTS)

# The system tests again, with clients that reach their service as they would from another host.
test-tcp:
	@NCS_TEST_TRANSPORT=tcp $(MAKE) --no-print-directory test \
	    TESTS='$(filter-out $(NOT_OVER_TCP),$(filter $(SYSTEM_TESTS),$(TESTS)))'

# The page's tests alone, in both web browsers. NCS_TEST_PROXY=nginx or none applies to both.
test-page:
	@$(MAKE) --no-print-directory test TESTS='$(FIREFOX_TESTS) $(PAGE_TESTS)'

# All of `make test` but running the tests.
test-programs:
	@$(MAKE) --no-print-directory test TEST_RUNNER=true

soak: all $(SOAK)/test_soak $(LANGUAGES:%=$(SOAK)/peer-%)
	@NCS_BUILD='$(abspath $(BUILD))' SOAK_TIME='$(or $(SOAK_TIME),10min)' $(SOAK)/test_soak

fail-overs: all $(SYSTEM)/test_cluster_fail_overs
	@NCS_BUILD='$(abspath $(BUILD))' FAIL_OVERS='$(or $(FAIL_OVERS),200)' \
	    FAIL_OVER_SEED='$(or $(FAIL_OVER_SEED),$(shell date +%s))' $(SYSTEM)/test_cluster_fail_overs

full-load: all $(SYSTEM)/test_cluster_load
	@NCS_BUILD='$(abspath $(BUILD))' LOAD_SECONDS='$(or $(LOAD_SECONDS),600)' $(SYSTEM)/test_cluster_load

# Unit and system tests

$(foreach folder,$(filter-out %.h,$(wildcard tests/unit/*)) tests/system,\
    $(eval $(call objects,$(wildcard $(folder)/*.c)): | $(call test_headers,$(folder))))

$(UNIT_TESTS): $(UNIT)/%: $(BUILD)/obj/tests/unit/%.o \
        $$(call test_support,tests/unit/$$(*D)) $$(call archives,$$($$(*D)_PARTS))
	$(call link_program,$(LIBS) -lcmocka)

$(SYSTEM_TESTS): $(SYSTEM)/%: $(BUILD)/obj/tests/system/%.o $(call test_support,tests/system) $(LIBNCS)
	$(call link_program,$(USE_LIBNCS_BELOW) $(LIBS) -lcmocka -lcurl)

$(filter $(UNIT)/store/%,$(UNIT_TESTS)): $(call objects,tests/system/etcd_nodes.c tests/system/tcp.c)
$(filter $(UNIT)/store/%,$(UNIT_TESTS)): LIBS += $(STORE_LIBS)
$(UNIT)/cli/test_mcap_reader: LIBS += $(shell pkg-config --libs $(MCAP_PACKAGES))
# This one sets how much of the disk seems free.
$(UNIT)/store/test_space: LIBS += -Wl,--wrap=statvfs

# These count allocations and make them fail; see tests/unit/scarcity.h.
WRAP_ALLOCATORS := -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup
$(addprefix $(UNIT)/,filter/test_limits engine/test_no_memory client/test_no_memory \
    client/test_callbacks): LIBS += $(WRAP_ALLOCATORS)
$(UNIT)/client/test_callbacks: LIBS += -Wl,--wrap=pthread_create
$(UNIT)/client/test_packing: LIBS += \
    -Wl,--wrap=protobuf_c_message_get_packed_size,--wrap=protobuf_c_message_pack
$(UNIT)/engine/test_no_memory: LIBS += \
    -Wl,--wrap=engine_receive,--wrap=engine_advance,--wrap=engine_disconnect,--wrap=engine_finish_job \
    -Wl,--wrap=engine_configure

# These speak the protocol themselves, or overhear a client, so they need its messages.
$(addprefix $(SYSTEM)/test_,floods requests terms stored_format_2): $(call generated,schemas/wire.proto)
$(CLUSTER_TESTS) $(SYSTEM)/test_terms $(SYSTEM)/test_backup $(SYSTEM)/test_stored_format \
    $(call test_programs,tests/unit/store/test_etcd*.c tests/system/test_alerts.c \
                         tests/system/test_announcements.c tests/system/test_silent_suppliers.c): | $(ETCD)
$(SYSTEM)/test_command_faults $(SYSTEM)/test_control_room $(SYSTEM)/test_stored_format_2: | $(ETCD)
$(SYSTEM)/test_metrics $(SYSTEM)/test_alerts: | $(PROMTOOL)
$(PAGE_TESTS): | $(NGINX)
$(SYSTEM)/test_page_overview: | $(ETCD)
$(SYSTEM)/test_cli_record: private LIBS += -lzstd
$(SYSTEM)/test_cli_top: private LIBS += -lvterm
$(SYSTEM)/test_realtime_thread: $(call objects,tests/system/shim/usage.c)

# What wrote the stores of format 2. No test runs it.
$(call objects,tests/data/store-v2/write.c): | $(call test_headers,tests/system)
$(SYSTEM)/write_store_v2: $(call objects,tests/data/store-v2/write.c) $(call test_support,tests/system) \
        $(LIBNCS) | $(ETCD)
	$(call link_program,$(USE_LIBNCS_BELOW) $(LIBS) -lcmocka -lcurl)

# Each of the page's tests runs a second time, in Firefox and behind nginx.
$(FIREFOX_TESTS): %-firefox: %
	@printf '#!/bin/sh\nNCS_TEST_BROWSER=firefox NCS_TEST_PROXY=$${NCS_TEST_PROXY:-nginx} exec "%s"\n' \
	    '$(abspath $<)' >$@
	@chmod +x $@

# These preload a library. That has no sanitizer, so it suits every build.
$(SYSTEM)/test_clock_steps $(SYSTEM)/test_cli_history: | $(SYSTEM)/clock.so
$(SYSTEM)/test_disk_faults $(SYSTEM)/test_cli_record $(SYSTEM)/test_cluster_takeover: | $(SYSTEM)/disk.so
$(SYSTEM)/test_host_names: | $(SYSTEM)/resolver.so
$(SYSTEM)/%.so: tests/system/shim/%.c tests/system/shim/%.h
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(CC) -std=c11 -shared -fPIC $(WARNINGS) $(DEFINES) -I. $(CFLAGS) $(LDFLAGS) $< -o $@

# Scripts

# Under .SECONDARY, make would not build what a script needs, as the script itself is up to date.
.PHONY: $(wildcard tests/*.sh tests/*/*.sh) tests/run-junit

tests/release/bench.sh: | $(BENCH_PROGRAMS) $(BUILD)/bench/worker-c $(ETCD)
tests/release/demo-cluster.sh: | $(ETCD)
tests/run-junit tests/release/java.sh tests/release/idl.sh: | $(JAVA_JAR)
tests/release/limits.sh: | $(addprefix $(BUILD)/tests/,system/test_events system/test_channels \
    system/test_cluster_channels unit/schemas/test_json unit/filter/test_limits \
    unit/cdb/test_document unit/engine/test_capacity unit/naming/test_capacity)

# The C++ and Python clients

CXX_TEST_PROTOS := $(wildcard tests/cpp/*.proto)
CXX_TEST_OBJECTS := $(call cxx_objects,$(wildcard tests/cpp/test_*.cpp))

# Optimizing these would take several times as long as running them.
$(CXX_TEST_OBJECTS) $(call cxx_generated,$(CXX_TEST_PROTOS)): private override CXXFLAGS += -O0
$(CXX_TEST_OBJECTS): $(call cxx_headers,$(CXX_TEST_PROTOS))
$(CXX_TESTS): $(BUILD)/%: $(BUILD)/obj/%.cpp.o $(call cxx_generated,$(CXX_TEST_PROTOS)) \
        $(call test_support,tests/system) $(call objects,tests/system/shim/usage.c) $(LIBNCS)
	$(call link_cxx_program,$(LIBS) -lcmocka -lcurl)

# The tutorial and the recipes are a program of their own, so that they can run beside the others.
RECIPE_TESTS := $(abspath tests/python/test_recipes.py)

$(BUILD)/tests/test_python: $(PYTHON_RUNTIME) mk/test.mk
	$(call python_launcher,-m pytest $(abspath tests/python) --ignore=$(RECIPE_TESTS))

$(BUILD)/tests/test_recipes: $(PYTHON_RUNTIME) | $(ETCD)
	$(call python_launcher,-m pytest $(RECIPE_TESTS))

# The matrix test and the soak, which each drive a peer in every language

PEER_PROTO := tests/languages/matrix.proto

$(call objects,tests/languages/peer.c tests/soak/peer.c): $(call headers,$(PEER_PROTO))
$(MATRIX)/peer-c $(SOAK)/peer-c: $(BUILD)/%-c: $(BUILD)/obj/%.o $(call generated,$(PEER_PROTO)) $(LIBNCS)
	$(call link_program,$(USE_LIBNCS_BELOW))

$(call cxx_objects,tests/languages/peer.cpp tests/soak/peer.cpp): $(call cxx_headers,$(PEER_PROTO))
# Optimizing it would take longer than it runs.
$(call cxx_objects,tests/soak/peer.cpp): private CXXFLAGS += -O0 -g1
$(MATRIX)/peer-cpp $(SOAK)/peer-cpp: $(BUILD)/%-cpp: $(BUILD)/obj/%.cpp.o \
        $(call cxx_generated,$(PEER_PROTO)) $(LIBNCS)
	$(call link_cxx_program)

$(MATRIX)/peer-python $(SOAK)/peer-python: $(BUILD)/%-python: $(PYTHON_RUNTIME)
	$(call python_launcher,$(abspath $*.py))

$(MATRIX)/peer-java: $(JAVA_JAR)
	$(call java_launcher,Peer)

$(SOAK)/peer-java: $(JAVA_JAR)
	$(call java_launcher,SoakPeer)

$(MATRIX)/test_matrix: $(call objects,tests/languages/test_matrix.c) \
        $(call test_support,tests/system) $(LIBNCS)
	$(call link_program,$(USE_LIBNCS_BELOW) $(LIBS) -lcmocka -lcurl)

SOAK_SUPPORT := $(call objects,$(filter-out tests/soak/peer.c tests/soak/test_%,$(wildcard tests/soak/*.c)))

$(call objects,tests/soak/test_soak.c) $(SOAK_SUPPORT): | $(call test_headers,tests/system)
$(SOAK)/test_soak: | $(ETCD) $(SYSTEM)/disk.so
$(SOAK)/test_%: $(BUILD)/obj/tests/soak/test_%.o $(SOAK_SUPPORT) \
        $(call test_support,tests/system) $(SOAK)/base.a $(LIBNCS)
	$(call link_program,$(USE_LIBNCS_BELOW) $(LIBS) -lcmocka -lcurl)
	@! nm --defined-only $@ | grep ' T ncs_last_error' || { echo "$@ hides libncs's errors" >&2; false; }

# base defines some public functions too. The soak must call those of libncs, as a second
# ncs_last_error would know nothing of the library's errors.
$(SOAK)/base.a: $(call archives,base)
	@mkdir -p $(@D)
	@objcopy --wildcard --localize-symbol='ncs_*' $< $@
