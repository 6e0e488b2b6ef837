/* A selector decides which events a set of subscriptions wants. It matches patterns and binds
 * filters once for each type of each supplier, and never for each event. */
#ifndef ENGINE_SELECTOR_H
#define ENGINE_SELECTOR_H

#include "ncservice/engine/channel/subscriptions.h"

/* What a selector does with one type of one supplier. */
typedef struct type_match {
    const subscription *subscription; /* NULL if the type is not wanted */
    bound_filter **filters; /* one for each of the subscription's, or NULL if it has none */
    /* From when a watcher is again due to filter an event of the type, and to be sent one. */
    int64_t next_look, next_sample;
} type_match;

/* Zeroed, it wants nothing. */
typedef struct selector {
    subscriptions subscriptions;
    table matches; /* by source */

    /* A consumer has one selector, and a group one for each variant of its workers' subscriptions.
     */
    list in_subscriber;
    uint64_t number; /* by which an operator would remove it */
    size_t workers;  /* how many follow it now */
    bool retired;    /* it takes no new events */
} selector;

/* Takes over the subscriptions, in place of those that it had. */
void selector_set(selector *self, const subscriptions *wanted);
void selector_free(selector *self);

/* The matches for all that the source has offered, by the offer's id. NULL when out of memory. */
type_match *selector_matches(selector *self, const source *from);
/* Call it before the source goes, as the bound filters point into its types. */
void selector_forget_source(selector *self, uint32_t source_id);

/* Is told of each filter that fails on an event. */
typedef void filter_failure_fn(void *user, subscription_filter *failed, const bound_filter *bound,
                               const filter_fault *fault);

/* Whether an event of that type is wanted. `on_failure` may be NULL. */
static inline bool type_match_wants(const type_match *self, const event_record *raw,
                                    int64_t accepted, filter_failure_fn *on_failure, void *user) {
    if (!self->filters) return self->subscription != NULL;
    filter_event event = {raw->envelope, raw->envelope_size, raw->body, raw->body_size, accepted};
    uint64_t steps = 0;
    for (size_t i = 0; i < self->subscription->filter_count; i++) {
        filter_fault fault;
        filter_result result = filter_run_shared(self->filters[i], &event, &steps, &fault);
        if (result == FILTER_MATCH) return true;
        if (result == FILTER_FAILED && on_failure)
            on_failure(user, self->subscription->filters[i], self->filters[i], &fault);
    }
    return false;
}

#endif
