/* The pairs of domain and type that a supplier publishes, and the service's answer to each. */
#include "clients/c/supplier/offers.h"

#include <stdlib.h>

#include "base/name.h"
#include "schemas/type.h"

/* All of them must fit in one attach request. */
enum { MAX_SCHEMA_BYTES = 6 * 1024 * 1024 };

/* `count` is that of another offer with the same type name, or NULL. */
static ncs_status add(offers *self, const ncs_type *type, const char *domain,
                      _Atomic uint64_t *count, type_offer **added) {
    ncs_status status = name_check_word("domain", domain);
    if (status) return status;
    size_t schema_size = 0, domain_size = strlen(domain) + 1;
    type_schema(type, &schema_size);
    if (self->count == MAX_OFFERS || self->schema_bytes + schema_size > MAX_SCHEMA_BYTES)
        return fail(NCS_LIMIT,
                    "a supplier may publish at most %d pairs of domain and type, with 6 MiB of "
                    "schemas; open another",
                    MAX_OFFERS);
    type_offer **by_id = realloc(self->by_id, (self->count + 1) * sizeof(void *));
    if (by_id) self->by_id = by_id;
    type_offer *one = by_id ? calloc(1, sizeof *one + domain_size) : NULL;
    if (!one) return fail_memory();
    one->id = self->count;
    one->type = ncs_type_retain(type);
    one->may_nest_too_deep = type_may_nest_too_deep(type);
    one->count = count ? count : &one->own_count;
    memcpy(one->domain, domain, domain_size);
    *added = self->by_id[self->count++] = one;
    self->unanswered++;
    self->schema_bytes += schema_size;
    return NCS_OK;
}

static ncs_status find(offers *self, const ncs_type *type, const char *domain, type_offer **found) {
    _Atomic uint64_t *count = NULL;
    for (uint32_t i = 0; i < self->count; i++) {
        type_offer *each = self->by_id[i];
        if (strcmp(ncs_type_name(each->type), ncs_type_name(type)) != 0) continue;
        count = each->count;
        if (strcmp(each->domain, domain) != 0 || !type_equal(each->type, type)) continue;
        *found = each;
        return NCS_OK;
    }
    return add(self, type, domain, count, found);
}

ncs_status offers_find(offers *self, const ProtobufCMessageDescriptor *descriptor,
                       const ncs_type *type, const char *domain, type_offer **found) {
    ncs_type *made = NULL;
    ncs_status status = descriptor ? ncs_type_from_descriptor(descriptor, &made) : NCS_OK;
    if (!status) status = find(self, made ? made : type, domain, found);
    ncs_type_release(&made);
    return status;
}

void offers_set_state(offers *self, type_offer *one, offer_state state) {
    self->unanswered -= one->state == OFFER_UNANSWERED;
    self->unanswered += state == OFFER_UNANSWERED;
    one->state = state;
}

void offers_refuse(offers *self, type_offer *one, const failure *cause) {
    if (!one->refusal) one->refusal = malloc(sizeof *one->refusal);
    if (one->refusal) *one->refusal = *cause;
    offers_set_state(self, one, OFFER_REFUSED);
}

ncs_status offer_check(const type_offer *one) {
    if (one->state != OFFER_REFUSED) return NCS_OK;
    return one->refusal ? failure_restore(one->refusal) : fail_memory();
}

void offers_free(offers *self) {
    for (uint32_t i = 0; i < self->count; i++) {
        ncs_type_release(&self->by_id[i]->type);
        free(self->by_id[i]->refusal);
        free(self->by_id[i]);
    }
    free(self->by_id);
}
