/* The limits on what clients declare. */
#include "ncservice/engine/core/quota.h"

#include "base/units.h"
#include "ncservice/engine/requests.h"

#define CONNECTION_QUOTA (128 * MIB)
#define SERVICE_QUOTA (1024 * MIB)

ncs_status quota_check(const engine *owner, const connection *payer, uint64_t bytes) {
    /* What was stored has been let in before. */
    if (!bytes || owner->restoring) return NCS_OK;
    if (payer && payer->declared + bytes > CONNECTION_QUOTA)
        return fail(NCS_LIMIT,
                    "this client is at its limit of %s of suppliers, consumers, schemas and "
                    "filters in service \"%s\"; close some",
                    format_size(CONNECTION_QUOTA).text, owner->options.name);
    if (owner->declared + bytes > SERVICE_QUOTA)
        return fail(NCS_LIMIT,
                    "service \"%s\" is at its limit of %s of suppliers, consumers, schemas and "
                    "filters; close some, or destroy channels that are not needed",
                    owner->options.name, format_size(SERVICE_QUOTA).text);
    return NCS_OK;
}

void quota_set(engine *owner, stake *self, uint64_t bytes) {
    owner->declared += bytes - self->bytes;
    if (self->payer) self->payer->declared += bytes - self->bytes;
    self->bytes = bytes;
}

void quota_move(stake *self, connection *payer) {
    if (self->payer) self->payer->declared -= self->bytes;
    if (payer) payer->declared += self->bytes;
    self->payer = payer;
}
