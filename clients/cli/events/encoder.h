/* Bodies for `ncs pub`: finding a named type's schema, and encoding JSON by it. */
#ifndef CLI_EVENTS_ENCODER_H
#define CLI_EVENTS_ENCODER_H

#include <ncs.h>

#include "base/buffer.h"
#include "base/flags.h"
#include "base/table.h"
#include "clients/cli/events/payload_types.h"

/* Start from {.channel = c}. */
typedef struct encoder {
    const char *channel;
    ncs_client *client; /* needed from the first type that the file does not define */

    /* The outcome of the last calls, valid until the next. */
    const ncs_type *type;
    void *body;
    size_t size;

    const char *path;
    buffer set; /* the descriptor set of that file */
    payload_types payloads;
    table choices;
    struct choice *chosen;
} encoder;

/* Makes the file, as for proto_file_read, the first source of schemas. */
ncs_status encoder_load(encoder *self, const char *path, const flag_list *folders);

/* Chooses a type of the loaded file, which must have it. */
ncs_status encoder_choose_from_file(encoder *self, const char *name);

/* Chooses a type by its full or short name: from the file, else from `source`, which is another
 * channel or NULL, else from the channel. One that none of them has goes without a schema. */
ncs_status encoder_choose(encoder *self, const char *name, const char *source);

/* The channel's type that the chosen one resembles, if the channel had not seen that; or NULL. */
const char *encoder_nearest(const encoder *self);

/* Encodes a body of the chosen type. With NULL text it is empty. */
ncs_status encoder_encode(encoder *self, const char *text, size_t length);

/* Both in one, for a stream in which a type's schema may change. NCS_UNREACHABLE or NCS_TIMEOUT if
 * the body needs a schema from a channel that is out of reach. */
ncs_status encoder_encode_as(encoder *self, const char *name, const char *source, const char *text);

/* Takes the body from a JSON string in base64, whatever the chosen type's schema. */
ncs_status encoder_take_bytes(encoder *self, const char *text);

void encoder_free(encoder *self);

#endif
