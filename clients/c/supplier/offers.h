/* A supplier's offers: each domain and type that it has published, under a small id. */
#ifndef CLIENT_OFFERS_H
#define CLIENT_OFFERS_H

#include "base/table.h"
#include "clients/c/core/connection.h"

typedef enum verdict {
    VERDICT_OPEN, /* the present service has not judged it, so no batch may leave */
    VERDICT_ACCEPTED,
    VERDICT_REFUSED,
} verdict;

typedef struct type_offer {
    struct type_offer *next_of_name;
    ncs_supplier *supplier;
    uint32_t id;
    ncs_type *type;
    const ProtobufCMessageDescriptor *descriptor; /* that the type came from, if any */
    bool may_nest_too_deep;
    uint64_t *count; /* of events, shared by the offers of one type name */
    verdict verdict;
    bool in_attach; /* the attach request under way holds it */
    call call;
    failure *refusal; /* NULL if there was no memory for it */
    char domain[];
} type_offer;

/* Start from {0}. */
typedef struct offers {
    type_offer **by_id;
    uint32_t count;
    uint32_t open; /* with VERDICT_OPEN */
    size_t schema_bytes;
    table by_name;
    type_offer *recent;
} offers;

/* Finds or adds the offer of a descriptor, or if that is NULL of a type. */
ncs_status offers_find(offers *self, const ProtobufCMessageDescriptor *descriptor,
                       const ncs_type *type, const char *domain, type_offer **found);

void offers_judge(offers *self, type_offer *one, verdict given);
void offers_free(offers *self);

#endif
