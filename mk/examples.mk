# The examples and the demos. An example is built as a user's program is: from the public headers and
# the shared library. Those in C are part of `make`, and `make examples-cpp` builds those in C++.

FRIDGE := $(addprefix $(BUILD)/examples/fridge-,supplier consumer)
SINGLE_FILE := $(patsubst %.c,$(BUILD)/%,$(wildcard examples/*.c))
CONTROL_ROOM := $(patsubst examples/control-room/%.c,$(BUILD)/examples/%,$(wildcard examples/control-room/*.c))
EXAMPLES := $(FRIDGE) $(SINGLE_FILE) $(CONTROL_ROOM)

$(FRIDGE): $(BUILD)/examples/fridge-%: examples/fridge/%.c examples/fridge/channel.h
$(SINGLE_FILE): $(BUILD)/%: %.c
$(FRIDGE) $(SINGLE_FILE): $(call generated,schemas/fridge.proto)
$(CONTROL_ROOM): $(BUILD)/examples/%: examples/control-room/%.c \
        $(call generated,examples/control-room/antenna.proto)

$(EXAMPLES): $(LIBNCS) $(PUBLIC_HEADERS)
	$(call link_program,$(WARNINGS) -I$(BUILD)/include -isystem $(BUILD)/gen/schemas \
	    -isystem $(BUILD)/gen $(PACKAGE_INCLUDES) $(CPPFLAGS) $(filter %.c,$^) $(USE_LIBNCS))

CXX_FRIDGE := $(addprefix $(BUILD)/examples/fridge-,supplier-cpp consumer-cpp)
CXX_FRIDGE_OBJECTS := $(call cxx_objects,$(wildcard examples/fridge/*.cpp))

$(CXX_FRIDGE_OBJECTS): private INCLUDES += -isystem $(BUILD)/gen/schemas
$(CXX_FRIDGE_OBJECTS): $(call cxx_headers,schemas/fridge.proto)
$(CXX_FRIDGE): $(BUILD)/examples/fridge-%-cpp: $(BUILD)/obj/examples/fridge/%.cpp.o \
        $(call cxx_generated,schemas/fridge.proto) $(LIBNCS)
	$(call link_cxx_program)

.PHONY: examples-cpp demo demo-cluster
all: $(EXAMPLES)
examples-cpp: all $(CXX_FRIDGE)

demo: all
	@NCS_BUILD='$(abspath $(BUILD))' scripts/demo

demo-cluster: all $(ETCD)
	@NCS_BUILD='$(abspath $(BUILD))' scripts/demo-cluster
