# The C++ client: its header, examples and tests. Only the header is part of `make`.

CXXFLAGS ?= $(CFLAGS)
CXX_WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wvla
CXX_COMPILE = $(CXX) -std=c++17 -pthread $(CXX_WARNINGS) $(INCLUDES) $(SANITIZER_FLAGS) \
              $(CPPFLAGS) $(CXXFLAGS)
cxx_objects = $(patsubst %.cpp,$(BUILD)/obj/%.cpp.o,$(1))
cxx_generated = $(patsubst %.proto,$(BUILD)/gen/%.pb.o,$(1))
cxx_headers = $(patsubst %.proto,$(BUILD)/gen/%.pb.h,$(1))

PUBLIC_HEADERS += $(BUILD)/include/ncs.hpp
all: $(BUILD)/include/ncs.hpp
$(BUILD)/include/ncs.hpp: clients/cpp/ncs.hpp
	@install -D -m 644 $< $@

$(BUILD)/gen/%.pb.cc $(BUILD)/gen/%.pb.h: %.proto | $(DEPENDENCIES)
	@mkdir -p $(@D)
	@echo "GEN  $< for C++"
	@protoc --proto_path=$(<D) --cpp_out=$(@D) $<

$(BUILD)/gen/%.pb.o: $(BUILD)/gen/%.pb.cc
	@echo "CXX  $<"
	@$(CXX_COMPILE) -c $< -o $@

$(BUILD)/obj/%.cpp.o: %.cpp | $(DEPENDENCIES) $(PUBLIC_HEADERS)
	@mkdir -p $(@D)
	@echo "CXX  $<"
	@$(CXX_COMPILE) -MMD -MP -c $< -o $@

# For a program one or two folders below $(BUILD).
USE_LIBNCS_BELOW = $(USE_LIBNCS) -Xlinker -rpath='$$ORIGIN/../../lib'
define link_cxx_program
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(CXX) -pthread $(SANITIZER_FLAGS) $(CXXFLAGS) $(LDFLAGS) -Wl,--as-needed $(filter %.o,$^) \
	    $(USE_LIBNCS_BELOW) $(shell pkg-config --libs protobuf) $(1) -o $@
endef

# Examples

CXX_FRIDGE := $(addprefix $(BUILD)/examples/fridge-,supplier-cpp consumer-cpp)
CXX_FRIDGE_OBJECTS := $(call cxx_objects,$(wildcard examples/fridge/*.cpp))

$(CXX_FRIDGE_OBJECTS): private INCLUDES += -isystem $(BUILD)/gen/schemas
$(CXX_FRIDGE_OBJECTS): $(call cxx_headers,schemas/fridge.proto)
$(CXX_FRIDGE): $(BUILD)/examples/fridge-%-cpp: $(BUILD)/obj/examples/fridge/%.cpp.o \
        $(call cxx_generated,schemas/fridge.proto) $(LIBNCS)
	$(call link_cxx_program)

.PHONY: examples-cpp
examples-cpp: all $(CXX_FRIDGE)

# Tests

CXX_TEST_PROTOS := $(wildcard tests/cpp/*.proto)
CXX_TEST_OBJECTS := $(call cxx_objects,$(wildcard tests/cpp/test_*.cpp))
CXX_TESTS := $(patsubst %.cpp,$(BUILD)/%,$(wildcard tests/cpp/test_*.cpp))

# Optimizing these would take several times as long as running them.
$(CXX_TEST_OBJECTS) $(call cxx_generated,$(CXX_TEST_PROTOS)): private override CXXFLAGS += -O0
$(CXX_TEST_OBJECTS): $(call cxx_headers,$(CXX_TEST_PROTOS))
$(CXX_TESTS): $(BUILD)/%: $(BUILD)/obj/%.cpp.o $(call cxx_generated,$(CXX_TEST_PROTOS)) \
        $$(call test_support,tests/system) $(call objects,tests/system/shim/usage.c) $(LIBNCS)
	$(call link_cxx_program,$(LIBS) -lcmocka -lcurl)

# The script only compiles and runs programs as a user does, so once is enough.
MORE_TESTS += $(CXX_TESTS) $(if $(SANITIZE),,tests/cpp/usage.sh)
test: $$(if $$(filter tests/cpp/usage.sh,$$(TESTS)),$(CXX_FRIDGE))
