/* A user's command, run through sh. For the main thread, after stop_on_signals. */
#ifndef CLI_SUPPORT_SHELL_H
#define CLI_SUPPORT_SHELL_H

#include "base/buffer.h"

/* What a command wrote to its standard output and error, up to 32 MiB of each. Start from {0}. */
typedef struct shell_output {
    buffer results, errors;
} shell_output;

/* Runs the command with `input` as its standard input, and waits for it. It shares our output and
 * errors if `output` is NULL. `outcome` is as waitpid gives it. NCS_SYSTEM if the shell could not
 * be started.
 *
 * A stop that is requested meanwhile is passed on to all the command's processes. If the shell has
 * not ended within a few seconds of that, they are killed. */
ncs_status shell_run(const char *command, const buffer *input, shell_output *output, int *outcome);

#endif
