# `make` builds everything into $(BUILD). The other goals live in mk/, in the files listed at the end.

VERSION := 0.2.0
SOVERSION := 0
BUILD ?= build
CFLAGS ?= -O2 -g
# A list for -fsanitize, such as address,undefined. Give each choice a BUILD of its own.
SANITIZE ?=

PACKAGES := libzmq libsodium libprotobuf-c yaml-0.1 jansson
# Only what holds the store links these, and only ncs the others, so libncs never does.
STORE_PACKAGES := sqlite3 libxxhash libzstd libcurl
MCAP_PACKAGES := libzstd liblz4 zlib
CLI_PACKAGES := libmicrohttpd libxml-2.0 ncursesw $(MCAP_PACKAGES)
# Where they are missing, pip builds a wheel with just libncs.
LIBRARY_ONLY := $(if $(filter-out python-library,$(MAKECMDGOALS)),,$(MAKECMDGOALS))
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
# What Debian builds its packages with. The C library's checks need an optimizer, and would hide
# calls from the sanitizers.
HARDENING ?= $(if $(SANITIZE),,-fstack-protector-strong -fstack-clash-protection \
    $(if $(filter-out -O0,$(filter -O%,$(CFLAGS))),-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2))
$(BUILD)/obj/tests/%.o $(BUILD)/obj/bench/%.o: HARDENING :=
# As system headers, which draw no warnings. Set at first use, as packages may be installed first.
PACKAGE_INCLUDES = $(eval PACKAGE_INCLUDES := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags \
    $(PACKAGES) $(if $(LIBRARY_ONLY),,$(STORE_PACKAGES) libxml-2.0))))$(PACKAGE_INCLUDES)
INCLUDES = -I. -I$(BUILD)/include -isystem $(BUILD)/gen $(PACKAGE_INCLUDES)
DEFINES := -D_GNU_SOURCE -DNCS_VERSION='"$(VERSION)"'
COMPILE = $(CC) -std=c11 -pthread -fPIC -fvisibility=hidden $(WARNINGS) $(DEFINES) $(INCLUDES) \
          $(SANITIZER_FLAGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) -pthread $(SANITIZER_FLAGS) $(CFLAGS) -Wl,-z,relro,-z,now $(LDFLAGS) -Wl,--as-needed
LIBS = $(shell pkg-config --libs $(PACKAGES)) -lunistring -lm
STORE_LIBS = $(shell pkg-config --libs $(STORE_PACKAGES))
# Only what holds transport/czmq links czmq, and libncs never does.
CZMQ_LIBS = $(if $(filter %/czmq.a,$^),$(shell pkg-config --libs libczmq))
# For programs in $(BUILD)/<folder> that use the library as any user's program does.
LIBNCS := $(BUILD)/lib/libncs.so
USE_LIBNCS = -L$(BUILD)/lib -lncs -lprotobuf-c -Wl,-rpath,'$$ORIGIN/../lib'
# The same for a program one or two folders below $(BUILD).
USE_LIBNCS_BELOW = $(USE_LIBNCS) -Xlinker -rpath='$$ORIGIN/../../lib'

sources = $(sort $(shell find $(1) -name '*.c'))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
generated = $(patsubst %.proto,$(BUILD)/gen/%.pb-c.o,$(1))
headers = $(patsubst %.proto,$(BUILD)/gen/%.pb-c.h,$(1))
archives = $(patsubst %,$(BUILD)/obj/%.a,$(1))

