/* The limits on what clients declare: suppliers, consumers, schemas, subscriptions and filters.
 * None of that counts against the memory budget, which is for events. */
#ifndef ENGINE_QUOTA_H
#define ENGINE_QUOTA_H

#include "ncservice/engine/core/runtime.h"

/* What one connection has declared, in bytes. */
typedef struct client_quota {
    uint64_t declared;
} client_quota;

/* What one object counts for. Zeroed, it counts for nothing. */
typedef struct quota_charge {
    uint64_t bytes;
    client_quota *payer; /* NULL if it counts against the service alone */
} quota_charge;

/* NCS_LIMIT unless the service, and `payer` if there is one, have room for that much more. */
ncs_status quota_check(const runtime *service, const client_quota *payer, uint64_t bytes);

/* These two never refuse. */
void quota_set(runtime *service, quota_charge *self, uint64_t bytes);
void quota_move(quota_charge *self, client_quota *payer);

#endif
