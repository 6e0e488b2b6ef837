/* A supplier's index from type and domain to offer: a hash table that only grows. */
#include "clients/c/supplier/offer_index.h"

#include <stdlib.h>

#include "base/name.h"

static size_t bucket_of(const char *name) {
    size_t hash = 0;
    for (; name && *name; name++) hash = hash * 31 + (unsigned char)*name;
    return hash % OFFER_INDEX_BUCKETS;
}

type_offer *offer_index_search(offer_index *self, const ProtobufCMessageDescriptor *descriptor,
                               const ncs_type *type, const char *domain) {
    size_t bucket = bucket_of(descriptor ? descriptor->name : ncs_type_name(type));
    for (const offer_index_entry *each = atomic_load(&self->buckets[bucket]); each;
         each = each->next) {
        if (!offer_index_matches(each, descriptor, type, domain)) continue;
        atomic_store_explicit(&self->recent, each, memory_order_release);
        return each->offer;
    }
    return NULL;
}

ncs_status offer_index_add(offer_index *self, const ProtobufCMessageDescriptor *descriptor,
                           const ncs_type *type, type_offer *offer) {
    if (offer_index_search(self, descriptor, type, offer->domain)) return NCS_OK;
    offer_index_entry *added = malloc(sizeof *added);
    if (!added) return fail_memory();
    size_t bucket = bucket_of(ncs_type_name(offer->type));
    /* With the caller's own type and the default domain's own string, most calls match by comparing
     * pointers. */
    *added = (offer_index_entry){
        .next = atomic_load(&self->buckets[bucket]),
        .descriptor = descriptor,
        .type = ncs_type_retain(descriptor ? offer->type : type),
        .domain = strcmp(offer->domain, DEFAULT_DOMAIN) == 0 ? DEFAULT_DOMAIN : offer->domain,
        .offer = offer,
    };
    atomic_store(&self->buckets[bucket], added);
    return NCS_OK;
}

void offer_index_free(offer_index *self) {
    for (size_t i = 0; i < OFFER_INDEX_BUCKETS; i++) {
        for (offer_index_entry *each = atomic_load(&self->buckets[i]), *next; each; each = next) {
            next = each->next;
            ncs_type_release(&each->type);
            free(each);
        }
    }
}
