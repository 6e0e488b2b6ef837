/* ncs top. */
#include "clients/cli/command.h"

int command_top(int argc, char **argv) {
    (void)argc;
    (void)argv;
    return command_result(fail(NCS_UNSUPPORTED, "this command is under construction"));
}
