/* ncs sub --respond: the reply that a command's output makes. */
#ifndef CLI_COMMANDS_SUB_REPLY_H
#define CLI_COMMANDS_SUB_REPLY_H

#include "clients/cli/commands/sub_options.h"
#include "clients/cli/events/encoder.h"

/* Start from {0}. */
typedef struct sub_reply {
    encoder body;
    bool is_text; /* the output is any text, and not a body in JSON */
} sub_reply;

/* Finds the type of the replies. */
ncs_status sub_reply_open(sub_reply *self, const sub_options *asked);

/* Sets the request's reply. It fails if the output does not fit the type. */
ncs_status sub_reply_set(sub_reply *self, const ncs_event *request, const buffer *output);

void sub_reply_close(sub_reply *self);

#endif
