# The monitor and the event browser, which are parts of ncs.

monitor_OBJECTS := $(call objects,$(wildcard clients/monitor/*.c))
monitor_PARTS := monitor $(client_PARTS)
browser_OBJECTS := $(call objects,$(wildcard clients/browser/*.c)) $(BUILD)/gen/page_files.o

PAGE_FILES := $(wildcard $(addprefix clients/browser/page/*.,html js css svg))

# The folder's own time tells of a file that was removed or renamed.
$(BUILD)/gen/page_files.c: $(PAGE_FILES) $(wildcard clients/browser/page $(CHART_JS)) \
        clients/browser/files.h scripts/embed-files | $(DEPENDENCIES)
	@mkdir -p $(@D)
	@echo "GEN  clients/browser/page"
	@scripts/embed-files chart.js=$(CHART_JS) \
	    $(foreach file,$(PAGE_FILES),$(notdir $(file))=$(file)) >$@

$(BUILD)/bin/ncs: $(browser_OBJECTS) $(monitor_OBJECTS)
$(BUILD)/bin/ncs: LIBS += $(shell pkg-config --libs libmicrohttpd)

$(BUILD)/tests/system/test_metrics: | $(BUILD)/tests/system/promtool
$(BUILD)/tests/system/promtool: | $(DEPENDENCIES)
	@mkdir -p $(@D)
	@echo "GET  $@"
	@scripts/unpack-program $@ promtool prometheus
