/* A consumer's subscriptions with their handlers. */
#include "clients/c/handlers.h"

#include <stdlib.h>

#include "base/name.h"
#include "schemas/type.h"

static ncs_status fill(handling *self, const char *type, const ncs_subscribe_options *options) {
    const char *domain = options->domain ? options->domain : "*";
    ncs_status status = name_check_pattern("domain", domain);
    if (status) return status;
    if (self->descriptor) {
        status = ncs_type_from_descriptor(self->descriptor, &self->expected);
        if (status) return status;
        type = ncs_type_name(self->expected);
        self->may_nest_too_deep = type_may_nest_too_deep(self->expected);
    } else {
        status = name_check_pattern("type", type);
        if (status) return status;
        if (options->type && strcmp(ncs_type_name(options->type), type) != 0)
            return fail(NCS_INVALID, "the subscription is to \"%s\", but its schema is of \"%s\"",
                        type, ncs_type_name(options->type));
        if (options->type) self->expected = ncs_type_retain(options->type);
    }
    self->domain = strdup(domain);
    self->type = strdup(type);
    self->filter = options->filter ? strdup(options->filter) : NULL;
    return self->domain && self->type && (self->filter || !options->filter) ? NCS_OK
                                                                            : fail_memory();
}

ncs_status handling_new(const ProtobufCMessageDescriptor *descriptor, const char *type,
                        const ncs_subscribe_options *options, handling **made) {
    handling *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    *self = (handling){.references = 1, .descriptor = descriptor};
    ncs_status status = fill(self, type, options);
    if (status)
        handling_release(self);
    else
        *made = self;
    return status;
}

void handling_release(handling *self) {
    if (!self || atomic_fetch_sub(&self->references, 1) != 1) return;
    if (self->release) self->release(self->user);
    ncs_type_release(&self->expected);
    free(self->domain);
    free(self->type);
    free(self->filter);
    free(self);
}

static size_t count_of(const handlers *self) {
    return self ? self->count : 0;
}

ncs_status handlers_edit(const handlers *self, const char *domain, const char *type,
                         handling *added, handlers **edited) {
    size_t count = count_of(self), place = 0;
    while (place < count && (strcmp(self->items[place]->domain, domain) != 0 ||
                             strcmp(self->items[place]->type, type) != 0))
        place++;
    if (!added && place == count)
        return fail(NCS_NOT_FOUND, "there is no subscription to type \"%s\" in domain \"%s\"", type,
                    domain);
    handlers *chosen = malloc(sizeof *chosen + (count + 1) * sizeof(void *));
    if (!chosen) return fail_memory();
    *chosen = (handlers){.references = 1};
    for (size_t i = 0; i <= count; i++) {
        handling *each = i < count ? self->items[i] : NULL;
        if (i == place) each = added;
        if (!each) continue;
        atomic_fetch_add(&each->references, 1);
        chosen->items[chosen->count++] = each;
    }
    *edited = chosen;
    return NCS_OK;
}

handlers *handlers_retain(handlers *self) {
    if (self) atomic_fetch_add(&self->references, 1);
    return self;
}

void handlers_release(handlers *self) {
    if (!self || atomic_fetch_sub(&self->references, 1) != 1) return;
    for (size_t i = 0; i < self->count; i++) handling_release(self->items[i]);
    free(self);
}

const handling *handlers_route(const handlers *self, const char *domain, const char *type) {
    const handling *best = NULL;
    int best_rank = -1;
    for (size_t i = 0; i < count_of(self); i++) {
        int rank = name_rank(self->items[i]->domain, self->items[i]->type, domain, type);
        if (rank <= best_rank) continue;
        best = self->items[i];
        best_rank = rank;
    }
    return best;
}

Ncs__Interest *handlers_to_wire(const handlers *self) {
    size_t count = count_of(self);
    Ncs__Interest *out = malloc(sizeof *out + count * (sizeof(Ncs__Subscription) + sizeof(void *)));
    if (!out) return NULL;
    Ncs__Subscription *all = (Ncs__Subscription *)(out + 1);
    ncs__interest__init(out);
    out->subscriptions = (Ncs__Subscription **)(all + count);
    out->n_subscriptions = count;
    for (size_t i = 0; i < count; i++) {
        handling *each = self->items[i];
        ncs__subscription__init(&all[i]);
        all[i].domain = each->domain;
        all[i].type = each->type;
        if (each->expected)
            all[i].schema.data = (uint8_t *)type_schema(each->expected, &all[i].schema.len);
        all[i].filters = &each->filter;
        all[i].n_filters = each->filter != NULL;
        out->subscriptions[i] = &all[i];
    }
    return out;
}
