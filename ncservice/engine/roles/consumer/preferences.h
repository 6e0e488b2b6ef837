/* What a consumer has asked for besides its subscriptions, and what an operator has ordered. Only
 * the functions here change it. */
#ifndef ENGINE_PREFERENCES_H
#define ENGINE_PREFERENCES_H

#include "cdb/settings.h"
#include "schemas/frame.h"

typedef struct preferences {
    bool listening; /* a durable consumer is owed events even while its program is not ready for
                       them */
    bool suspended;
    bool own_length; /* MaxQueueLength bounds its queue alone */
    uint64_t limit;
    policy discard; /* POLICY_ANY for the channel's */
    uint32_t prefetch;
    uint64_t latest_capacity; /* above 0 if it takes only the newest values; see latest.h */

    /* An operator's order stands in for `suspended` until the consumer has taken it over. */
    uint64_t order; /* its number, or 0 for none */
    bool ordered_suspended;
} preferences;

static inline bool preferences_suspended(const preferences *self) {
    return self->order ? self->ordered_suspended : self->suspended;
}

/* Takes the switches of a request, which always apply. */
void preferences_set_switches(preferences *self, const Ncs__Interest *sent, bool listening);
void preferences_set_listening(preferences *self, bool listening);
void preferences_set_limits(preferences *self, uint64_t limit, policy discard, uint32_t prefetch);
void preferences_set_latest(preferences *self, uint64_t capacity);
void preferences_set_order(preferences *self, uint64_t number, bool suspended);

/* The most events in flight: as a rule, and for a consumer that handles them very fast. */
typedef struct window_bounds {
    uint64_t usual, widest;
} window_bounds;

/* What these come to under a channel's settings: the most events pending, or 0 for no limit; which
 * of them are discarded; and the most events in flight. */
uint64_t preferences_limit(const preferences *self, const settings *values);
policy preferences_discard(const preferences *self, const settings *values);
window_bounds preferences_window(const preferences *self, const settings *values, bool is_worker);

#endif
