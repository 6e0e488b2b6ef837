# These tests speak in a service's stead, or overhear a client, so they need the protocol's messages.
$(BUILD)/tests/system/test_terms $(BUILD)/tests/system/test_requests: \
    $(call generated,schemas/wire.proto)
