/* An event's name, header and filterable data, between the public structs and ncs.Envelope. These
 * need no lock. */
#ifndef CLIENT_ENVELOPE_H
#define CLIENT_ENVELOPE_H

#include <ncs/supplier.h>

#include "schemas/frame.h"

enum { MAX_PROPERTIES = 128 };

/* Borrows from the options, and allocates nothing. */
typedef struct envelope_draft {
    Ncs__Envelope message;
    Ncs__Property properties[2 * MAX_PROPERTIES];
    Ncs__Property *pointers[2 * MAX_PROPERTIES];
} envelope_draft;

/* Checks the options, and gives the size that `message` packs to: 0 if there is nothing to send. */
ncs_status envelope_draft_from(const ncs_publish_options *options, envelope_draft *draft,
                               size_t *size);

/* NCS_UNSUPPORTED for a start or stop time on a channel that takes none. */
ncs_status envelope_check_allowed(const envelope_draft *draft, const Ncs__ClientSettings *settings,
                                  const char *channel);

typedef enum header_kind {
    HEADER_IS_OTHER,
    HEADER_IS_PRIORITY,
    HEADER_IS_DURATION,
    HEADER_IS_TIME
} header_kind;

header_kind envelope_header_kind(const char *name);

typedef struct envelope {
    Ncs__Envelope *message;
    const char *name;
    ncs_property *header, *data;
    size_t header_count, data_count;
} envelope;

/* On failure `out` is an empty envelope. */
ncs_status envelope_read(const uint8_t *bytes, size_t size, envelope *out);
void envelope_free(envelope *self);

#endif
