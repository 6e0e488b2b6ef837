/* Counting what clients declare against the quotas of a connection and of the service. */
#include "ncservice/engine/core/quota.h"

#include "base/units.h"

#define CONNECTION_QUOTA (128 * MIB)
#define SERVICE_QUOTA (1024 * MIB)

ncs_status quota_check(const runtime *service, const client_quota *payer, uint64_t bytes) {
    /* What was stored has been let in before. */
    if (!bytes || service->restoring) return NCS_OK;
    if (payer && payer->declared + bytes > CONNECTION_QUOTA)
        return fail(NCS_LIMIT,
                    "this client is at its limit of %s of suppliers, consumers, schemas and "
                    "filters in service \"%s\"; close some",
                    format_size(CONNECTION_QUOTA).text, service->options.name);
    if (service->declared + bytes > SERVICE_QUOTA)
        return fail(NCS_LIMIT,
                    "service \"%s\" is at its limit of %s of suppliers, consumers, schemas and "
                    "filters; close some, or destroy channels that are not needed",
                    service->options.name, format_size(SERVICE_QUOTA).text);
    return NCS_OK;
}

void quota_set(runtime *service, quota_charge *self, uint64_t bytes) {
    service->declared += bytes - self->bytes;
    if (self->payer) self->payer->declared += bytes - self->bytes;
    self->bytes = bytes;
}

void quota_move(quota_charge *self, client_quota *payer) {
    if (self->payer) self->payer->declared -= self->bytes;
    if (payer) payer->declared += self->bytes;
    self->payer = payer;
}
