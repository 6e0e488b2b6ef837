/* A user's command, run through sh. For the main thread, after stop_on_signals. */
#ifndef CLI_SUPPORT_SHELL_H
#define CLI_SUPPORT_SHELL_H

#include "base/buffer.h"

/* Runs the command with `input` as its standard input and with our output and errors, and waits for
 * it. `outcome` is as waitpid gives it. NCS_SYSTEM if the shell could not be started.
 *
 * A stop that is requested meanwhile is passed on to all the command's processes. If the shell has
 * not ended within a few seconds of that, they are killed. */
ncs_status shell_run(const char *command, const buffer *input, int *outcome);

#endif
