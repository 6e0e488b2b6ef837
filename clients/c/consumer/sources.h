/* The sources of a consumer's events. A source is a supplier as the service has described it: its
 * name and its offers, with the sequence numbers that the consumer has already seen from it.
 *
 * Only the thread whose turn it is (see dispatch.h) uses them. It needs the client's lock to add,
 * change or free a source or a route. */
#ifndef CLIENT_SOURCES_H
#define CLIENT_SOURCES_H

#include "base/list.h"
#include "base/table.h"
#include "clients/c/consumer/seen.h"
#include "clients/c/consumer/subscriptions.h"
#include "schemas/frame.h"

/* One domain and type of a source, with what the consumer does with such events. */
typedef struct route {
    char *domain;
    ncs_type *type; /* NULL for an id that was never introduced */

    /* dispatch.c works these out, again whenever its version has changed. */
    uint64_t version;
    uint64_t kind;                    /* the id by which a binding caches all this */
    const subscription *subscription; /* that gets its events, or NULL */
    int64_t max_process_time;
    size_t max_batch;
    bool logged;   /* IntegrationLogs */
    bool reorders; /* its events may come out of order */
    bool misread;  /* the handler's schema would misread this supplier's bodies */
} route;

typedef struct event_source {
    table_node by_identity, by_id;
    list in_dormant; /* while the present connection has no id for it */
    identity identity;
    identity_text identity_text; /* empty for the source of a reply */
    uint32_t id;
    char *name;
    route *routes;
    size_t route_count;
    seen seen;
    uint64_t highest; /* of the sequence numbers seen */
    /* Those of the seen that were not handled, and so are no repeats if they come again. Any thread
     * may use this, with the client's lock. */
    seen unhandled;
} event_source;

typedef struct event_sources {
    table by_identity, by_id;
    list dormant;
    size_t dormant_count;
    size_t most_reset; /* the most that one lost connection has made dormant */
    table types;       /* by the ids that the service gave them on this connection */
} event_sources;

/* Which event something is about, after its delivery has gone. */
typedef struct event_key {
    identity source;
    uint64_t sequence;
    uint64_t floor;    /* of its delivery */
    uint32_t failures; /* its tries before this one */
} event_key;

/* Remembers an event, so that it is known as a repeat if it comes again. */
static inline void event_source_note(event_source *self, uint64_t sequence) {
    self->highest = MAX(self->highest, sequence);
    seen_add(&self->seen, sequence);
}

/* Where order is kept, a resent event that comes after a later one was either dealt with or never
 * owed, and handling it now would break the order. */
static inline bool event_source_has_seen(const event_source *self, const route *way,
                                         uint64_t sequence) {
    return way->reorders ? seen_has(&self->seen, sequence) : sequence <= self->highest;
}

/* No event up to this sequence number will come again, so those can be forgotten. */
static inline void event_source_raise_floor(event_source *self, uint64_t floor) {
    seen_forget(&self->seen, floor);
}

void event_sources_init(event_sources *self);
void event_sources_free(event_sources *self);

/* With the lock, on any thread: the event was seen, but not handled. False when out of memory. */
bool event_sources_reopen(event_sources *self, const event_key *key);

/* NULL if the service never introduced it. */
event_source *event_sources_find(const event_sources *self, uint32_t id);

/* Takes in the service's description of a source, or of more of its offers. */
ncs_status event_sources_add(event_sources *self, const Ncs__Source *source);
void event_sources_forget(event_sources *self, const Ncs__Forget *forget);

/* A new connection begins, on which no id holds. What was seen is still remembered. */
void event_sources_reset(event_sources *self);
/* No event counts as a repeat of one from before. */
void event_sources_forget_seen(event_sources *self);

#endif
