# `make soak` runs the soak for SOAK_TIME, with SOAK_SEED if that is set. `make test` runs it for 30 s.

SOAK := $(BUILD)/tests/soak
SOAK_PEERS := $(addprefix $(SOAK)/peer-,c cpp python java)
SOAK_SUPPORT := $(call objects,$(filter-out tests/soak/peer.c tests/soak/test_%,$(wildcard tests/soak/*.c)))

$(call objects,tests/soak/peer.c): $(BUILD)/gen/tests/languages/matrix.pb-c.h
$(SOAK)/peer-c: $(call objects,tests/soak/peer.c) \
        $(call generated,tests/languages/matrix.proto) $(LIBNCS)
	$(call link_program,$(USE_LIBNCS_BELOW))

$(call cxx_objects,tests/soak/peer.cpp): $(call cxx_headers,tests/languages/matrix.proto)
# Optimizing it would take longer than it runs.
$(call cxx_objects,tests/soak/peer.cpp): private CXXFLAGS += -O0 -g1
$(SOAK)/peer-cpp: $(call cxx_objects,tests/soak/peer.cpp) \
        $(call cxx_generated,tests/languages/matrix.proto) $(LIBNCS)
	$(call link_cxx_program)

$(SOAK)/peer-java: $(JAVA_JAR)
	$(call java_launcher,SoakPeer)

$(call objects,tests/soak/test_soak.c): | $$(call test_headers,tests/system)
$(SOAK)/test_%: $(BUILD)/obj/tests/soak/test_%.o $(SOAK_SUPPORT) \
        $$(call test_support,tests/system) $(call archives,base) $(LIBNCS)
	$(call link_program,$(USE_LIBNCS_BELOW) $(LIBS) -lcmocka -lcurl)

test: $$(if $$(filter $(SOAK)/test_soak,$$(TESTS)),$(SOAK_PEERS))
# Python and Java cannot load a library that was built with a sanitizer.
MORE_TESTS += $(if $(SANITIZE),,$(SOAK)/test_soak)

PACKAGES_FOR_soak = $(PACKAGES_FOR_test)

.PHONY: soak
soak: all $(SOAK)/test_soak $(SOAK_PEERS)
	@NCS_BUILD='$(abspath $(BUILD))' SOAK_TIME='$(or $(SOAK_TIME),10min)' $(SOAK)/test_soak
