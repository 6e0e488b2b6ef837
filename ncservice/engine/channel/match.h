/* Matching: decides which events of a batch pass a consumer's subscriptions and filters, and stages
 * them for its queue. */
#ifndef ENGINE_MATCH_H
#define ENGINE_MATCH_H

#include "ncservice/engine/channel/subscriber.h"

/* The most selectors that one subscriber may have. */
enum { MAX_SELECTORS = 64 };

/* An entry, read once for all the subscribers. It borrows the engine's scratch space. */
typedef struct candidates {
    entry *entry;
    const batch_map *map;
    const event_qos *qos; /* by event, or just one if they are `alike` */
    bool alike;
    const bool *wanted; /* if set, the only events to consider */
    bool decided;       /* and those are owed, whatever the subscriptions are now */
} candidates;

candidates match_prepare(entry *batch, const batch_map *map);
/* Leaves out, with `wanted` as the space to say so, the events that a replay does not give: those
 * before record `first`, those published before it starts, and those that have expired. If they
 * were `owed`, the expired ones stay in, to be counted. */
void match_narrow_to_replay(candidates *events, const subscriber *target, uint32_t first, bool owed,
                            bool *wanted);

/* Stages the subscriber's claims on them, or fails staging none. */
ncs_status match_entry(subscriber *target, const candidates *events);

/* A change of subscriptions is answered when it is stored, and as a rule all earlier events are
 * accepted by then. While the disk takes no events they are not, so this matches them again for the
 * subscribers that have changed. */
ncs_status match_again(channel *home);
/* Gives a subscriber whose queue is still empty its share of what `held` holds. */
ncs_status match_held(subscriber *target, const queue *held);

#endif
