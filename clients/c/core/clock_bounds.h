/* Bounds on the offset from a service's steady clock to ours, for deadlines that must never be
 * taken for later than they are.
 *
 * The service reads its clock between our sending a ping and our reading the answer. That bounds
 * the offset on both sides, and the bounds then widen by what two clocks may drift. */
#ifndef CLIENT_CORE_CLOCK_BOUNDS_H
#define CLIENT_CORE_CLOCK_BOUNDS_H

#include "base/clock.h"
#include "base/macros.h"

/* The clocks' rates may differ by one part in this many. */
enum { CLOCK_DRIFT = 2000 };

/* Zeroed, it stands for one clock at both ends. */
typedef struct clock_bounds {
    int64_t least, most;
    int64_t measured; /* when, by our clock */
} clock_bounds;

static inline int64_t clock_bounds_drift(const clock_bounds *self, int64_t ours) {
    return self->measured && ours > self->measured ? (ours - self->measured) / CLOCK_DRIFT : 0;
}

/* An answer that was held up keeps the earlier bounds, unless it contradicts them. */
static inline void clock_bounds_measure(clock_bounds *self, int64_t asked, int64_t theirs,
                                        int64_t answered) {
    theirs = MIN(MAX(theirs, 0), NEVER / 2);
    clock_bounds fresh = {asked - theirs - (answered - asked) / CLOCK_DRIFT,
                          answered - theirs + (answered - asked) / CLOCK_DRIFT, answered};
    int64_t drift = clock_bounds_drift(self, answered);
    clock_bounds both = {MAX(fresh.least, self->least - drift), MIN(fresh.most, self->most + drift),
                         answered};
    *self = self->measured && both.least <= both.most ? both : fresh;
}

/* Both give a time that comes no later than the one given. */
static inline int64_t clock_bounds_to_ours(const clock_bounds *self, int64_t theirs) {
    int64_t ours = MIN(MAX(theirs, 0), NEVER / 2) + self->least;
    return ours - clock_bounds_drift(self, ours);
}

static inline int64_t clock_bounds_to_theirs(const clock_bounds *self, int64_t ours) {
    return ours - self->most - clock_bounds_drift(self, ours);
}

#endif
