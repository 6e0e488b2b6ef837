# What a release needs: `make install`, `make deb` and `make abi-baseline`.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions

# The way from the library's folder to another, which stays right when the whole tree is moved.
from_libdir = $$(realpath --canonicalize-missing --relative-to='$(DESTDIR)$(LIBDIR)' '$(DESTDIR)$(1)')

# `make install` puts the programs, the library, its headers, ncs.pc, the CMake package, the man
# pages and the bash completion under $(DESTDIR)$(PREFIX).
.PHONY: install
install: $(PROGRAMS) $(LIBNCS) $(PUBLIC_HEADERS)
	install -D -m 755 -t '$(DESTDIR)$(BINDIR)' $(PROGRAMS)
	install -D -m 644 -t '$(DESTDIR)$(LIBDIR)' $(LIBNCS).$(SOVERSION)
	ln -sf libncs.so.$(SOVERSION) '$(DESTDIR)$(LIBDIR)/libncs.so'
	install -D -m 644 -t '$(DESTDIR)$(INCLUDEDIR)' $(filter %/ncs.h %/ncs.hpp,$(PUBLIC_HEADERS))
	install -D -m 644 -t '$(DESTDIR)$(INCLUDEDIR)/ncs' \
	    $(filter-out %/ncs.h %/ncs.hpp,$(PUBLIC_HEADERS))
	install -D -m 644 -t '$(DESTDIR)$(LIBDIR)/pkgconfig' packaging/ncs.pc
	sed -i -e 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|' \
	    -e 's|@VERSION@|$(VERSION)|' '$(DESTDIR)$(LIBDIR)/pkgconfig/ncs.pc'
	install -D -m 644 -t '$(DESTDIR)$(LIBDIR)/cmake/ncservice' packaging/cmake/*.cmake
	sed -i -e "s|@BINDIR@|$(call from_libdir,$(BINDIR))|; s|@INCLUDEDIR@|$(call from_libdir,$(INCLUDEDIR))|" \
	    -e 's|@VERSION@|$(VERSION)|; s|@SOVERSION@|$(SOVERSION)|' '$(DESTDIR)$(LIBDIR)'/cmake/ncservice/*
	packaging/write-manual $(BUILD)/bin '$(DESTDIR)$(MANDIR)/man1'
	install -D -m 644 packaging/completion.bash '$(DESTDIR)$(COMPLETIONDIR)/ncs'
	ln -sf ncs '$(DESTDIR)$(COMPLETIONDIR)/ncnaming'
	ln -sf ncs '$(DESTDIR)$(COMPLETIONDIR)/ncservice'
# The loader finds a new library in the system's folders only once its cache is refreshed.
	$(if $(filter /usr/%,$(DESTDIR)$(LIBDIR)),$(if $(DESTDIR),,-ldconfig))

# Whoever hands the package out puts an address of their own here.
MAINTAINER ?= ncservice maintainers <maintainers@ncservice.invalid>
DEB_STAGE = $(BUILD)/deb
DEB_DOCS = $(DEB_STAGE)/usr/share/doc/ncservice
# The manual, and what its pages link to, at the same paths as here. The links to headers are served
# by packaging/debian/ncservice.links.
DEB_DOC_FILES := README.md CHANGELOG.md CONTRIBUTING.md docs examples cdb/services.yaml cdb/channels \
                 $(wildcard schemas/*.proto) clients/java/src/main/java/ncservice \
                 tests/data/filter/lab.proto tests/data/store-v2/README.md tests/soak/history.h \
                 tests/system/chronicle.c

# `make deb` packs the build at hand as $(BUILD)/ncservice_VERSION_ARCHITECTURE.deb, with debhelper
# and packaging/debian. It needs no root.
.PHONY: deb
deb: export DEB_MAINTAINER = $(MAINTAINER)
deb: wanted-packages $(PROGRAMS) $(LIBNCS) $(PUBLIC_HEADERS)
	$(if $(SANITIZE),$(error a package cannot be made from a build with sanitizers))
	@rm -rf $(DEB_STAGE) $(BUILD)/ncservice_*.deb
	@$(MAKE) --silent install DESTDIR='$(abspath $(DEB_STAGE))' PREFIX=/usr \
	    LIBDIR=/usr/lib/$$(dpkg-architecture --query DEB_HOST_MULTIARCH)
	@install -D -m 644 -t $(DEB_STAGE)/etc/ncservice/cdb cdb/services.yaml
	@install -D -m 644 -t $(DEB_DOCS)/examples cdb/channels/fridge.yaml schemas/fridge.proto
	@cp -R --parents $(DEB_DOC_FILES) $(DEB_DOCS)
	@cp -R packaging/debian $(DEB_STAGE)
	@cat /usr/share/doc/libjs-chart.js/copyright >>$(DEB_STAGE)/debian/copyright
	@DEB_VERSION=$(VERSION) DEB_DATE=$$(date -R $(if $(SOURCE_DATE_EPOCH),-d @$(SOURCE_DATE_EPOCH))) \
	    perl -pi -e 's/@([A-Z]+)@/$$ENV{"DEB_$$1"}/g' $(addprefix $(DEB_STAGE)/debian/,control changelog)
	@cd $(DEB_STAGE) && env -u MAKEFLAGS DH_QUIET=1 DEB_RULES_REQUIRES_ROOT=no debian/rules --silent binary
	@mv $(DEB_STAGE)/*.deb $(BUILD)
	@ls $(BUILD)/ncservice_*.deb

# `make abi-baseline` renews the description of libncs that tests/release/abi.sh holds it to. Run it
# at each release, so that what the release added is kept from then on.
.PHONY: abi-baseline
abi-baseline: wanted-packages $(LIBNCS)
	scripts/abi describe $(LIBNCS) >$(BUILD)/libncs.abi
	mv $(BUILD)/libncs.abi tests/data/abi/libncs.abi
