/* How fast the program of a consumer of newest values takes events, and so how many the service
 * should send ahead. Only the client can tell a slow handler from a slow link. It all needs the
 * client's lock. */
#ifndef CLIENT_PACE_H
#define CLIENT_PACE_H

#include "base/clock.h"
#include "base/macros.h"

/* The window holds what the program gets through in this time, up to that many events. */
#define PACE_HORIZON (20 * MILLISECOND)
enum { PACE_WIDEST = 256 };

typedef struct pace {
    int64_t per_event; /* 0 if the consumer does not measure it */
    uint64_t at_once;  /* the most events that the program takes together */
    int64_t since;     /* when it last asked for events */
    uint64_t settled;  /* by then */
} pace;

/* A program counts as slow until it has shown otherwise. */
static inline void pace_start(pace *self, uint64_t at_once) {
    *self = (pace){.per_event = PACE_HORIZON, .at_once = at_once, .since = clock_steady()};
}

static inline void pace_note_batch(pace *self, uint64_t most) {
    self->at_once = MAX(self->at_once, most);
}

static inline int64_t pace_sample(const pace *self, uint64_t settled, int64_t now) {
    return settled > self->settled ? (now - self->since) / (int64_t)(settled - self->settled) : 0;
}

/* The program asks for events, so it is done with the last. A slower pace counts at once, and a
 * faster one by halves. */
static inline void pace_note_asking(pace *self, uint64_t settled) {
    if (!self->per_event) return;
    int64_t now = clock_steady();
    if (settled > self->settled)
        self->per_event = MAX(pace_sample(self, settled, now), self->per_event / 2 + 1);
    self->since = now;
    self->settled = settled;
}

/* For an acknowledgement. */
static inline uint32_t pace_window(const pace *self, uint64_t settled) {
    if (self->per_event <= 0) return 0;
    int64_t per_event = MAX(self->per_event, pace_sample(self, settled, clock_steady()));
    uint64_t window = (uint64_t)MIN(PACE_HORIZON / per_event, PACE_WIDEST);
    return (uint32_t)MIN(MAX(window, self->at_once), UINT32_MAX);
}

#endif
