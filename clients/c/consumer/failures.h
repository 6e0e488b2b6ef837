/* What follows in the library when a program could not handle an event. The service is told, and it
 * is the service that pauses and sends the event again, or keeps it as a dead letter. Everything
 * here needs the client's lock. */
#ifndef CLIENT_FAILURES_H
#define CLIENT_FAILURES_H

#include "clients/c/consumer/acks.h"
#include "clients/c/consumer/event.h"

typedef struct failures {
    /* Set by the consumer when it opens. */
    const ncs_consumer_options *options;
    acks *acks;
    losses *losses;
    inbox *inbox;
    event_sources *sources;

    /* The later events must wait for the one with this number, and have yet to be given back. */
    bool must_return;
    uint64_t retried;
} failures;

/* Whether the service keeps the events that it rejects. */
static inline bool failures_become_dead_letters(const failures *self) {
    return (self->options->durable || self->options->group) && self->acks->takes_outcomes;
}

/* The event with that number was not handled, and is no repeat if it comes again. */
void failures_reopen(failures *self, const event_key *key, uint64_t number);
/* The same, and has the service told of it. */
void failures_note(failures *self, const event_key *key, uint64_t number, const verdict *said);
/* Has the service keep events as dead letters. */
void failures_reject(failures *self, uint64_t number, uint64_t count, const char *reason);

/* If `must_return`, empties the inbox of events, which the service will send again in their order.
 * No thread may be reading them. */
void failures_return_later_events(failures *self);

#endif
