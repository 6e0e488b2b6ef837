/* Making and editing a table of subscriptions, and finding the one that an event goes to. */
#include "clients/c/consumer/subscriptions.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/name.h"
#include "base/text.h"
#include "ncservice/filter/filter.h"
#include "schemas/type.h"

static ncs_status fill(subscription *self, const char *type, const ncs_subscribe_options *options) {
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
    return self->domain && self->type ? NCS_OK : fail_memory();
}

static int64_t max_wait_of(const ncs_subscribe_options *options) {
    int64_t wait_ms = options->max_wait_ms == NCS_FOREVER ? INT32_MAX : options->max_wait_ms;
    return MIN(MAX(wait_ms, 0), INT32_MAX) * MILLISECOND;
}

ncs_status subscription_new(const ProtobufCMessageDescriptor *descriptor, const char *type,
                            const ncs_subscribe_options *options, subscription **made) {
    subscription *self = calloc(1, sizeof *self);
    if (!self) return fail_memory();
    *self = (subscription){.references = 1,
                           .descriptor = descriptor,
                           .max_batch = options->max_batch,
                           .max_wait = max_wait_of(options)};
    ncs_status status = fill(self, type, options);
    if (status)
        subscription_release(self);
    else
        *made = self;
    return status;
}

void subscription_retain(const subscription *self) {
    atomic_fetch_add(&((subscription *)self)->references, 1);
}

void subscription_release(subscription *self) {
    if (!self || atomic_fetch_sub(&self->references, 1) != 1) return;
    if (self->release) self->release(self->user);
    ncs_type_release(&self->expected);
    free(self->domain);
    free(self->type);
    free(self);
}

static size_t count_of(const subscription_table *self) {
    return self ? self->count : 0;
}

static size_t filter_count_of(const subscription_table *self) {
    return self ? self->filter_count : 0;
}

ncs_status ncs_filter_check(const char *expression) {
    if (!expression) return fail(NCS_INVALID, "the filter is NULL");
    filter *compiled = NULL;
    ncs_status status = filter_compile(expression, &compiled);
    filter_free(&compiled);
    if (status || text_is_utf8(expression, strlen(expression))) return status;
    return fail(NCS_INVALID, "the filter is not valid UTF-8");
}

ncs_status subscription_filter_new(const char *text, const subscription *owner,
                                   subscription_filter **made) {
    ncs_status status = ncs_filter_check(text);
    if (status) return status;
    size_t size = strlen(text) + 1;
    subscription_filter *self = malloc(sizeof *self + size);
    if (!self) return fail_memory();
    *self = (subscription_filter){.references = 1, .owner = owner};
    memcpy(self->text, text, size);
    *made = self;
    return NCS_OK;
}

void subscription_filter_release(subscription_filter *self) {
    if (self && atomic_fetch_sub(&self->references, 1) == 1) free(self);
}

static const subscription *find(const subscription_table *self, const char *type,
                                const char *domain) {
    for (size_t i = 0; i < count_of(self); i++) {
        const subscription *each = self->items[i];
        if (strcmp(each->domain, domain) == 0 && strcmp(each->type, type) == 0) return each;
    }
    return NULL;
}

ncs_status subscription_table_find(const subscription_table *self, const char *type,
                                   const char *domain, const subscription **found) {
    if (!domain) domain = "*";
    *found = find(self, type, domain);
    if (*found) return NCS_OK;
    return fail(NCS_NOT_FOUND, "there is no subscription to type \"%s\" in domain \"%s\"", type,
                domain);
}

static void keep_item(subscription_table *self, subscription *kept) {
    if (!kept) return;
    subscription_retain(kept);
    self->items[self->count++] = kept;
}

static void keep_filter(subscription_table *self, subscription_filter *kept) {
    if (!kept) return;
    atomic_fetch_add(&kept->references, 1);
    self->filters[self->filter_count++] = kept;
}

