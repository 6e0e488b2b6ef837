# `make bench` measures ncservice beside its peers; docs/performance.md has the method.
# BENCH_FLAGS goes to the program: make bench BENCH_FLAGS='--case latency --runs 3'

BENCH_FLAGS ?=
# None of these starts a server. The last two are what the unpacked mosquitto needs.
BENCH_PACKAGES := libnats-dev libhiredis-dev libmosquitto-dev redis-tools libdlt2 libwrap0
BENCH_LIBS := -lnats -lhiredis -lmosquitto
BENCH_OBJECTS := $(call objects,$(wildcard bench/*.c)) $(call generated,bench/languages/status.proto)
BENCH_PROGRAMS := $(addprefix $(BUILD)/bin/,ncs-bench ncnaming ncservice) \
                  $(addprefix $(BUILD)/bench/,nats-server redis-server mosquitto)

PACKAGES_FOR_bench += $(BENCH_PACKAGES)
PACKAGES_FOR_test += $(if $(SANITIZE),,$(BENCH_PACKAGES))
PACKAGES_FOR_lint += libmosquitto-dev

# The clients that this run measures, so that only those are set up. Each has a $(BUILD)/bench/worker-*.
bench_picks = $(patsubst --$(1)=%,%,$(filter --$(1)=%,$(subst --$(1) ,--$(1)=,$(strip $(BENCH_FLAGS)))))
LANGUAGES := c cpp python java
BENCH_LANGUAGES := $(if $(filter languages,$(or $(call bench_picks,case),languages)),$(filter \
    $(or $(call bench_picks,peer),%),$(LANGUAGES)))

.PHONY: bench
bench: $(BENCH_PROGRAMS) $(addprefix $(BUILD)/bench/worker-,$(BENCH_LANGUAGES))
	@$(BUILD)/bin/ncs-bench --output $(BUILD)/bench.json --chart $(BUILD)/bench.svg $(BENCH_FLAGS)

tests/release/bench.sh: | $(BENCH_PROGRAMS) $(BUILD)/bench/worker-c

$(BUILD)/bench/nats-server $(BUILD)/bench/mosquitto: | $(DEPENDENCIES)
	@mkdir -p $(@D)
	@echo "GET  $@"
	@scripts/unpack-program $@ $(@F)

# Debian's server is this program of redis-tools under another name.
$(BUILD)/bench/redis-server: | $(DEPENDENCIES)
	@mkdir -p $(@D)
	@ln -sf "$$(command -v redis-server || command -v redis-check-rdb)" $@

$(call objects,$(wildcard bench/*.c)): | $(BUILD)/gen/bench/languages/status.pb-c.h

# The library goes in statically, as in ncs. The program uses base/ too, and a second copy of that
# beside libncs.so would hide the library's ncs_last_error.
$(BUILD)/bin/ncs-bench: $(BENCH_OBJECTS) $(call archives,$(client_PARTS))
	$(call link_program,$(LIBS) $(BENCH_LIBS))
