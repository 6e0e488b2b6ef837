# The test of terms speaks to naming in a service's stead, so it needs the protocol's messages.
$(BUILD)/tests/system/test_terms: $(call generated,schemas/wire.proto)
