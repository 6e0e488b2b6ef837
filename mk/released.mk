# The last release, which tests/release/test_upgrade.c runs beside this build. Its sources come from
# git. Where the history lacks that commit, nothing of it is built, and the test says that it is skipped.

RELEASED_COMMIT := 67ac5e36c3eded6f0d97aa76f5faa3bfb4c419da
RELEASED := $(BUILD)/released
# The release's examples, built with today's headers and clients.
REBUILT := $(RELEASED)/rebuilt
REBUILT_SINGLE_FILE := $(addprefix $(REBUILT)/,local poller pool quickstart realtime workers)
FRIDGE_ROLES := $(addprefix $(REBUILT)/fridge-,supplier consumer)

$(call objects,tests/release/test_upgrade.c): | $(call test_headers,tests/system)
$(UPGRADE_TEST): $(call objects,tests/release/test_upgrade.c) $(call test_support,tests/system) $(LIBNCS)
	$(call link_program,$(USE_LIBNCS_BELOW) $(LIBS) -lcmocka -lcurl)

# Only a goal that runs the test builds these. `test` names them itself, because under .SECONDARY make
# does not build what an up-to-date target lacks.
ifneq ($(shell git cat-file -t $(RELEASED_COMMIT) 2>/dev/null),)
test: $(call if_run,$(UPGRADE_TEST),$(ETCD) $(RELEASED)/built $(REBUILT_SINGLE_FILE) \
    $(foreach language,$(LANGUAGES),$(FRIDGE_ROLES:=-$(language))))
endif

$(RELEASED)/unpacked:
	@echo "GET  $(@D)"
	@mkdir -p $(@D)
	@git archive $(RELEASED_COMMIT) | tar -x -C $(@D)
	@touch $@

$(RELEASED)/built: $(RELEASED)/unpacked | $(DEPENDENCIES)
	@$(MAKE) --no-print-directory -C $(@D) all BUILD=build CFLAGS=-O0 SANITIZE=
	@touch $@

# $(call rebuild_in_c,SOURCE) takes the source's path below the release's examples/.
rebuild_in_c = $(call link_program,-I$(BUILD)/include -isystem $(BUILD)/gen/schemas \
    $(PACKAGE_INCLUDES) $(CPPFLAGS) $(RELEASED)/examples/$(1) $(USE_LIBNCS_BELOW))

$(REBUILT_SINGLE_FILE) $(FRIDGE_ROLES:=-c): $(call generated,schemas/fridge.proto)
$(REBUILT_SINGLE_FILE) $(FRIDGE_ROLES:=-c) $(FRIDGE_ROLES:=-cpp): $(RELEASED)/unpacked $(LIBNCS) \
    $(PUBLIC_HEADERS)

$(REBUILT_SINGLE_FILE): $(REBUILT)/%:
	$(call rebuild_in_c,$*.c)

$(FRIDGE_ROLES:=-c): $(REBUILT)/fridge-%-c:
	$(call rebuild_in_c,fridge/$*.c)

$(FRIDGE_ROLES:=-cpp): $(REBUILT)/fridge-%-cpp: $(REBUILT)/fridge-%.cpp.o \
        $(call cxx_generated,schemas/fridge.proto)
	$(call link_cxx_program)

$(FRIDGE_ROLES:=.cpp.o): $(REBUILT)/fridge-%.cpp.o: $(RELEASED)/unpacked $(PUBLIC_HEADERS) \
        $(call cxx_headers,schemas/fridge.proto)
	@mkdir -p $(@D)
	@echo "CXX  $(RELEASED)/examples/fridge/$*.cpp"
	@$(CXX_COMPILE) -O0 -g0 -isystem $(BUILD)/gen/schemas -c $(RELEASED)/examples/fridge/$*.cpp -o $@

$(FRIDGE_ROLES:=-python): $(REBUILT)/fridge-%-python: $(RELEASED)/unpacked $(PYTHON_RUNTIME)
	$(call python_launcher,$(abspath $(RELEASED))/examples/fridge/$*.py)

$(REBUILT)/classes/compiled: $(RELEASED)/unpacked $(JAVA_JAR)
	@echo "JAVAC $(RELEASED)/examples/fridge"
	@javac -cp '$(JAVA_BUILD)/lib/*:$(JAVA_BUILD)/test-classes' -d $(@D) $(RELEASED)/examples/fridge/*.java
	@touch $@

$(REBUILT)/fridge-supplier-java: $(REBUILT)/classes/compiled
	$(call java_launcher,FridgeSupplier,$(abspath $(<D)):)

$(REBUILT)/fridge-consumer-java: $(REBUILT)/classes/compiled
	$(call java_launcher,FridgeConsumer,$(abspath $(<D)):)
