# `make wheel` and `make jar` leave files in $(DIST) that hold every library they need, and run on any
# distribution with glibc $(OLDEST_GLIBC) or later. `make test-dist` runs them on that glibc.
#
# `make test` bundles the build at hand in the same way, into $(HOST_DIST), which is much quicker.

OLDEST_GLIBC := 2.17
DIST := $(BUILD)/dist
HOST_DIST := $(BUILD)/dist-host
PORTABLE := $(BUILD)/portable
TOOLCHAIN := $(abspath $(PORTABLE))/toolchain
BUNDLING := $(PYTHON_BUILD)/bundling
BUNDLE = PATH='$(abspath $(BUNDLING))/bin':"$$PATH" PYTHONDONTWRITEBYTECODE=1 \
         python packaging/portable/bundle.py

.PHONY: wheel jar test-dist

$(BUNDLING)/ready: packaging/portable/requirements.txt | wanted-packages
	$(make_venv)

$(TOOLCHAIN)/ready: packaging/portable/make-toolchain | wanted-packages
	@echo "Installing a compiler and libraries for glibc $(OLDEST_GLIBC) into $(@D)"
	@$< $(@D) $(OLDEST_GLIBC)
	@touch $@

wheel: $(TOOLCHAIN)/ready $(BUNDLING)/ready
	@PKG_CONFIG_PATH= PKG_CONFIG_LIBDIR='$(TOOLCHAIN)/usr/lib/pkgconfig' \
	    PKG_CONFIG_SYSROOT_DIR='$(TOOLCHAIN)' $(MAKE) --no-print-directory python-programs \
	    BUILD='$(PORTABLE)' CC='$(TOOLCHAIN)/usr/bin/x86_64-conda-linux-gnu-gcc' \
	    CFLAGS=-O2 SANITIZE= \
	    CPPFLAGS='-isystem $(TOOLCHAIN)/usr/include -Ipackaging/portable/include -include old_glibc.h' \
	    LDFLAGS='-L$(TOOLCHAIN)/usr/lib -Wl,-rpath,$(TOOLCHAIN)/usr/lib'
	@$(BUNDLE) wheel $(PORTABLE) $(DIST) manylinux_$(subst .,_,$(OLDEST_GLIBC))_x86_64

jar: wheel $(JAVA_JAR)
	@$(BUNDLE) jar $(JAVA_JAR) $(DIST)

$(HOST_DIST)/ready: $(BUNDLING)/ready packaging/portable/bundle.py $(PYTHON_PACKAGE) $(PROGRAMS) \
        $(LIBNCS).$(SOVERSION) $(JAVA_JAR)
	@$(BUNDLE) wheel $(BUILD) $(@D) auto
	@$(BUNDLE) jar $(JAVA_JAR) $(@D)
	@touch $@

tests/release/bundles.sh: | $(HOST_DIST)/ready

$(PORTABLE)/runtime/ready: | $(TOOLCHAIN)/ready
	@echo "Installing Python and Java for glibc $(OLDEST_GLIBC) into $(@D)"
	@rm -rf $(@D)
	@CONDA_OVERRIDE_GLIBC=$(OLDEST_GLIBC) micromamba create --quiet --yes --prefix '$(abspath $(@D))' \
	    --override-channels --channel conda-forge python=3.10 pip openjdk=17 bash
	@touch $@

test-dist: jar $(PORTABLE)/runtime/ready
	@NCS_BUILD='$(abspath $(BUILD))' tests/release/bundles.sh $(OLDEST_GLIBC)