base_OBJECTS := $(call objects,$(wildcard base/*.c))
schemas_OBJECTS := $(call objects,$(call sources,schemas)) \
                   $(call generated,$(filter-out schemas/fridge.proto,$(wildcard schemas/*.proto)))
cdb_OBJECTS := $(call objects,$(wildcard cdb/*.c))
czmq_OBJECTS := $(call objects,$(call sources,transport/czmq))
transport_OBJECTS := $(filter-out $(czmq_OBJECTS),$(call objects,$(call sources,transport)))
$(czmq_OBJECTS): INCLUDES += $(patsubst -I%,-isystem %,$(shell pkg-config --cflags libczmq))
daemon_OBJECTS := $(call objects,$(wildcard daemon/*.c))
naming_OBJECTS := $(call objects,$(filter-out naming/main.c,$(wildcard naming/*.c)))
engine_OBJECTS := $(call objects,$(call sources,ncservice/engine ncservice/filter))
store_OBJECTS := $(call objects,$(call sources,ncservice/store ncservice/etcd))
service_OBJECTS := $(call objects,$(wildcard ncservice/*.c))
client_OBJECTS := $(call objects,$(call sources,clients/c))
cli_OBJECTS := $(call objects,$(call sources,clients/cli)) $(BUILD)/gen/idl_files.o
import_OBJECTS := $(call objects,$(wildcard cdb/import/*.c))
monitor_OBJECTS := $(call objects,$(wildcard clients/monitor/*.c))
browser_OBJECTS := $(call objects,$(wildcard clients/browser/*.c)) $(BUILD)/gen/page_files.o

# Each part with the parts it may use, in link order.
base_PARTS := base
schemas_PARTS := schemas base
cdb_PARTS := cdb base
transport_PARTS := czmq transport schemas base
daemon_PARTS := daemon czmq transport cdb schemas base
naming_PARTS := naming $(daemon_PARTS)
store_PARTS := store engine schemas base
engine_PARTS := engine cdb schemas base
filter_PARTS := engine schemas base
client_PARTS := client engine transport cdb schemas base
monitor_PARTS := monitor $(client_PARTS)
cli_PARTS := cli $(client_PARTS)

PUBLIC_FOLDERS := base/include schemas/include clients/c/include
PUBLIC_HEADERS := $(foreach folder,$(PUBLIC_FOLDERS),\
    $(patsubst $(folder)/%,$(BUILD)/include/%,$(wildcard $(folder)/*.h $(folder)/ncs/*.h))) \
    $(patsubst clients/cpp/%,$(BUILD)/%,$(wildcard $(addprefix clients/cpp/include/,*.hpp ncs/*.hpp)))
GENERATED_HEADERS := $(call headers,$(wildcard schemas/*.proto))
PROGRAMS := $(addprefix $(BUILD)/bin/,ncnaming ncservice ncs)
PAGE := clients/browser/page
PAGE_FILES := $(wildcard $(addprefix $(PAGE)/*.,html js css svg))
IDL_IMPORT := clients/cli/idl/idl_import
IDL_IMPORT_FILES := $(wildcard $(IDL_IMPORT)/*.py)
# Chart.js 3, which the page draws with.
CHART_JS ?= /usr/share/javascript/chart.js/chart.min.js
# Exists once the compiler and the libraries have been found; see mk/dependencies.mk.
DEPENDENCIES := $(BUILD)/dependencies.ok

.PHONY: all clean
.SECONDARY:
.DELETE_ON_ERROR:
.SECONDEXPANSION:

all: $(PROGRAMS) $(LIBNCS) $(PUBLIC_HEADERS)

clean:
	rm -rf $(BUILD)

$(BUILD)/include/%.h: $$(wildcard $$(addsuffix /$$*.h,$(PUBLIC_FOLDERS)))
	@install -D -m 644 $< $@

$(BUILD)/include/%.hpp: clients/cpp/include/%.hpp
	@install -D -m 644 $< $@

$(BUILD)/gen/%.pb-c.c $(BUILD)/gen/%.pb-c.h: %.proto | $(DEPENDENCIES)
	@mkdir -p $(@D)
	@echo "GEN  $<"
	@protoc --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/gen/%.o: $(BUILD)/gen/%.c | $(GENERATED_HEADERS)
	@echo "CC   $<"
	@$(COMPILE) -c $< -o $@

# The generated headers count as system headers, which -MMD leaves out of the .d files.
$(BUILD)/obj/%.o: %.c $(GENERATED_HEADERS) | $(DEPENDENCIES) $(PUBLIC_HEADERS)
	@mkdir -p $(@D)
	@echo "CC   $<"
	@$(COMPILE) -MMD -MP -c $< -o $@

# This file is rewritten only when VERSION changes, which rebuilds the objects that hold the version.
ifneq ($(file <$(BUILD)/version),$(VERSION))
.PHONY: $(BUILD)/version
endif
$(BUILD)/version:
	@mkdir -p $(@D)
	@echo $(VERSION) >$@
$(call objects,$(shell grep -rlw --include='*.c' --exclude-dir='build*' NCS_VERSION *)): $(BUILD)/version

$(BUILD)/obj/%.a: $$($$*_OBJECTS)
	@rm -f $@
	@$(AR) rcs $@ $^

define link_program
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(LINK) $(filter %.o,$^) $(filter %.a,$^) $(CZMQ_LIBS) $(1) -o $@
endef

$(BUILD)/bin/ncnaming: $(call objects,naming/main.c) $(call archives,$(naming_PARTS))
	$(call link_program,$(LIBS))

$(BUILD)/bin/ncservice: $(service_OBJECTS) $(call archives,store engine $(naming_PARTS))
	$(call link_program,$(LIBS) $(STORE_LIBS))

$(BUILD)/bin/ncs: $(cli_OBJECTS) $(browser_OBJECTS) $(monitor_OBJECTS) $(import_OBJECTS) \
        $(call archives,czmq $(client_PARTS))
	$(call link_program,$(LIBS) $(shell pkg-config --libs $(CLI_PACKAGES)))

# The parts that define public functions go in whole; the others only as far as they are used.
# The library is never unloaded, as a thread that looks up a host name may outlast its client.
$(LIBNCS).$(SOVERSION): $(client_OBJECTS) $(schemas_OBJECTS) $(call archives,$(client_PARTS))
	$(call link_program,-shared -Xlinker -znodelete -Xlinker -soname=$(@F) $(LIBS))

$(LIBNCS): $(LIBNCS).$(SOVERSION)
	@ln -sf $(<F) $@

# The event browser's page is built into ncs. The folder's own time tells of a file that was removed
# or renamed.
$(BUILD)/gen/page_files.c: $(PAGE_FILES) $(wildcard $(PAGE) $(CHART_JS)) \
        base/embedded_file.h scripts/embed-files | $(DEPENDENCIES)
	@mkdir -p $(@D)
	@echo "GEN  $(PAGE)"
	@scripts/embed-files page_files chart.js=$(CHART_JS) \
	    $(foreach file,$(PAGE_FILES),$(notdir $(file))=$(file)) >$@

# So is the Python package behind ncs idl import.
$(BUILD)/gen/idl_files.c: $(IDL_IMPORT_FILES) $(IDL_IMPORT) base/embedded_file.h scripts/embed-files
	@mkdir -p $(@D)
	@echo "GEN  $(IDL_IMPORT)"
	@scripts/embed-files idl_files \
	    $(foreach file,$(IDL_IMPORT_FILES),$(notdir $(file))=$(file)) >$@

# The order matters: a file's rules use the variables of those before it.
include $(patsubst %,mk/%.mk,dependencies bindings examples bench fuzz test released lint package portable)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
