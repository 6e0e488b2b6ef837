/* A supplier's offers. An offer is a pair of domain and type that the supplier publishes. The
 * service checks its schema once, and events then name it by a small id.
 *
 * Offers are added under the client's lock, and last as long as the supplier. */
#ifndef CLIENT_OFFERS_H
#define CLIENT_OFFERS_H

#include <stdatomic.h>

#include "clients/c/core/client.h"

typedef enum offer_state {
    OFFER_UNANSWERED, /* by the present service; no batch may leave meanwhile */
    OFFER_ACCEPTED,
    OFFER_REFUSED,
} offer_state;

typedef struct type_offer {
    /* These never change, so they may be read without the lock. */
    uint32_t id;
    ncs_type *type;
    bool may_nest_too_deep;
    _Atomic uint64_t *count; /* of events: the `own_count` of the first offer with its type name */

    _Atomic uint64_t own_count;
    offer_state state;
    failure *refusal; /* why it was last refused; NULL if there was no memory for that */

    /* For whoever puts it to the service. */
    call call;
    void *caller;
    bool in_attach; /* the attach request under way holds it */

    char domain[];
} type_offer;

/* Start from {0}. */
typedef struct offers {
    type_offer **by_id;
    uint32_t count;
    uint32_t unanswered; /* how many are in that state */
    size_t schema_bytes;
} offers;

/* Finds or adds the offer of a descriptor, or if that is NULL of a type. It is slow; offer_index.h
 * has the index for each event. */
ncs_status offers_find(offers *self, const ProtobufCMessageDescriptor *descriptor,
                       const ncs_type *type, const char *domain, type_offer **found);

void offers_set_state(offers *self, type_offer *one, offer_state state);
void offers_refuse(offers *self, type_offer *one, const failure *cause);

/* Fails with the service's reason if the offer is refused. */
ncs_status offer_check(const type_offer *one);

void offers_free(offers *self);

#endif