/* All of it must fit in one request, or the consumer could never return after an outage. */
static ncs_status check_limits(const subscription_table *self) {
    size_t schemas = 0;
    for (size_t i = 0; i < self->count; i++) {
        size_t size = 0;
        if (self->items[i]->expected) type_schema(self->items[i]->expected, &size);
        schemas += size;
    }
    if (self->count <= MAX_SUBSCRIPTIONS && self->filter_count <= MAX_FILTERS && schemas <= 3 * MIB)
        return NCS_OK;
    return fail(NCS_LIMIT,
                "a consumer may have at most %d subscriptions, %d filters and 3 MiB of schemas",
                MAX_SUBSCRIPTIONS, MAX_FILTERS);
}

ncs_status subscription_table_edit(const subscription_table *self,
                                   const subscription_change *change, subscription_table **edited) {
    size_t count = count_of(self), filter_count = filter_count_of(self);
    subscription_table *next = malloc(sizeof *next + (count + filter_count + 2) * sizeof(void *));
    if (!next) return fail_memory();
    *next = (subscription_table){.references = 1,
                                 .filters = (subscription_filter **)(next->items + count + 1)};
    subscription *added = change->added;
    const subscription *gone = added ? find(self, added->type, added->domain) : change->removed;
    for (size_t i = 0; i < count; i++)
        keep_item(next, self->items[i] == gone ? added : self->items[i]);
    if (!gone) keep_item(next, added);
    bool missing = change->removed_filter != 0;
    for (size_t i = 0; i < filter_count; i++) {
        subscription_filter *each = self->filters[i];
        if (each->id == change->removed_filter)
            missing = false;
        else if (each->owner != gone)
            keep_filter(next, each);
    }
    keep_filter(next, change->added_filter);
    ncs_status status =
        missing ? fail(NCS_NOT_FOUND, "the consumer has no filter %" PRIu64, change->removed_filter)
                : check_limits(next);
    /* Each of its subscriptions has another reference, so this runs none of the program's code. */
    if (status)
        subscription_table_release(next);
    else
        *edited = next;
    return status;
}

subscription_table *subscription_table_retain(subscription_table *self) {
    if (self) atomic_fetch_add(&self->references, 1);
    return self;
}

void subscription_table_release(subscription_table *self) {
    if (!self || atomic_fetch_sub(&self->references, 1) != 1) return;
    for (size_t i = 0; i < self->count; i++) subscription_release(self->items[i]);
    for (size_t i = 0; i < self->filter_count; i++) subscription_filter_release(self->filters[i]);
    free(self);
}

const subscription *subscription_table_match(const subscription_table *self, const char *domain,
                                             const char *type) {
    const subscription *best = NULL;
    int best_rank = -1;
    for (size_t i = 0; i < count_of(self); i++) {
        int rank = name_rank(self->items[i]->domain, self->items[i]->type, domain, type);
        if (rank <= best_rank) continue;
        best = self->items[i];
        best_rank = rank;
    }
    return best;
}

Ncs__Interest *subscription_table_to_wire(const subscription_table *self) {
    size_t count = count_of(self);
    Ncs__Interest *out = malloc(sizeof *out + count * (sizeof(Ncs__Subscription) + sizeof(void *)) +
                                filter_count_of(self) * sizeof(char *));
    if (!out) return NULL;
    Ncs__Subscription *all = (Ncs__Subscription *)(out + 1);
    ncs__interest__init(out);
    out->subscriptions = (Ncs__Subscription **)(all + count);
    out->n_subscriptions = count;
    char **filters = (char **)(out->subscriptions + count);
    for (size_t i = 0; i < count; i++) {
        subscription *each = self->items[i];
        ncs__subscription__init(&all[i]);
        all[i].domain = each->domain;
        all[i].type = each->type;
        if (each->expected)
            all[i].schema.data = (uint8_t *)type_schema(each->expected, &all[i].schema.len);
        all[i].filters = filters;
        for (size_t j = 0; j < self->filter_count; j++)
            if (self->filters[j]->owner == each) *filters++ = self->filters[j]->text;
        all[i].n_filters = (size_t)(filters - all[i].filters);
        out->subscriptions[i] = &all[i];
    }
    return out;
}
