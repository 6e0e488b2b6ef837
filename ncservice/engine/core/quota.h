/* The limits on what clients declare: suppliers, consumers, schemas, subscriptions and filters.
 * None of that counts against the memory budget, which is for events. */
#ifndef ENGINE_QUOTA_H
#define ENGINE_QUOTA_H

#include "ncservice/engine/state.h"

/* What one object counts for, in bytes. Zeroed, it is nothing. */
typedef struct stake {
    uint64_t bytes;
    connection *payer; /* NULL if it counts against the service alone */
} stake;

/* NCS_LIMIT unless the service, and `payer` if there is one, have room for that much more. */
ncs_status quota_check(const engine *owner, const connection *payer, uint64_t bytes);

/* These two never refuse. */
void quota_set(engine *owner, stake *self, uint64_t bytes);
void quota_move(stake *self, connection *payer);

#endif
