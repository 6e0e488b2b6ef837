/* ncs cdb import. */
#include "clients/cli/command.h"

int command_cdb_import(int argc, char **argv) {
    (void)argc;
    (void)argv;
    return command_result(fail(NCS_UNSUPPORTED, "this command is under construction"));
}
