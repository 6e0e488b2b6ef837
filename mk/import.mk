# The importer of ACS trees. It goes into ncs alone, so that nothing else needs libxml2.

import_OBJECTS := $(call objects,$(wildcard cdb/import/*.c))

INCLUDES += $(patsubst -I%,-isystem %,$(shell pkg-config --cflags libxml-2.0))

$(BUILD)/bin/ncs: $(import_OBJECTS)
$(BUILD)/bin/ncs: LIBS += $(shell pkg-config --libs libxml-2.0)
