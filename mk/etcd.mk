# What the tests need to run against real etcd.

ETCD := $(BUILD)/tests/system/etcd
$(ETCD): | $(DEPENDENCIES)
	@mkdir -p $(@D)
	@echo "GET  $@"
	@scripts/unpack-program $@ etcd-server

# It makes their certificates.
PACKAGES_FOR_test += openssl

ETCD_TESTS := $(patsubst tests/%.c,$(BUILD)/tests/%,\
    $(wildcard tests/unit/store/test_etcd*.c tests/system/test_cluster*.c) \
    tests/system/test_terms.c)
$(ETCD_TESTS): | $(ETCD)

$(patsubst tests/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/store/test_*.c)): \
    $(call objects,tests/system/etcd_nodes.c tests/system/tcp.c)
