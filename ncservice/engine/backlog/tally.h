/* Counting a channel's length for MaxQueueLength, where an event counts once however many consumers
 * are owed it.
 *
 * Only a channel with that setting counts. Its claims are of one event each, and every pending
 * event in memory has a tally of the claims on it. range_tally.h counts the events on disk, and
 * length_limit.c enforces the limit. */
#ifndef ENGINE_TALLY_H
#define ENGINE_TALLY_H

#include "base/heap.h"
#include "cdb/settings.h"
#include "ncservice/engine/backlog/event_qos.h"
#include "ncservice/engine/core/memory.h"

typedef struct tallies {
    memory_account *memory;
    uint64_t limit;  /* 0 on a channel that does not count */
    uint64_t length; /* the events that have a tally, or are in a counted range */
    uint64_t count;  /* of tallies */
    policy discard;
    bool rejects; /* suppliers wait at the limit, and nothing is discarded */
    heap victims; /* the tallies of events that are in flight to nobody, in order of discarding */
    /* Until this queue has read from disk, the next discard cannot be chosen. Usually NULL. */
    const struct queue *awaited;
} tallies;

typedef struct tally {
    heap_node in_victims;
    tallies *all;
    event_qos qos;
    uint64_t position;
    list claims;
    size_t in_flight; /* how many of those claims are */
} tally;

void tallies_init(tallies *self, memory_account *memory);

/* Adds a claim, by its list node, to the tally in `*slot`, and makes that if it is NULL. Without
 * the memory, the event goes uncounted. `on_disk` if a counted range has the event too. */
void tally_add(tallies *all, tally **slot, list *node, bool in_flight, bool on_disk,
               const event_qos *qos, uint64_t position);
/* One of its claims has been sent, or put back. */
void tally_note_flight(tally *self, bool in_flight);
/* Frees the tally with its last claim. */
void tally_remove(tally **slot, list *node, bool in_flight, bool on_disk);

#endif
