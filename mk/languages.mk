# The programs in C and C++ for the matrix test and for the benchmark's case "languages". Those in
# Python and Java come from the files of those clients.

MATRIX := $(BUILD)/tests/languages

$(call objects,tests/languages/peer.c): $(BUILD)/gen/tests/languages/matrix.pb-c.h
$(MATRIX)/peer-c: $(call objects,tests/languages/peer.c) \
        $(call generated,tests/languages/matrix.proto) $(LIBNCS)
	$(call link_program,$(USE_LIBNCS_BELOW))

$(call cxx_objects,tests/languages/peer.cpp): $(call cxx_headers,tests/languages/matrix.proto)
$(MATRIX)/peer-cpp: $(call cxx_objects,tests/languages/peer.cpp) \
        $(call cxx_generated,tests/languages/matrix.proto) $(LIBNCS)
	$(call link_cxx_program)

$(MATRIX)/test_matrix: $(call objects,tests/languages/test_matrix.c) \
        $$(call test_support,tests/system) $(LIBNCS)
	$(call link_program,$(USE_LIBNCS_BELOW) $(LIBS) -lcmocka -lcurl)
test: $$(if $$(filter $(MATRIX)/test_matrix,$$(TESTS)),$(addprefix $(MATRIX)/peer-,$(LANGUAGES)))
# Python and Java cannot load a library that was built with a sanitizer.
MORE_TESTS += $(if $(SANITIZE),,$(MATRIX)/test_matrix)

$(call objects,bench/languages/worker.c): $(BUILD)/gen/bench/languages/status.pb-c.h
$(BUILD)/bench/worker-c: $(call objects,bench/languages/worker.c) \
        $(call generated,bench/languages/status.proto) $(LIBNCS)
	$(call link_program,$(USE_LIBNCS))

$(call cxx_objects,bench/languages/worker.cpp): $(call cxx_headers,bench/languages/status.proto)
$(BUILD)/bench/worker-cpp: $(call cxx_objects,bench/languages/worker.cpp) \
        $(call cxx_generated,bench/languages/status.proto) $(LIBNCS)
	$(call link_cxx_program)
