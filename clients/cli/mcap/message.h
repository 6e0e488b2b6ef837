/* A message of an MCAP file, as the event that it stands for. */
#ifndef CLI_MCAP_MESSAGE_H
#define CLI_MCAP_MESSAGE_H

#include <ncs/supplier.h>

#include "clients/cli/mcap/definitions.h"

enum { MCAP_MAX_PROPERTIES = 128 }; /* in a header, and in data */

/* Start from {0}. */
typedef struct mcap_message {
    mcap_channel *channel;
    int64_t time; /* its log time */
    const void *body;
    size_t size;
    ncs_publish_options options; /* the domain, name, header and data */
    const char *supplier;        /* NULL if the file names none */
    bool is_request;

    ncs_property header[MCAP_MAX_PROPERTIES], data[MCAP_MAX_PROPERTIES];
    buffer strings;
} mcap_message;

/* Sets the options, the supplier and the request mark from the message's channel, and from the
 * content of the envelope record before it unless that is NULL. NCS_INVALID, without an error
 * message, if that is malformed. */
ncs_status mcap_message_describe(mcap_message *self, const fields *envelope);

#endif
