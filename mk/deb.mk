# `make deb` packs the build at hand as $(BUILD)/ncservice_VERSION_ARCHITECTURE.deb, with debhelper
# and packaging/debian. It needs no root.

# Whoever hands the package out puts an address of their own here.
MAINTAINER ?= ncservice maintainers <maintainers@ncservice.invalid>
DEB_STAGE = $(BUILD)/deb
DEB_DOCS = $(DEB_STAGE)/usr/share/doc/ncservice

PACKAGES_FOR_deb := $(BUILD_PACKAGES) debhelper
PACKAGES_FOR_test += $(if $(SANITIZE),,debhelper)
lint: SCRIPTS += packaging/debian/ncservice.postrm

.PHONY: deb
deb: export DEB_MAINTAINER = $(MAINTAINER)
deb: wanted-packages $(PROGRAMS) $(LIBNCS) $(PUBLIC_HEADERS)
	$(if $(SANITIZE),$(error a package cannot be made from a build with sanitizers))
	@rm -rf $(DEB_STAGE) $(BUILD)/ncservice_*.deb
	@$(MAKE) --silent install DESTDIR='$(abspath $(DEB_STAGE))' PREFIX=/usr \
	    LIBDIR=/usr/lib/$$(dpkg-architecture --query DEB_HOST_MULTIARCH)
	@install -D -m 644 -t $(DEB_STAGE)/etc/ncservice/cdb cdb/services.yaml
	@install -D -m 644 -t $(DEB_DOCS)/examples cdb/channels/fridge.yaml schemas/fridge.proto \
	    examples/quickstart.c
	@cp -R README.md CHANGELOG.md docs $(DEB_DOCS)
	@cp -R packaging/debian $(DEB_STAGE)
	@cat /usr/share/doc/libjs-chart.js/copyright >>$(DEB_STAGE)/debian/copyright
	@DEB_VERSION=$(VERSION) DEB_DATE=$$(date -R $(if $(SOURCE_DATE_EPOCH),-d @$(SOURCE_DATE_EPOCH))) \
	    perl -pi -e 's/@([A-Z]+)@/$$ENV{"DEB_$$1"}/g' $(addprefix $(DEB_STAGE)/debian/,control changelog)
	@cd $(DEB_STAGE) && env -u MAKEFLAGS DH_QUIET=1 DEB_RULES_REQUIRES_ROOT=no debian/rules --silent binary
	@mv $(DEB_STAGE)/*.deb $(BUILD)
	@ls $(BUILD)/ncservice_*.deb
