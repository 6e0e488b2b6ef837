# The examples, built as a user's programs are: from the public headers and the shared library.

FRIDGE := $(addprefix $(BUILD)/examples/fridge-,supplier consumer)
SINGLE_FILE := $(patsubst %.c,$(BUILD)/%,$(wildcard examples/*.c))
EXAMPLES := $(FRIDGE) $(SINGLE_FILE)

$(FRIDGE): $(BUILD)/examples/fridge-%: examples/fridge/%.c examples/fridge/channel.h
$(SINGLE_FILE): $(BUILD)/%: %.c

$(EXAMPLES): $(call generated,schemas/fridge.proto) $(LIBNCS) $(PUBLIC_HEADERS)
	$(call link_program,$(WARNINGS) -I$(BUILD)/include -isystem $(BUILD)/gen/schemas \
	    $(PACKAGE_INCLUDES) $(CPPFLAGS) $(filter %.c,$^) $(USE_LIBNCS))

all: $(EXAMPLES)

.PHONY: demo
demo: all
	@NCS_BUILD='$(abspath $(BUILD))' scripts/demo
