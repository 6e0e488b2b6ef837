/* Keeping a selector's matches up to date with what each supplier has offered. */
#include "ncservice/engine/channel/selector.h"

#include <stdlib.h>

typedef struct source_matches {
    table_node in_table;
    uint32_t source;
    uint32_t revision; /* of the source; 0 while there are no matches */
    type_match *items; /* by offer */
    size_t count;
} source_matches;

static void free_matches(selector *self, source_matches *old) {
    for (size_t i = 0; i < old->count; i++) {
        type_match *each = &old->items[i];
        for (size_t j = 0; each->filters && j < each->subscription->filter_count; j++)
            filter_unbind(&each->filters[j]);
        free(each->filters);
    }
    table_remove(&self->matches, &old->in_table);
    free(old->items);
    free(old);
}

void selector_forget_source(selector *self, uint32_t source_id) {
    source_matches *old = table_find(&self->matches, &source_id, sizeof source_id);
    if (old) free_matches(self, old);
}

void selector_set(selector *self, const subscriptions *wanted) {
    while (table_count(&self->matches)) free_matches(self, table_first(&self->matches));
    subscriptions_free(&self->subscriptions);
    self->subscriptions = *wanted;
}

void selector_free(selector *self) {
    selector_set(self, &(subscriptions){0});
    list_remove(&self->in_subscriber);
}

/* Each supplier's events are read by the schema that it offered. */
static bool match_offer(const selector *self, const offer *offered, type_match *out) {
    const subscription *chosen = subscriptions_find(&self->subscriptions, offered->domain,
                                                    ncs_type_name(offer_type(offered)));
    out->subscription = chosen;
    if (!chosen || !chosen->filter_count) return true;
    out->filters = calloc(chosen->filter_count, sizeof(void *));
    for (size_t i = 0; out->filters && i < chosen->filter_count; i++)
        if (filter_bind(chosen->filters[i]->compiled, offered->domain, offer_type(offered),
                        &out->filters[i]))
            return false;
    return out->filters != NULL;
}

static bool add_new_offers(const selector *self, source_matches *known, const source *from) {
    type_match *items = realloc(known->items, from->offer_count * sizeof *items);
    if (!items) return false;
    known->items = items;
    while (known->count < from->offer_count) items[known->count++] = (type_match){0};
    for (size_t i = 0; i < from->offer_count; i++)
        if (from->offers[i].revision > known->revision &&
            !match_offer(self, &from->offers[i], &items[i]))
            return false;
    known->revision = from->revision;
    return true;
}

type_match *selector_matches(selector *self, const source *from) {
    source_matches *known = table_find(&self->matches, &from->id, sizeof from->id);
    if (!known) {
        known = calloc(1, sizeof *known);
        if (!known) return NULL;
        known->source = from->id;
        if (!table_add(&self->matches, &known->in_table, known, &known->source, sizeof from->id)) {
            free(known);
            return NULL;
        }
    }
    if (known->revision == from->revision || add_new_offers(self, known, from)) return known->items;
    free_matches(self, known);
    return NULL;
}
