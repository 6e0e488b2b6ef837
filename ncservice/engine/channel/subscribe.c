/* Turning an Interest request into subscriptions, within the limits and quotas. */
#include "ncservice/engine/channel/subscribe.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "ncservice/engine/channel/versions.h"

/* Roughly the memory of a subscription, and of each byte of a filter once it is compiled. */
enum { SUBSCRIPTION_WEIGHT = 128, FILTER_WEIGHT = 32 };

static subscription_filter *find_filter(const subscriptions *within, const subscription *owner,
                                        const char *text) {
    for (size_t i = 0; i < within->count; i++) {
        const subscription *each = &within->items[i];
        if (strcmp(each->type, owner->type) != 0 || strcmp(each->domain, owner->domain) != 0)
            continue;
        for (size_t j = 0; j < each->filter_count; j++)
            if (strcmp(each->filters[j]->text, text) == 0) return each->filters[j];
    }
    return NULL;
}

static ncs_status add_filter(subscription *owner, const subscriptions *earlier, const char *text) {
    size_t length = strlen(text);
    if (!text_is_utf8(text, length)) return fail(NCS_INVALID, "a filter is not valid UTF-8");
    subscription_filter *added = find_filter(earlier, owner, text);
    if (!added) {
        added = calloc(1, sizeof *added + length + 1);
        if (!added) return fail_memory();
        memcpy(added->text, text, length + 1);
    }
    added->references++;
    owner->filters[owner->filter_count++] = added;
    return added->compiled ? NCS_OK : filter_compile(text, &added->compiled);
}

static ncs_status read_subscription(const member *from, const Ncs__Subscription *sent,
                                    const subscriptions *earlier, subscription *out) {
    ncs_status status = name_check_pattern("domain", sent->domain);
    if (!status) status = name_check_pattern("type", sent->type);
    if (!status && from && sent->schema.len)
        status = versions_admit(from, sent->type, sent->schema, &out->expected);
    if (status) return status;
    out->domain = strdup(sent->domain);
    out->type = strdup(sent->type);
    out->filters = calloc(sent->n_filters + 1, sizeof(void *));
    if (!out->domain || !out->type || !out->filters) return fail_memory();
    for (size_t i = 0; i < sent->n_filters && !status; i++)
        status = add_filter(out, earlier, sent->filters[i]);
    return status;
}

/* Its switches and numbers are left out, so that suspending and resuming work at the limit too. */
static uint64_t weigh(const Ncs__Interest *sent) {
    Ncs__Interest lists = {.base = sent->base,
                           .n_subscriptions = sent->n_subscriptions,
                           .subscriptions = sent->subscriptions};
    uint64_t weight = ncs__interest__get_packed_size(&lists);
    for (size_t i = 0; i < sent->n_subscriptions; i++) {
        const Ncs__Subscription *each = sent->subscriptions[i];
        weight += SUBSCRIPTION_WEIGHT;
        for (size_t j = 0; j < each->n_filters; j++)
            weight += FILTER_WEIGHT * strlen(each->filters[j]);
    }
    return weight;
}

ncs_status subscribe_read(const member *from, const Ncs__Interest *sent,
                          const subscriptions *earlier, subscriptions *out) {
    size_t filters = 0;
    for (size_t i = 0; i < sent->n_subscriptions; i++) filters += sent->subscriptions[i]->n_filters;
    if (sent->n_subscriptions > MAX_SUBSCRIPTIONS || filters > MAX_FILTERS)
        return fail(NCS_LIMIT, "a consumer may have at most %d subscriptions and %d filters",
                    MAX_SUBSCRIPTIONS, MAX_FILTERS);
    if (from->role->kind == KIND_WATCHER && (sent->latest || sent->max_rate != 0))
        return fail(NCS_INVALID, "a watcher is owed nothing, so it cannot ask for newest values");
    uint64_t weight = weigh(sent);
    if (member_check_quota(from, weight - MIN(weight, earlier->weight))) return NCS_LIMIT;

    subscription *all = calloc(sent->n_subscriptions + 1, sizeof *all);
    if (!all) return fail_memory();
    *out = (subscriptions){all, sent->n_subscriptions, weight};
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < out->count && !status; i++)
        status = read_subscription(from, sent->subscriptions[i], earlier, &all[i]);
    /* A watcher leaves no trace in its channel. */
    for (size_t i = 0; i < out->count && !status && from->role->kind != KIND_WATCHER; i++)
        if (all[i].expected)
            status = known_types_note(&from->channel->types, all[i].expected, false);
    if (status) subscriptions_free(out);
    return status;
}

ncs_status subscribe_read_one(const Ncs__Subscription *sent, subscriptions *out) {
    size_t text = 0;
    for (size_t i = 0; i < sent->n_filters; i++) text += strlen(sent->filters[i]);
    /* No quota counts their memory. */
    if (sent->n_filters > MAX_FILTERS || text > FILTER_MAX_SIZE)
        return fail(NCS_LIMIT, "a query may have at most %d filters, with %d bytes of text in all",
                    MAX_FILTERS, FILTER_MAX_SIZE);
    subscription *only = calloc(1, sizeof *only);
    if (!only) return fail_memory();
    *out = (subscriptions){.items = only, .count = 1};
    ncs_status status = read_subscription(NULL, sent, &(subscriptions){0}, only);
    if (status) subscriptions_free(out);
    return status;
}

blob *subscribe_pack(const Ncs__Interest *sent) {
    blob *packed = blob_new(ncs__interest__get_packed_size(sent));
    if (packed) ncs__interest__pack(sent, packed->data);
    return packed;
}
