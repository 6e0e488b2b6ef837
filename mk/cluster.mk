# The fail-over demo, and which of its tests run where. mk/etcd.mk fetches etcd.

PACKAGES_FOR_demo-cluster := $(BUILD_PACKAGES)
PACKAGES_FOR_test += iproute2

.PHONY: demo-cluster
demo-cluster: all $(BUILD)/tests/system/etcd
	@NCS_BUILD='$(abspath $(BUILD))' scripts/demo-cluster

tests/release/demo-cluster.sh bench: | $(BUILD)/tests/system/etcd
bench: export PATH := $(abspath $(BUILD))/tests/system:$(PATH)

# These mostly wait for leases. One history is enough for the sanitizers.
ifneq ($(SANITIZE),)
UNWANTED_TESTS += $(filter-out %_instances,\
    $(patsubst tests/%.c,$(BUILD)/tests/%,$(wildcard tests/system/test_cluster*.c)))
endif
