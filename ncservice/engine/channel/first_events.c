/* Remembering which channels are awaited, and copying their first events. */
#include "ncservice/engine/channel/first_events.h"

#include <stdlib.h>

/* How long a channel stays awaited, and how long it then keeps its first events. */
#define LIFETIME (10 * SECOND)
#define MAX_BYTES MIB

/* FNV-1a. A collision only has a channel keep copies that nobody asks for. */
static uint64_t hash_of(const char *name) {
    uint64_t hash = 0xcbf29ce484222325;
    for (; *name; name++) hash = (hash ^ (uint8_t)*name) * 0x100000001b3;
    return hash;
}

/* The place of that channel, or else the one that expires first. */
static size_t place_for(const awaited_channels *awaited, uint64_t hash) {
    size_t oldest = 0;
    for (size_t i = 0; i < MAX_AWAITED_CHANNELS; i++) {
        if (awaited->all[i].name_hash == hash) return i;
        if (awaited->all[i].until < awaited->all[oldest].until) oldest = i;
    }
    return oldest;
}

void first_events_await(awaited_channels *awaited, const runtime *service, const char *channel) {
    uint64_t hash = hash_of(channel);
    awaited->all[place_for(awaited, hash)] =
        (struct awaited_channel){hash, service->now.steady + LIFETIME};
}

static void release_copies(timer *fired) {
    first_events *self = OWNER_OF(fired, first_events, expiry);
    while (self->count) entry_release(self->copies[--self->count]);
    free((void *)self->copies);
    self->copies = NULL;
    self->skipped = 0;
}

void first_events_begin(first_events *self, const awaited_channels *awaited, runtime *service,
                        const char *channel) {
    uint64_t hash = hash_of(channel);
    const struct awaited_channel *found = &awaited->all[place_for(awaited, hash)];
    if (found->name_hash != hash || found->until <= service->now.steady) return;
    self->copies = (entry **)calloc(MAX_FIRST_EVENTS, sizeof(entry *));
    self->expiry.fire = release_copies;
    runtime_set_timer(service, &self->expiry, LIFETIME);
}

void first_events_note(first_events *self, entry *batch) {
    for (uint32_t i = 0; self->copies && i < batch->count; i++) {
        bool has_room = !self->skipped && self->count < MAX_FIRST_EVENTS && self->bytes < MAX_BYTES;
        entry *copy = has_room ? entry_copy_event(batch, i) : NULL;
        if (!copy) {
            self->skipped += batch->count - i;
            return;
        }
        self->copies[self->count++] = copy;
        self->bytes += copy->frame_size;
    }
}

void first_events_end(first_events *self, runtime *service) {
    timer_cancel(&service->timers, &self->expiry);
    release_copies(&self->expiry);
}
