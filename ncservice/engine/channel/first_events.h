/* The first events of a channel that a watcher asked for before it existed. A watcher cannot wait
 * in a channel that is not there, so it asks again, and these copies bridge the time between. */
#ifndef ENGINE_FIRST_EVENTS_H
#define ENGINE_FIRST_EVENTS_H

#include "ncservice/engine/backlog/entry.h"

enum { MAX_AWAITED_CHANNELS = 128, MAX_FIRST_EVENTS = 200 };

/* The missing channels that watchers have lately asked for. Start from {0}. */
typedef struct awaited_channels {
    struct awaited_channel {
        uint64_t name_hash;
        int64_t until;
    } all[MAX_AWAITED_CHANNELS];
} awaited_channels;

/* Start from {0}, which keeps nothing. */
typedef struct first_events {
    entry **copies; /* of one event each, oldest first; NULL unless it is keeping events */
    uint32_t count;
    uint64_t bytes;
    uint64_t skipped; /* those that came after the copies */
    timer expiry;
} first_events;

void first_events_await(awaited_channels *awaited, const runtime *service, const char *channel);

/* For a new channel. If that is awaited, it keeps events for a few seconds. */
void first_events_begin(first_events *self, const awaited_channels *awaited, runtime *service,
                        const char *channel);

/* Takes note of an accepted batch. */
void first_events_note(first_events *self, entry *batch);

/* Lets the copies go, and keeps no more. */
void first_events_end(first_events *self, runtime *service);

#endif
