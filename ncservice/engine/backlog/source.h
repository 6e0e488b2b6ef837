/* A source: what it takes to read one supplier's batches. It lasts as long as the supplier or any
 * of its events is in the channel. */
#ifndef ENGINE_SOURCE_H
#define ENGINE_SOURCE_H

#include "ncservice/engine/channel/member.h"
#include "schemas/type.h"

/* A domain and a type under the id that the supplier chose. Those two never change. */
typedef struct offer {
    char *domain;
    ncs_type *type;        /* NULL for an id that was never accepted */
    uint32_t version;      /* the source's, when it was added */
    bool in_use;           /* accepted on the supplier's present connection */
    uint64_t end;          /* none of its events lies at or after this position */
    uint64_t purged_until; /* those before this one are purged, and are dropped as they are read */
} offer;

struct source {
    table_node in_table, by_id;
    supplier *supplier; /* NULL once it has gone */
    channel *channel;
    size_t references;
    uint32_t id;
    identity identity;
    char *name;
    offer *offers;
    size_t offer_count;
    stake stake;       /* for its offers */
    uint32_t version;  /* rises with each offer added */
    uint64_t accepted; /* the last sequence number */
    uint64_t settled;  /* the supplier will never resend up to here */
    uint64_t taken;    /* likewise, with the events that are not yet stored */
    /* Its events up to this sequence number, which lie before that position, were resent, and may
     * have been handled through a service that has no record of it. */
    uint64_t resent, doubt_until;

    /* Once it has rows, the shelf holds a reference until they are gone. */
    bool kept;
    uint64_t end; /* of its rows */
    list in_leaving, in_journal;
    bool definition_changed;

    bool finished;   /* it left in good order */
    bool has_purged; /* some offer has a `purged_until` */
};

/* Gives a reference to that supplier's source, which may be left from an earlier stay. A new one
 * gets `id`, or if that is 0 the next. */
ncs_status source_open(channel *home, const identity *who, const char *name, uint32_t id,
                       source **opened);

source *source_numbered(const channel *home, uint32_t id);

static inline source *source_retain(source *self) {
    self->references++;
    return self;
}

void source_release(source *self);

/* Checks an offer of the source's member, and puts it in use. */
ncs_status source_offer(source *self, const member *owner, const Ncs__Offer *offered);

ncs_status source_restore_offer(source *self, const Ncs__Offer *stored);

/* Whether it knows the type of every event of a batch, and with `in_use` takes them now. */
bool source_has_offers(const source *self, const batch_map *map, bool in_use);

/* Notes which offers have events in a batch that ends at that position. */
void source_note_batch(source *self, const batch_map *map, uint64_t end);

static inline bool source_is_purged(const source *self, uint32_t offer_id, uint64_t position) {
    return position < self->offers[offer_id].purged_until;
}

/* The offers added after a version, in one allocation to free(); NULL when out of memory. */
Ncs__Offer **source_offers_to_wire(const source *self, uint32_t after, size_t *count);

#endif
