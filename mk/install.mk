# `make install` puts the programs, the library, its headers, ncs.pc, the man pages and the bash
# completion under $(DESTDIR)$(PREFIX).

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions

PACKAGES_FOR_test += bash-completion groff-base
lint: SCRIPTS += packaging/write-manual packaging/completion.bash

.PHONY: install
install: $(PROGRAMS) $(LIBNCS) $(PUBLIC_HEADERS)
	install -D -m 755 -t '$(DESTDIR)$(BINDIR)' $(PROGRAMS)
	install -D -m 644 -t '$(DESTDIR)$(LIBDIR)' $(LIBNCS).$(SOVERSION)
	ln -sf libncs.so.$(SOVERSION) '$(DESTDIR)$(LIBDIR)/libncs.so'
	install -D -m 644 -t '$(DESTDIR)$(INCLUDEDIR)' $(filter %/ncs.h %/ncs.hpp,$(PUBLIC_HEADERS))
	install -D -m 644 -t '$(DESTDIR)$(INCLUDEDIR)/ncs' \
	    $(filter-out %/ncs.h %/ncs.hpp,$(PUBLIC_HEADERS))
	install -D -m 644 -t '$(DESTDIR)$(LIBDIR)/pkgconfig' mk/ncs.pc
	sed -i -e 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|' \
	    -e 's|@VERSION@|$(VERSION)|' '$(DESTDIR)$(LIBDIR)/pkgconfig/ncs.pc'
	packaging/write-manual $(BUILD)/bin '$(DESTDIR)$(MANDIR)/man1'
	install -D -m 644 packaging/completion.bash '$(DESTDIR)$(COMPLETIONDIR)/ncs'
	ln -sf ncs '$(DESTDIR)$(COMPLETIONDIR)/ncnaming'
	ln -sf ncs '$(DESTDIR)$(COMPLETIONDIR)/ncservice'
# The loader finds a new library in the system's folders only once its cache is refreshed.
	$(if $(filter /usr/%,$(DESTDIR)$(LIBDIR)),$(if $(DESTDIR),,-ldconfig))
