# The tests of limits and of running out.

# This one abuses the protocol, so it needs its messages.
$(BUILD)/tests/system/test_floods: $(call generated,schemas/wire.proto)

tests/release/limits.sh: | $(addprefix $(BUILD)/tests/,system/test_events system/test_channels \
    system/test_cluster_channels unit/schemas/test_json unit/filter/test_limits \
    unit/cdb/test_document unit/engine/test_capacity unit/naming/test_capacity)

# These count allocations and make them fail; see tests/unit/scarcity.h.
WRAP_ALLOCATORS := -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup
$(addprefix $(BUILD)/tests/unit/,filter/test_limits engine/test_no_memory client/test_no_memory \
    client/test_callbacks): LIBS += $(WRAP_ALLOCATORS)
$(BUILD)/tests/unit/client/test_callbacks: LIBS += -Wl,--wrap=pthread_create
$(BUILD)/tests/unit/engine/test_no_memory: LIBS += \
    -Wl,--wrap=engine_receive,--wrap=engine_advance,--wrap=engine_disconnect,--wrap=engine_finish_job \
    -Wl,--wrap=engine_configure
