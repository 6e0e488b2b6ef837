/* ncs keygen. */
#include "clients/cli/command.h"

int command_keygen(int argc, char **argv) {
    (void)argc;
    (void)argv;
    return command_result(fail(NCS_UNSUPPORTED, "this command is under construction"));
}
