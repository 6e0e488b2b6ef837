/* A supplier's offers. */
#include "clients/c/supplier/offers.h"

#include <stdlib.h>

#include "base/name.h"
#include "schemas/type.h"

/* All of them must fit in one attach request. */
enum { MAX_SCHEMA_BYTES = 6 * 1024 * 1024 };

typedef struct type_tally {
    table_node in_table; /* keyed by the name in its first offer's type */
    uint64_t count;
    type_offer *offers;
} type_tally;

static ncs_status add(offers *self, type_tally *tally, const ncs_type *type, const char *domain,
                      type_offer **added) {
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
    if (!tally) {
        const char *name = ncs_type_name(type);
        tally = calloc(1, sizeof *tally);
        if (tally) table_add(&self->by_name, &tally->in_table, tally, name, strlen(name));
        if (!tally || !table_holds(&tally->in_table)) {
            free(tally);
            free(one);
            return fail_memory();
        }
    }
    one->next_of_name = tally->offers;
    one->id = self->count;
    one->type = ncs_type_retain(type);
    one->may_nest_too_deep = type_may_nest_too_deep(type);
    one->count = &tally->count;
    memcpy(one->domain, domain, domain_size);
    *added = tally->offers = self->by_id[self->count++] = one;
    self->open++;
    self->schema_bytes += schema_size;
    return NCS_OK;
}

static bool is_for(const type_offer *one, const ProtobufCMessageDescriptor *descriptor,
                   const ncs_type *type, const char *domain) {
    bool same =
        type ? one->type == type || type_equal(one->type, type) : one->descriptor == descriptor;
    return same && strcmp(one->domain, domain) == 0;
}

static type_offer *search(const type_tally *tally, const ProtobufCMessageDescriptor *descriptor,
                          const ncs_type *type, const char *domain) {
    type_offer *each = tally ? tally->offers : NULL;
    while (each && !is_for(each, descriptor, type, domain)) each = each->next_of_name;
    return each;
}

ncs_status offers_find(offers *self, const ProtobufCMessageDescriptor *descriptor,
                       const ncs_type *type, const char *domain, type_offer **found) {
    *found = self->recent;
    if (*found && is_for(*found, descriptor, type, domain)) return NCS_OK;
    const char *name = descriptor ? descriptor->name : ncs_type_name(type);
    type_tally *tally = NULL;
    if (name) tally = table_find_text(&self->by_name, name);
    *found = search(tally, descriptor, type, domain);
    ncs_type *made = NULL;
    ncs_status status = NCS_OK;
    if (!*found && descriptor) {
        status = ncs_type_from_descriptor(descriptor, &made);
        if (!status) *found = search(tally, NULL, made, domain);
    }
    if (!status && !*found) status = add(self, tally, made ? made : type, domain, found);
    if (!status && made) (*found)->descriptor = descriptor;
    if (!status) self->recent = *found;
    ncs_type_release(&made);
    return status;
}

void offers_judge(offers *self, type_offer *one, verdict given) {
    self->open -= one->verdict == VERDICT_OPEN;
    self->open += given == VERDICT_OPEN;
    one->verdict = given;
}

void offers_free(offers *self) {
    TABLE_EACH (old, &self->by_name, type_tally, in_table) {
        table_remove(&self->by_name, &old->in_table);
        free(old);
    }
    for (uint32_t i = 0; i < self->count; i++) {
        ncs_type_release(&self->by_id[i]->type);
        free(self->by_id[i]->refusal);
        free(self->by_id[i]);
    }
    free(self->by_id);
}
