# `make abi-baseline` renews the description of libncs that tests/release/abi.sh holds it to. Run it
# at each release, so that what the release added is kept from then on.

ABI_BASELINE := tests/data/abi/libncs.abi

PACKAGES_FOR_abi-baseline := $(BUILD_PACKAGES) abigail-tools
PACKAGES_FOR_test += $(if $(SANITIZE),,abigail-tools)

.PHONY: abi-baseline
abi-baseline: wanted-packages $(LIBNCS)
	scripts/abi describe $(LIBNCS) >$(BUILD)/libncs.abi
	mv $(BUILD)/libncs.abi $(ABI_BASELINE)
