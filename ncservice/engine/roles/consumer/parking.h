/* Parking: keeping a lapsed consumer's place for as long as Retention holds its events.
 *
 * A consumer that is not durable lapses after the grace period. But while a channel's Retention
 * holds its events, losing them would be needless. There it is parked: it keeps what was pending,
 * takes nothing new and holds no supplier back, and on its return it is given the rest as a replay.
 * It is removed when Retention has let go of all that came before its lapse. */
#ifndef ENGINE_PARKING_H
#define ENGINE_PARKING_H

#include "ncservice/engine/channel/subscriber.h"

/* It counts only while the owner's queue is `parked`. Only the functions here change either. */
typedef struct parking {
    subscriber *owner;
    uint64_t position; /* its queue has taken no event from here on */
    outcome reason;    /* of its lapse */
} parking;

/* Parks the consumer, or removes it as member_remove does. */
void parking_lapse(parking *self, outcome reason, const char *cause);
/* Follows the channel's Retention, after a reload or a restart. */
void parking_configure(parking *self);
/* The consumer is back, and has been given its replay. */
void parking_end(parking *self);
/* An operator's purge takes what it would have been given. Returns whether there was anything. */
bool parking_drop_replay(parking *self);

/* Its part of a consumer's stored record. */
void parking_store(const parking *self, Ncs__StoredConsumerProgress *record);
void parking_restore(parking *self, const Ncs__StoredConsumerProgress *record);

#endif
