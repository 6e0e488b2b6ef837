# `make bench` measures ncservice beside its peers; docs/performance.md has the method.
# BENCH_FLAGS goes to the program: make bench BENCH_FLAGS='--case latency --runs 3'

BENCH_FLAGS ?=
BENCH_PACKAGES := nats-server libnats-dev redis-server libhiredis-dev
BENCH_LIBS := -lnats -lhiredis
BENCH_OBJECTS := $(call objects,$(wildcard bench/*.c)) $(call generated,$(wildcard bench/*.proto))

.PHONY: bench bench-packages

bench: bench-packages $(addprefix $(BUILD)/bin/,ncs-bench ncnaming ncservice)
	@$(BUILD)/bin/ncs-bench --output $(BUILD)/bench.json $(BENCH_FLAGS)

bench-packages: | wanted-packages
	@scripts/need-packages $(BENCH_PACKAGES)

$(call objects,$(wildcard bench/*.c)): | $(if $(filter bench,$(MAKECMDGOALS)),bench-packages) \
    $(patsubst %.proto,$(BUILD)/gen/%.pb-c.h,$(wildcard bench/*.proto))

# The library goes in statically, as in ncs. The program uses base/ too, and a second copy of that
# beside libncs.so would hide the library's ncs_last_error.
$(BUILD)/bin/ncs-bench: $(BENCH_OBJECTS) $(call archives,$(client_PARTS))
	$(call link_program,$(LIBS) $(BENCH_LIBS))
