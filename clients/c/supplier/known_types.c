/* A real-time supplier's declared types. */
#include "clients/c/supplier/known_types.h"

#include <stdlib.h>

#include "schemas/type.h"

static size_t bucket_of(const char *name) {
    size_t hash = 0;
    for (; name && *name; name++) hash = hash * 31 + (unsigned char)*name;
    return hash % DECLARED_BUCKETS;
}

const declared_type *declared_find(const declared *self,
                                   const ProtobufCMessageDescriptor *descriptor,
                                   const ncs_type *type, const char *domain) {
    size_t bucket = bucket_of(descriptor ? descriptor->name : ncs_type_name(type));
    for (const declared_type *each = atomic_load(&self->buckets[bucket]); each; each = each->next) {
        bool same = descriptor ? each->descriptor == descriptor : type_equal(each->type, type);
        if (same && strcmp(each->offer->domain, domain) == 0) return each;
    }
    return NULL;
}

ncs_status declared_add(declared *self, const ProtobufCMessageDescriptor *descriptor,
                        const ncs_type *type, type_offer *offer) {
    if (declared_find(self, descriptor, type, offer->domain)) return NCS_OK;
    declared_type *added = calloc(1, sizeof *added);
    if (!added) return fail_memory();
    const char *name = ncs_type_name(offer->type);
    size_t bucket = bucket_of(name);
    added->next = atomic_load(&self->buckets[bucket]);
    added->descriptor = descriptor;
    /* The caller's own object, which then matches without a comparison of schemas. */
    added->type = ncs_type_retain(descriptor ? offer->type : type);
    added->offer = offer;
    added->count = &added->own_count;
    for (const declared_type *each = added->next; each; each = each->next)
        if (strcmp(ncs_type_name(each->type), name) == 0) added->count = each->count;
    atomic_store(&self->buckets[bucket], added);
    return NCS_OK;
}

void declared_free(declared *self) {
    for (size_t i = 0; i < DECLARED_BUCKETS; i++) {
        for (declared_type *each = atomic_load(&self->buckets[i]), *next; each; each = next) {
            next = each->next;
            ncs_type_release(&each->type);
            free(each);
        }
    }
}
