/* Combining what a consumer asks for with its channel's settings. */
#include "ncservice/engine/roles/consumer/preferences.h"

#include "ncservice/engine/backlog/policy.h"

/* On an ordered channel, an urgent event waits behind the first number of others; or, where they
 * are handled so fast that round trips would set the pace, behind up to the second. */
enum { ORDERED_PREFETCH = 16, WIDEST_ORDERED_PREFETCH = 256 };

/* Events that are sent cannot be replaced, so a consumer of newest values gets one at a time, or up
 * to this many if it says that it can take them. */
enum { WIDEST_LATEST_PREFETCH = 1024 };

void preferences_set_switches(preferences *self, const Ncs__Interest *sent, bool listening) {
    self->listening = listening;
    self->suspended = sent->suspended;
    if (sent->order == self->order) self->order = 0;
}

void preferences_set_listening(preferences *self, bool listening) {
    self->listening = listening;
}

void preferences_set_limits(preferences *self, uint64_t limit, policy discard, uint32_t prefetch) {
    self->limit = limit;
    self->discard = discard;
    self->prefetch = prefetch;
}

void preferences_set_latest(preferences *self, uint64_t capacity) {
    self->latest_capacity = capacity;
}

void preferences_set_order(preferences *self, uint64_t number, bool suspended) {
    self->order = number;
    self->ordered_suspended = suspended;
}

/* 0 is no limit. */
static uint64_t lower_limit(uint64_t one, uint64_t other) {
    return one && other ? MIN(one, other) : one + other;
}

/* MaxEventsPerConsumer would cost a consumer of newest values its rare keys. */
uint64_t preferences_limit(const preferences *self, const settings *values) {
    uint64_t limit =
        lower_limit(self->limit, self->latest_capacity ? self->latest_capacity
                                                       : (uint64_t)values->max_events_per_consumer);
    return self->own_length ? lower_limit(limit, (uint64_t)values->max_queue_length) : limit;
}

policy preferences_discard(const preferences *self, const settings *values) {
    return self->discard == POLICY_ANY ? values->discard_policy : self->discard;
}

/* A discard can choose only among the events not yet sent, so half of a limit stays behind. */
window_bounds preferences_window(const preferences *self, const settings *values, bool is_worker) {
    uint64_t limit = preferences_limit(self, values);
    if (is_worker) return (window_bounds){MAX(self->prefetch, 1), MAX(self->prefetch, 1)};
    if (!values->reject_new_events) limit = lower_limit(limit, (uint64_t)values->max_queue_length);
    uint64_t most = lower_limit(self->prefetch, limit == 1 ? 1 : limit / 2);
    if (!most) most = UINT64_MAX;
    if (self->latest_capacity && !self->prefetch)
        return (window_bounds){1, MIN(most, WIDEST_LATEST_PREFETCH)};
    if (self->prefetch || !policy_reorders(values->order_policy))
        return (window_bounds){most, most};
    uint64_t widest = values->pacing_interval ? ORDERED_PREFETCH : WIDEST_ORDERED_PREFETCH;
    return (window_bounds){MIN(most, ORDERED_PREFETCH), MIN(most, widest)};
}
