# ncs top draws with ncursesw. Its test reads the screen through libvterm, a terminal emulator.

$(BUILD)/bin/ncs: private LIBS += $(shell pkg-config --libs ncursesw)

PACKAGES_FOR_test += libvterm-dev ncurses-base
PACKAGES_FOR_lint += libvterm-dev
$(BUILD)/tests/system/test_cli_top: private LIBS += -lvterm
