/* A channel's ledger: the events that some consumer has yet to settle, for MaxQueueLength.
 *
 * Only a channel with that limit keeps one. Its claims are of one event each, and every event has a
 * tally of the claims on it. */
#ifndef ENGINE_LEDGER_H
#define ENGINE_LEDGER_H

#include "ncservice/engine/state.h"

struct claim;

typedef struct ledger {
    uint64_t limit; /* 0 on a channel that keeps none */
    uint64_t length;
    policy discard;
    bool rejects; /* suppliers wait at the limit, and nothing is discarded */
    heap victims; /* the tallies of events that are in flight to nobody, in order of discarding */
} ledger;

/* Follows the channel's settings, taking in the claims that there already are. */
void ledger_retune(channel *home);

/* How many more events the channel accepts now. */
uint64_t ledger_room(const channel *home);

/* Discards by the policy what is over the limit, unless the channel holds suppliers back instead.
 */
void ledger_enforce(channel *home);

/* For the queues. Each does nothing to a claim that the ledger does not count. Without the
 * memory to add one, its event goes uncounted. */
void ledger_add(struct claim *added);
void ledger_note_flight(struct claim *moved, bool taken);
void ledger_remove(struct claim *old);
/* The same for all of a queue's claims. */
void ledger_add_queue(queue *owner);
void ledger_remove_queue(queue *owner);

#endif
