# The examples, built as a user's programs are: from the public headers and the shared library.

FRIDGE := $(addprefix $(BUILD)/examples/fridge-,supplier consumer)
EXAMPLES := $(FRIDGE) $(BUILD)/examples/quickstart
EXAMPLES += $(BUILD)/examples/local

$(FRIDGE): $(BUILD)/examples/fridge-%: examples/fridge/%.c examples/fridge/channel.h
$(BUILD)/examples/quickstart: examples/quickstart.c
$(BUILD)/examples/local: examples/local.c

$(EXAMPLES): $(call generated,schemas/fridge.proto) $(LIBNCS) $(PUBLIC_HEADERS)
	$(call link_program,$(WARNINGS) -I$(BUILD)/include -isystem $(BUILD)/gen/schemas \
	    $(PACKAGE_INCLUDES) $(CPPFLAGS) $(filter %.c,$^) $(USE_LIBNCS))

all: $(EXAMPLES)

.PHONY: demo
demo: all
	@NCS_BUILD='$(abspath $(BUILD))' scripts/demo
