/* The index by which a publish call finds its offer without the client's lock. An ordinary supplier
 * adds to it at the first event of a type, and a real-time one when the type is declared.
 *
 * Entries are added under the lock, and never change or leave. */
#ifndef CLIENT_OFFER_INDEX_H
#define CLIENT_OFFER_INDEX_H

#include "clients/c/supplier/offers.h"
#include "schemas/type.h"

enum { OFFER_INDEX_BUCKETS = 256 };

typedef struct offer_index_entry {
    struct offer_index_entry *next;
    const ProtobufCMessageDescriptor *descriptor; /* NULL if it was added for bytes */
    ncs_type *type;
    const char *domain;
    type_offer *offer;
} offer_index_entry;

/* Start from {0}. */
typedef struct offer_index {
    const offer_index_entry *_Atomic recent; /* the last one found */
    offer_index_entry *_Atomic buckets[OFFER_INDEX_BUCKETS];
} offer_index;

/* All of these go by the descriptor, or if that is NULL by the type. */

static inline bool offer_index_matches(const offer_index_entry *self,
                                       const ProtobufCMessageDescriptor *descriptor,
                                       const ncs_type *type, const char *domain) {
    bool same = descriptor ? self->descriptor == descriptor
                           : self->type == type || type_equal(self->type, type);
    return same && (self->domain == domain || strcmp(self->domain, domain) == 0);
}

type_offer *offer_index_search(offer_index *self, const ProtobufCMessageDescriptor *descriptor,
                               const ncs_type *type, const char *domain);

/* NULL if there is no such entry. */
static inline type_offer *offer_index_find(offer_index *self,
                                           const ProtobufCMessageDescriptor *descriptor,
                                           const ncs_type *type, const char *domain) {
    const offer_index_entry *recent = atomic_load_explicit(&self->recent, memory_order_acquire);
    if (recent && offer_index_matches(recent, descriptor, type, domain)) return recent->offer;
    return offer_index_search(self, descriptor, type, domain);
}

ncs_status offer_index_add(offer_index *self, const ProtobufCMessageDescriptor *descriptor,
                           const ncs_type *type, type_offer *offer);

void offer_index_free(offer_index *self);

#endif
