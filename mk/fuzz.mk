# The fuzz targets, tests/fuzz/fuzz_NAME.c. `make fuzz` runs each under libFuzzer for FUZZ_TIME
# seconds, `make fuzz-corpus` writes the best of what that found to tests/fuzz/corpus, and
# `make test` replays those. FUZZ="wire json" picks targets.

FUZZ_TARGETS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ ?= $(FUZZ_TARGETS)
FUZZ_TIME ?= 300
FUZZ_CC ?= clang
FUZZ_BUILD := build/fuzz

FUZZERS := $(FUZZ_TARGETS:%=$(BUILD)/tests/fuzz/fuzz_%)
FUZZ_REPLAYS := $(FUZZ_TARGETS:%=$(BUILD)/tests/fuzz/replay_%)
FUZZ_SPECIMEN := $(BUILD)/tests/fuzz/specimen.set
FUZZ_DEFINES := -DFUZZ_SPECIMEN='"$(FUZZ_SPECIMEN)"'
FUZZ_COMMON := $(call objects,tests/fuzz/fuzz.c) $(call archives,engine $(naming_PARTS))

fuzz_batch_OBJECTS := $(call objects,clients/c/core/envelope.c)
fuzz_body_OBJECTS := $(call objects,tests/fuzz/walk.c)
fuzz_schema_OBJECTS := $(fuzz_body_OBJECTS)
fuzz_transport_OBJECTS := $(call objects,tests/fuzz/patch.c) $(call generated,tests/fuzz/script.proto)
fuzz_wire_OBJECTS := $(call objects,tests/fuzz/host.c tests/fuzz/script.c tests/unit/engine/sim_disk.c) \
                     $(fuzz_transport_OBJECTS)
fuzz_stored_OBJECTS := $(fuzz_wire_OBJECTS) $(call archives,store)
$(addprefix $(BUILD)/tests/fuzz/,fuzz_stored replay_stored): LIBS += $(STORE_LIBS)
fuzz_settings_OBJECTS := $(import_OBJECTS)
fuzz_mcap_OBJECTS := $(call objects,$(patsubst %,clients/cli/mcap/%.c,chunk definitions input layout message reader))
$(addprefix $(BUILD)/tests/fuzz/,fuzz_mcap replay_mcap): LIBS += $(shell pkg-config --libs $(MCAP_PACKAGES))

$(FUZZ_SPECIMEN): tests/fuzz/specimen.proto $(wildcard tests/unit/schemas/*.proto) | $(DEPENDENCIES)
	@mkdir -p $(@D)
	@echo "GEN  $<"
	@protoc --include_imports --descriptor_set_out=$@ $<

FUZZ_SCRIPT := $(BUILD)/gen/tests/fuzz/script.pb-c

# It imports wire.proto, whose header it then includes by that bare name.
$(FUZZ_SCRIPT).c $(FUZZ_SCRIPT).h &: tests/fuzz/script.proto schemas/wire.proto | $(DEPENDENCIES)
	@mkdir -p $(@D)
	@echo "GEN  $<"
	@protoc --proto_path=$(<D) --proto_path=schemas --c_out=$(@D) $<

FUZZ_SCRIPTED := $(call objects,$(patsubst %,tests/fuzz/%.c,host patch script fuzz_stored fuzz_transport fuzz_wire))
$(FUZZ_SCRIPTED): $(FUZZ_SCRIPT).h
$(FUZZ_SCRIPTED) $(FUZZ_SCRIPT).o: INCLUDES += -isystem $(BUILD)/gen/schemas
$(call objects,tests/fuzz/fuzz.c): DEFINES += $(FUZZ_DEFINES)

$(FUZZ_REPLAYS): $(BUILD)/tests/fuzz/replay_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(call objects,tests/fuzz/replay.c) \
        $$(fuzz_$$*_OBJECTS) $(FUZZ_COMMON) | $(FUZZ_SPECIMEN)
	$(call link_program,$(LIBS) $(shell pkg-config --libs libxml-2.0) -lcmocka)

$(FUZZERS): $(BUILD)/tests/fuzz/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o \
        $$(fuzz_$$*_OBJECTS) $(FUZZ_COMMON) | $(FUZZ_SPECIMEN)
	$(call link_program,-fsanitize=fuzzer $(LIBS) $(shell pkg-config --libs libxml-2.0) -lcmocka)

# These take protobuf.
$(addprefix $(BUILD)/tests/fuzz/fuzz_,body schema stored transport wire): $(call objects,tests/fuzz/mutate.c)

.PHONY: fuzz fuzz-corpus fuzzers
fuzzers: wanted-packages
	@$(MAKE) --no-print-directory CC='$(FUZZ_CC)' BUILD=$(FUZZ_BUILD) SANITIZE=address,undefined \
	    CFLAGS='-O1 -g -fsanitize=fuzzer-no-link' $(FUZZ:%=$(FUZZ_BUILD)/tests/fuzz/fuzz_%)

fuzz: fuzzers
	@scripts/fuzz run $(FUZZ_BUILD) $(FUZZ_TIME) $(FUZZ)

fuzz-corpus: fuzzers
	@scripts/fuzz keep $(FUZZ_BUILD) $(FUZZ)
