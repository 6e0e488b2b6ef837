/* ncs sub --exec: a polled consumer's events go to a command, on the main thread. */
#ifndef CLI_COMMANDS_SUB_EXEC_H
#define CLI_COMMANDS_SUB_EXEC_H

#include <ncs.h>

#include "clients/cli/commands/sub_reply.h"

/* Start from the first three members. */
typedef struct sub_exec {
    const char *command;
    sub_reply *reply; /* NULL unless the consumer is a responder */
    payload_types *payloads;
    ncs_consumer *consumer;
    ncs_poller *poller;
    const ncs_event *unfinished; /* held until the consumer is closed, so that it stays owed */
} sub_exec;

ncs_status sub_exec_open(sub_exec *self, ncs_consumer *consumer);

/* Readable when sub_exec_next may have something to do. */
int sub_exec_descriptor(const sub_exec *self);

/* Runs the command for the next event, and settles that: `handled` tells how. NCS_TIMEOUT if no
 * event is waiting. After any other failure the event stays owed, or a request has had an
 * error reply, and the consumer must be closed:
 *
 *     NCS_INTERRUPTED  a stop was requested, or the consumer has ended
 *     NCS_CLOSED       the reader of our output, which is also the command's, has left
 *     any other        the command could not be run */
ncs_status sub_exec_next(sub_exec *self, bool *handled);

/* Call it after closing the consumer, and before closing its client. */
void sub_exec_close(sub_exec *self);

#endif
