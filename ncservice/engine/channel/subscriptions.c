/* Finding the subscription that gets a type, and comparing sets of subscriptions. */
#include "ncservice/engine/channel/subscriptions.h"

#include <stdlib.h>
#include <string.h>

static void release_filter(subscription_filter *old) {
    if (--old->references > 0) return;
    filter_free(&old->compiled);
    free(old->last_error);
    free(old);
}

void subscriptions_free(subscriptions *self) {
    for (size_t i = 0; i < self->count; i++) {
        subscription *old = &self->items[i];
        for (size_t j = 0; j < old->filter_count; j++) release_filter(old->filters[j]);
        free(old->filters);
        free(old->domain);
        free(old->type);
        ncs_type_release(&old->expected);
    }
    free(self->items);
    *self = (subscriptions){0};
}

const subscription *subscriptions_find(const subscriptions *self, const char *domain,
                                       const char *type) {
    const subscription *best = NULL;
    int best_rank = -1;
    for (size_t i = 0; i < self->count; i++) {
        const subscription *each = &self->items[i];
        int rank = name_rank(each->domain, each->type, domain, type);
        if (rank <= best_rank) continue;
        best = each;
        best_rank = rank;
    }
    return best;
}

static bool filters_cover(const subscription *wide, const subscription *narrow) {
    if (!wide->filter_count || !narrow->filter_count) return !wide->filter_count;
    for (size_t i = 0; i < narrow->filter_count; i++) {
        bool found = false;
        for (size_t j = 0; j < wide->filter_count && !found; j++)
            found = strcmp(wide->filters[j]->text, narrow->filters[i]->text) == 0;
        if (!found) return false;
    }
    return true;
}

/* A pattern is looked up as if it were a name: whatever matches its text matches all that it does.
 */
bool subscriptions_cover(const subscriptions *self, const subscriptions *other, bool filtered) {
    for (size_t i = 0; i < other->count; i++) {
        const subscription *each = &other->items[i];
        const subscription *own = subscriptions_find(self, each->domain, each->type);
        if (!own || (filtered && !filters_cover(own, each))) return false;
    }
    /* A more specific subscription with a filter takes events away from a general one. */
    for (size_t i = 0; i < self->count && filtered; i++) {
        const subscription *own = &self->items[i];
        const subscription *theirs =
            own->filter_count ? subscriptions_find(other, own->domain, own->type) : NULL;
        if (theirs && !filters_cover(own, theirs)) return false;
    }
    return true;
}

void subscription_filter_warn(subscription_filter *failed, const member *reader,
                              const char *cause) {
    failed->warned = true;
    error_set("filter \"%.200s\" on channel \"%s\" failed, and does not match such events: %s",
              failed->text, reader->channel->name, cause);
    Ncs__Warning warning = NCS__WARNING__INIT;
    warning.text = WIRE_TEXT(ncs_last_error());
    Ncs__Response notice = NCS__RESPONSE__INIT;
    SET_RESPONSE(notice, warning, WARNING, &warning);
    member_respond(reader, &notice);
}
