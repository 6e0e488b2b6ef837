# `make bench` measures ncservice beside its peers; docs/internals/benchmark.md has the method.
# BENCH_FLAGS goes to the program: make bench BENCH_FLAGS='--case latency --runs 3'

BENCH_FLAGS ?=
BENCH_PROTO := bench/languages/status.proto
# What idlc makes of bench/peers/body.idl, for Cyclone DDS.
BENCH_IDL := $(BUILD)/gen/bench/peers/body
BENCH_OBJECTS := $(call objects,$(filter-out bench/languages/%,$(call sources,bench)))
BENCH_PROGRAMS := $(addprefix $(BUILD)/bin/,ncs-bench ncnaming ncservice ncs) \
                  $(addprefix $(BUILD)/bench/,nats-server redis-server mosquitto)

# The clients that this run measures, so that only those are set up. Each has a $(BUILD)/bench/worker-*.
bench_picks = $(patsubst --$(1)=%,%,$(filter --$(1)=%,$(subst --$(1) ,--$(1)=,$(strip $(BENCH_FLAGS)))))
BENCH_LANGUAGES := $(if $(filter languages,$(or $(call bench_picks,case),languages)),$(filter \
    $(or $(call bench_picks,peer),%),$(LANGUAGES))) \
    $(if $(filter batches,$(or $(call bench_picks,case),batches)),c python python-batch)

.PHONY: bench
bench: export PATH := $(abspath $(dir $(ETCD))):$(PATH)
bench: $(BENCH_PROGRAMS) $(addprefix $(BUILD)/bench/worker-,$(BENCH_LANGUAGES)) | $(ETCD)
	@$(BUILD)/bin/ncs-bench --output $(BUILD)/bench.json --chart $(BUILD)/bench.svg $(BENCH_FLAGS)

$(BENCH_OBJECTS): | $(call headers,$(BENCH_PROTO))
$(call objects,bench/peers/cyclone.c): $(BENCH_IDL).h

$(BUILD)/gen/%.c $(BUILD)/gen/%.h: %.idl | $(DEPENDENCIES)
	@mkdir -p $(@D)
	@echo "GEN  $<"
	@idlc -o $(@D) $<

# The library goes in statically, as in ncs. The program uses base/ too, and a second copy of that
# beside libncs.so would hide the library's ncs_last_error.
$(BUILD)/bin/ncs-bench: $(BENCH_OBJECTS) $(call generated,$(BENCH_PROTO)) $(BENCH_IDL).o \
        $(call archives,czmq $(client_PARTS))
	$(call link_program,$(LIBS) -lnats -lhiredis -lmosquitto -lddsc)

# The programs of the cases "languages" and "batches".

$(call objects,bench/languages/worker.c): $(call headers,$(BENCH_PROTO))
$(BUILD)/bench/worker-c: $(call objects,bench/languages/worker.c) $(call generated,$(BENCH_PROTO)) $(LIBNCS)
	$(call link_program,$(USE_LIBNCS))

$(call cxx_objects,bench/languages/worker.cpp): $(call cxx_headers,$(BENCH_PROTO))
$(BUILD)/bench/worker-cpp: $(call cxx_objects,bench/languages/worker.cpp) \
        $(call cxx_generated,$(BENCH_PROTO)) $(LIBNCS)
	$(call link_cxx_program)

$(BUILD)/bench/worker-python: $(PYTHON_RUNTIME)
	$(call python_launcher,$(abspath bench/languages/worker.py))

$(BUILD)/bench/worker-python-batch: $(PYTHON_RUNTIME)
	$(call python_launcher,$(abspath bench/languages/worker.py) --batches)

$(BUILD)/bench/worker-java: $(JAVA_JAR)
	$(call java_launcher,Worker)
