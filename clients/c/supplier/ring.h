/* A bounded queue of equal slots that any threads may use at once, with no lock.
 *
 * A slot is free, queued, or held by one thread, which alone touches its bytes. Only a slot's index
 * goes through the queue, in one atomic step, so a thread that stops half-way keeps one slot out of
 * use and delays nobody. Slots are numbered from 1 in the order that they are queued. */
#ifndef CLIENT_RING_H
#define CLIENT_RING_H

#include <stdatomic.h>

#include "base/status.h"

enum { RING_MAX_CAPACITY = 16000000 };

typedef struct ring {
    uint8_t *slots; /* the start of one mapping, which also holds `cells` and `below` */
    size_t mapped_size, stride, cell_count;
    _Atomic uint64_t *cells;
    _Atomic uint32_t *below; /* for each free slot, the next on the stack */
    _Atomic uint64_t top;    /* of the stack of free slots */
    _Atomic uint64_t head;   /* how many have left the queue */
    _Atomic uint64_t tail;   /* how many have entered it; never less than `head` */
} ring;

/* Takes a zeroed struct, and makes every page resident. ring_free is safe after a failure. */
ncs_status ring_init(ring *self, size_t capacity, size_t slot_size);
void ring_free(ring *self);

/* Holds a free slot. If there is none and `evict` is set, takes the oldest from the queue instead.
 * NULL if that finds none either. */
void *ring_claim(ring *self, bool evict);

/* Queues a held slot, and returns its number. Once the ring is sealed: 0, and it is still held. */
uint64_t ring_push(ring *self, void *slot);

/* Holds the oldest queued slot; NULL if there is none. */
void *ring_pop(ring *self, uint64_t *number);

/* Frees a held slot. */
void ring_release(ring *self, void *slot);

/* Lets nothing more in. Every push that succeeds is in `tail` when this returns. */
void ring_seal(ring *self);

size_t ring_length(const ring *self);

#endif
