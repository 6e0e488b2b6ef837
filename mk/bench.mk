# `make bench` measures ncservice beside its peers; docs/performance.md has the method.
# BENCH_FLAGS goes to the program: make bench BENCH_FLAGS='--case latency --runs 3'

BENCH_FLAGS ?=
BENCH_PACKAGES := nats-server libnats-dev redis-server libhiredis-dev
BENCH_LIBS := -lnats -lhiredis
BENCH_OBJECTS := $(call objects,$(wildcard bench/*.c)) $(call generated,$(wildcard bench/*.proto))

# The clients that this run measures, so that only those are set up. Each has a $(BUILD)/bench/worker-*.
bench_picks = $(patsubst --$(1)=%,%,$(filter --$(1)=%,$(subst --$(1) ,--$(1)=,$(strip $(BENCH_FLAGS)))))
LANGUAGES := c cpp python java
BENCH_LANGUAGES := $(if $(filter languages,$(or $(call bench_picks,case),languages)),$(filter \
    $(or $(call bench_picks,peer),%),$(LANGUAGES)))

.PHONY: bench bench-packages

bench: bench-packages $(addprefix $(BUILD)/bin/,ncs-bench ncnaming ncservice) \
        $(addprefix $(BUILD)/bench/worker-,$(BENCH_LANGUAGES))
	@$(BUILD)/bin/ncs-bench --output $(BUILD)/bench.json $(BENCH_FLAGS)

bench-packages: | wanted-packages
	@scripts/need-packages $(BENCH_PACKAGES)

$(call objects,$(wildcard bench/*.c)): | $(if $(filter bench,$(MAKECMDGOALS)),bench-packages) \
    $(patsubst %.proto,$(BUILD)/gen/%.pb-c.h,$(wildcard bench/*.proto))

# The library goes in statically, as in ncs. The program uses base/ too, and a second copy of that
# beside libncs.so would hide the library's ncs_last_error.
$(BUILD)/bin/ncs-bench: $(BENCH_OBJECTS) $(call archives,$(client_PARTS))
	$(call link_program,$(LIBS) $(BENCH_LIBS))
