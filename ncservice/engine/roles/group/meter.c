/* Working out a rate over intervals of about a second. */
#include "ncservice/engine/roles/group/meter.h"

#include "base/clock.h"

double meter_rate(const meter *self, int64_t now) {
    int64_t elapsed = now - self->since;
    if (elapsed < SECOND && self->events > self->events_since) return self->rate;
    return elapsed > 0 ? (double)self->events_since * (double)SECOND / (double)elapsed : 0;
}

void meter_note_sent(meter *self, size_t bytes) {
    self->sent++;
    self->bytes += bytes;
}

void meter_note_settled(meter *self, uint64_t count, int64_t now) {
    if (!count) return;
    if (now - self->since >= SECOND) {
        self->rate = meter_rate(self, now);
        self->since = now;
        self->events_since = 0;
    }
    self->moved = now;
    self->events += count;
    self->events_since += count;
}
