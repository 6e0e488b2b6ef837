/* A source: what it takes to read one supplier's batches. It lasts as long as the supplier or any
 * of its events is in the channel. */
#ifndef ENGINE_SOURCE_H
#define ENGINE_SOURCE_H

#include "ncservice/engine/member.h"
#include "schemas/type.h"

/* A domain and a type under the id that the supplier chose. Once filled in it never changes. */
typedef struct offer {
    char *domain;
    ncs_type *type;   /* NULL for an id that was never accepted */
    uint32_t version; /* the source's, when it was added */
    bool in_use;      /* accepted on the supplier's present connection */
} offer;

struct source {
    table_node in_table;
    channel *channel;
    size_t references;
    uint32_t id;
    identity identity;
    char *name;
    offer *offers;
    size_t offer_count;
    uint32_t version;  /* rises with each offer added */
    uint64_t accepted; /* the last sequence number */
    uint64_t settled;  /* the supplier will never resend up to here */
    bool finished;     /* it left in good order */
};

/* Gives a reference to the member's source, which may be left from an earlier stay. */
ncs_status source_open(const member *owner, source **opened);

static inline source *source_retain(source *self) {
    self->references++;
    return self;
}

void source_release(source *self);

/* Checks an offer of the source's member, and puts it in use. */
ncs_status source_offer(source *self, const member *owner, const Ncs__Offer *offered);

#endif
