/* What a consumer subscribes to. */
#include "ncservice/engine/channel/subscriptions.h"

#include <stdlib.h>

#include "base/text.h"
#include "ncservice/engine/channel/channel.h"
#include "ncservice/engine/channel/known_types.h"

/* Roughly the memory of a subscription, and of each byte of a filter once it is compiled. */
enum { SUBSCRIPTION_WEIGHT = 128, FILTER_WEIGHT = 32 };

static condition *find_condition(const interest *within, const subscription *owner,
                                 const char *text) {
    for (size_t i = 0; i < within->count; i++) {
        const subscription *each = &within->subscriptions[i];
        if (strcmp(each->type, owner->type) != 0 || strcmp(each->domain, owner->domain) != 0)
            continue;
        for (size_t j = 0; j < each->condition_count; j++)
            if (strcmp(each->conditions[j]->text, text) == 0) return each->conditions[j];
    }
    return NULL;
}

static void release_condition(condition *old) {
    if (--old->references > 0) return;
    filter_free(&old->compiled);
    free(old->last_error);
    free(old);
}

static ncs_status add_condition(subscription *owner, const interest *earlier, const char *text) {
    size_t length = strlen(text);
    if (!text_is_utf8(text, length)) return fail(NCS_INVALID, "a filter is not valid UTF-8");
    condition *added = find_condition(earlier, owner, text);
    if (!added) {
        added = calloc(1, sizeof *added + length + 1);
        if (!added) return fail_memory();
        memcpy(added->text, text, length + 1);
    }
    added->references++;
    owner->conditions[owner->condition_count++] = added;
    return added->compiled ? NCS_OK : filter_compile(text, &added->compiled);
}

static ncs_status read_subscription(const member *from, const Ncs__Subscription *sent,
                                    const interest *earlier, subscription *out) {
    ncs_status status = name_check_pattern("domain", sent->domain);
    if (!status) status = name_check_pattern("type", sent->type);
    if (!status && sent->schema.len)
        status = known_types_check(from, sent->type, sent->schema, &out->expected);
    if (status) return status;
    out->domain = strdup(sent->domain);
    out->type = strdup(sent->type);
    out->conditions = calloc(sent->n_filters + 1, sizeof(void *));
    if (!out->domain || !out->type || !out->conditions) return fail_memory();
    for (size_t i = 0; i < sent->n_filters && !status; i++)
        status = add_condition(out, earlier, sent->filters[i]);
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

ncs_status interest_read(const member *from, const Ncs__Interest *sent, const interest *earlier,
                         interest *out) {
    size_t filters = 0;
    for (size_t i = 0; i < sent->n_subscriptions; i++) filters += sent->subscriptions[i]->n_filters;
    if (sent->n_subscriptions > MAX_SUBSCRIPTIONS || filters > MAX_FILTERS)
        return fail(NCS_LIMIT, "a consumer may have at most %d subscriptions and %d filters",
                    MAX_SUBSCRIPTIONS, MAX_FILTERS);
    uint64_t weight = weigh(sent), growth = weight - MIN(weight, earlier->weight);
    if (quota_check(from->channel->engine, from->connection, growth)) return NCS_LIMIT;
    subscription *all = calloc(sent->n_subscriptions + 1, sizeof *all);
    if (!all) return fail_memory();
    *out = (interest){all, sent->n_subscriptions, weight};
    ncs_status status = NCS_OK;
    for (size_t i = 0; i < out->count && !status; i++)
        status = read_subscription(from, sent->subscriptions[i], earlier, &all[i]);
    /* A watcher leaves no trace in its channel. */
    for (size_t i = 0; i < out->count && !status && from->role->index != ROLE_WATCHER; i++)
        if (all[i].expected) status = known_types_note(from->channel, all[i].expected, false);
    if (status) interest_free(out);
    return status;
}

void interest_free(interest *self) {
    for (size_t i = 0; i < self->count; i++) {
        subscription *old = &self->subscriptions[i];
        for (size_t j = 0; j < old->condition_count; j++) release_condition(old->conditions[j]);
        free(old->conditions);
        free(old->domain);
        free(old->type);
        ncs_type_release(&old->expected);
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

static bool filters_cover(const subscription *wide, const subscription *narrow) {
    if (!wide->condition_count || !narrow->condition_count) return !wide->condition_count;
    for (size_t i = 0; i < narrow->condition_count; i++) {
        bool found = false;
        for (size_t j = 0; j < wide->condition_count && !found; j++)
            found = strcmp(wide->conditions[j]->text, narrow->conditions[i]->text) == 0;
        if (!found) return false;
    }
    return true;
}

/* A pattern is routed as if it were a name: whatever matches its text matches all that it does. */
bool interest_covers(const interest *self, const interest *other, bool filtered) {
    for (size_t i = 0; i < other->count; i++) {
        const subscription *each = &other->subscriptions[i];
        const subscription *own = interest_route(self, each->domain, each->type);
        if (!own || (filtered && !filters_cover(own, each))) return false;
    }
    /* A more specific subscription with a filter takes events away from a general one. */
    for (size_t i = 0; i < self->count && filtered; i++) {
        const subscription *own = &self->subscriptions[i];
        const subscription *theirs =
            own->condition_count ? interest_route(other, own->domain, own->type) : NULL;
        if (theirs && !filters_cover(own, theirs)) return false;
    }
    return true;
}
