/* What a consumer subscribes to. */
#include "ncservice/engine/interest.h"

#include <stdlib.h>

#include "ncservice/engine/known_types.h"

static ncs_status read_subscription(const member *from, const Ncs__Subscription *sent,
                                    subscription *out) {
    ncs_status status = name_check_pattern("domain", sent->domain);
    if (!status) status = name_check_pattern("type", sent->type);
    if (!status && sent->n_filters) status = fail(NCS_UNSUPPORTED, "this service has no filters");
    if (!status && sent->schema.len)
        status = known_types_check(from, sent->type, sent->schema, &out->expected);
    if (status) return status;
    out->domain = strdup(sent->domain);
    out->type = strdup(sent->type);
    return out->domain && out->type ? NCS_OK : fail_memory();
}

ncs_status interest_read(const member *from, const Ncs__Interest *sent, interest *out) {
    if (sent->n_subscriptions > MAX_SUBSCRIPTIONS)
        return fail(NCS_LIMIT, "a consumer may have at most %d subscriptions", MAX_SUBSCRIPTIONS);
    subscription *all = calloc(sent->n_subscriptions + 1, sizeof *all);
    if (!all) return fail_memory();
    *out = (interest){all, sent->n_subscriptions};
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < out->count && !status; i++)
        status = read_subscription(from, sent->subscriptions[i], &all[i]);
    for (size_t i = 0; i < out->count && !status; i++)
        if (all[i].expected) status = known_types_note(from, all[i].expected);
    if (status) interest_free(out);
    return status;
}

void interest_free(interest *self) {
    for (size_t i = 0; i < self->count; i++) {
        free(self->subscriptions[i].domain);
        free(self->subscriptions[i].type);
        ncs_type_release(&self->subscriptions[i].expected);
    }
    free(self->subscriptions);
    *self = (interest){0};
}

const subscription *interest_route(const interest *self, const char *domain, const char *type) {
    const subscription *best = NULL;
    int best_rank = -1;
    for (size_t i = 0; i < self->count; i++) {
        const subscription *each = &self->subscriptions[i];
        int rank = name_rank(each->domain, each->type, domain, type);
        if (rank <= best_rank) continue;
        best = each;
        best_rank = rank;
    }
    return best;
}
