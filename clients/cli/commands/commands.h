/* The entry point of each command of ncs. main.c says how to add one. */
#ifndef CLI_COMMANDS_COMMANDS_H
#define CLI_COMMANDS_COMMANDS_H

#include "clients/cli/support/command.h"

/* argv[0] is the last word of the command's name. Returns the exit status. */
typedef int command_fn(int argc, char **argv);

command_fn command_up, command_pub, command_sub, command_request, command_play, command_ls,
    command_names, command_info, command_schema, command_suspend, command_resume, command_kick,
    command_release, command_purge, command_dead, command_destroy, command_run_start,
    command_run_stop, command_run_terminate, command_cdb_check, command_cdb_show,
    command_cdb_import, command_bench, command_top, command_browse, command_keygen, command_backup,
    command_reload;
command_fn command_history, command_record; /* each in a folder of its name */
command_fn command_idl_import;              /* in idl/ */

/* These are in the folder schema. */
command_fn command_generate, command_schema_check;

/* Whether the words after "schema" mean "schema check", and not the channel named "check". */
bool command_is_schema_check(int count, char **words);

#endif
