/* Schemas for the payloads of Any: those of the user's file, and those that channels have seen. */
#ifndef CLI_EVENTS_PAYLOAD_TYPES_H
#define CLI_EVENTS_PAYLOAD_TYPES_H

#include <ncs.h>

#include "base/buffer.h"
#include "schemas/declarations.h"
#include "schemas/json/body_json.h"

/* Start from {0}, and set what there is of the first two. One thread at a time may use it. */
typedef struct payload_types {
    ncs_client *client;
    const buffer *set; /* a descriptor set, borrowed */

    bool lacked_client; /* a channel would have been asked */

    type_finder finder;
    const char *channels[2];
    uint64_t bodies; /* how many were begun */
    bool has_read_set;
    type_declarations declared;
    table from_file, from_channels;
} payload_types;

/* The finder for one body. It looks in the file, and then asks each channel that is not NULL. An
 * answer is kept for a second, and a body with no Any costs no request. */
const type_finder *payload_types_for(payload_types *self, const char *channel, const char *other);

/* Has the channels asked again for the next body. False if none was asked before this body. */
bool payload_types_expire(payload_types *self);

void payload_types_free(payload_types *self);

#endif
