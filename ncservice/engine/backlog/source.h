/* A source: one supplier's identity and types, which are needed to read its batches. It lasts as
 * long as the supplier or any of its events is in the channel. */
#ifndef ENGINE_SOURCE_H
#define ENGINE_SOURCE_H

#include "ncservice/engine/backlog/backlog.h"

/* What a type counts for against the quotas, besides its schema. */
enum { TYPE_WEIGHT = 512 };

/* A domain and a type under the id that the supplier chose. Those two never change. */
typedef struct offer {
    char *domain;
    ncs_type *type;        /* NULL for an id that was never accepted */
    uint32_t version;      /* the source's, when it was added */
    bool in_use;           /* accepted on the supplier's present connection */
    uint64_t end;          /* none of its events lies at or after this position */
    uint64_t purged_until; /* those before this one are purged, and are dropped as they are read */
} offer;

typedef struct source {
    table_node in_table, by_id;
    backlog *backlog;
    size_t references;
    uint32_t id;
    identity identity;
    char *name;
    bool has_supplier; /* which is then the channel's member with that identity */
    bool finished;     /* the supplier left in good order */

    offer *offers;
    size_t offer_count;
    uint32_t version; /* rises with each offer added */
    bool has_purged;  /* some offer has a `purged_until` */
    quota_charge charge;

    /* Sequence numbers: the last that was accepted; the last that was taken, and may be on its way
     * to disk; and the last that the supplier will never resend. */
    uint64_t accepted, taken, settled;
    /* Its events up to this sequence number, which lie before that position, were resent, and may
     * have been handled through a service that has no record of it. */
    uint64_t resent, doubt_until;

    bool has_rows; /* the batch log then holds a reference */
    uint64_t end;  /* of its rows */
    list in_leaving, in_changed;
    bool definition_changed;
} source;

/* Gives a reference to that supplier's source, which may be left from an earlier stay. A new one
 * gets `id`, or if that is 0 the next. */
ncs_status source_open(backlog *home, const identity *who, const char *name, uint32_t id,
                       source **opened);
source *source_numbered(const backlog *home, uint32_t id);

static inline source *source_retain(source *self) {
    self->references++;
    return self;
}

void source_release(source *self);

/* Has its record written again, on a persistent channel. */
void source_mark_changed(source *self, bool definition);
/* It has rows up to that position, so it must outlive its entries. */
void source_keep_for_rows(source *self, uint64_t end);
/* Its last row has been erased. */
void source_release_rows(source *self);

/* What adding the offer would count for against the quotas. */
uint64_t source_weigh_offer(const source *self, const Ncs__Offer *offered);
/* `type` is the offer's, decoded. NCS_INVALID if the id already stands for another. */
ncs_status source_add_offer(source *self, const Ncs__Offer *offered, const ncs_type *type);
/* Whether it knows the type of every event of a batch, and with `in_use` takes them now. */
bool source_has_offers(const source *self, const batch_map *map, bool in_use);
/* Notes which offers have events in a batch that ends at that position. */
void source_note_batch(source *self, const batch_map *map, uint64_t end);

static inline bool source_is_purged(const source *self, uint32_t offer_id, uint64_t position) {
    return position < self->offers[offer_id].purged_until;
}

/* Gives a reference to a new source with the same name and offers, whose supplier has left. */
ncs_status source_copy(const source *self, source **copy);

/* Describes it with the offers added after a version. The caller frees `offers`. False when out of
 * memory. */
bool source_to_wire(const source *self, uint32_t after, Ncs__Source *out);
/* The offers added after a version, in one allocation to free(); NULL when out of memory. */
Ncs__Offer **source_offers_to_wire(const source *self, uint32_t after, size_t *count);

#endif
