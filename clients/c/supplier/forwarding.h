/* A real-time supplier: an ordinary supplier with a lock-free ring in front of its outbox.
 * ../realtime_publish.c fills the ring without the client's lock. The functions here forward its
 * events to the outbox, and need the lock.
 *
 * An event has the same number in the ring and in the outbox. So the numbers that leave the ring
 * without being forwarded are exactly those of the events that publishers dropped. */
#ifndef CLIENT_FORWARDING_H
#define CLIENT_FORWARDING_H

#include "clients/c/supplier/ring.h"
#include "clients/c/supplier/supplier.h"

/* What a slot of the ring holds. */
typedef struct staged_event {
    type_offer *offer;
    int64_t time;
    uint64_t count;
    uint32_t envelope_size, body_size;
    uint8_t bytes[]; /* the envelope, then the body */
} staged_event;

struct ncs_realtime {
    ncs_supplier supplier;
    client_thread sender;
    int64_t send_interval;
    uint64_t dropped; /* events that made way in a full ring */

    /* Publishers use these without the lock. */
    ring ring;
    size_t max_event_size;
    bool drop_oldest;
    atomic_bool sealed;
    atomic_bool start_time_supported, stop_time_supported; /* copies of the channel's settings */
    _Atomic uint64_t rejected;
};

static inline ncs_realtime *realtime_of(const attachment *base) {
    return OWNER_OF(base, ncs_realtime, supplier.base);
}

/* Starts the sending thread, which runs until the ring is sealed. */
ncs_status forwarding_start(ncs_realtime *self);

/* Moves events from the ring to the outbox while the service takes them. */
void forwarding_run(ncs_realtime *self);

/* Gives the events that publishers have dropped their fate. */
void forwarding_note_drops(ncs_realtime *self);

/* Seals the ring and empties it: into the outbox, or if the channel is lost, by refusing. */
void forwarding_end(ncs_realtime *self);

#endif
