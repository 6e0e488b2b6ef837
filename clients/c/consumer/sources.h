/* The suppliers whose events a consumer gets. The consumer's thread alone uses them, and changes
 * them only with the lock. */
#ifndef CLIENT_ORIGINS_H
#define CLIENT_ORIGINS_H

#include "base/list.h"
#include "base/table.h"
#include "clients/c/consumer/seen.h"
#include "schemas/frame.h"

/* One offer of a supplier, with what the consumer does with its events. */
typedef struct route {
    char *domain;
    ncs_type *type; /* NULL for an id that was never introduced */

    uint64_t version; /* of the consumer, when the rest was worked out */
    uint64_t kind;    /* as a bundle names all this */
    const struct handling *handling;
    int64_t max_process_time;
    size_t max_batch;
    bool logged;
    bool reorders;
    bool misread; /* the handler's schema would misread this supplier's bodies */
} route;

typedef struct origin {
    table_node by_identity, by_id;
    list in_dormant; /* while the present connection has no id for it */
    identity identity;
    uint32_t id;
    char *name;
    route *routes;
    size_t route_count;
    seen handled;
    uint64_t highest; /* sequence number that it has come to */
} origin;

typedef struct origins {
    table by_identity, by_id;
    list dormant;
    size_t dormant_count;
} origins;

void origins_init(origins *self);
void origins_free(origins *self);

/* NULL if the service never introduced it. */
origin *origins_find(const origins *self, uint32_t id);

ncs_status origins_introduce(origins *self, const Ncs__Source *source);
void origins_forget(origins *self, const Ncs__Forget *forget);

/* A new connection begins, on which no id holds. What was handled is still remembered. */
void origins_reset(origins *self);

#endif
