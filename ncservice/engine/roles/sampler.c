/* Spreading a budget of time evenly over a stream of events. */
#include "ncservice/engine/roles/sampler.h"

#include "base/macros.h"

#define PERIOD (250 * MILLISECOND)
/* After so long, the last period says nothing about the next. */
#define STALE (2 * SECOND)
/* The part of its earnings that it spends while it has no credit. Saving the rest leaves something
 * for the end of a batch, and for the supplier that comes second. */
#define LEAST_SPENDING 0.7
/* 2^16 divided by the golden ratio, whose multiples are evenly spread and follow no short cycle. */
enum { PHASE_STEP = 40503 };

void sampler_advance(sampler *self, int64_t now) {
    self->spent_until = MAX(self->spent_until, now);
    int64_t elapsed = now - self->since;
    if (elapsed < PERIOD) return;
    double credit = 1 - (double)(self->spent_until - now) / SAMPLER_CREDIT;
    double spending = MIN(1, LEAST_SPENDING + MAX(credit, 0));
    double stride = self->demand / ((double)elapsed * spending);
    bool flooded = (self->ran_out || self->stride > 0) && stride > 1 && elapsed < STALE;
    self->stride = flooded ? stride : 0;
    self->to_pass = flooded ? MIN(self->to_pass, stride) : 0;
    self->since = now;
    self->demand = 0;
    self->ran_out = false;
}

/* From half a stride to one and a half. A fixed step could fall in with a cycle of the events, and
 * always show the same one of ten sensors that report in turn. */
static double next_step(sampler *self) {
    self->phase = (uint16_t)(self->phase + PHASE_STEP);
    return self->stride * (0.5 + self->phase / (UINT16_MAX + 1.0));
}

uint32_t sampler_offer(sampler *self, int64_t now, uint32_t count, int64_t price, bool rare) {
    uint32_t passed = 0;
    if (self->spent_until >= now + (rare ? 2 : 1) * SAMPLER_CREDIT) {
        self->ran_out = true;
        passed = count;
    } else if (!rare && self->to_pass >= 1) {
        passed = (uint32_t)MIN(self->to_pass, count);
        self->to_pass -= passed;
    } else {
        self->spent_until += price;
        if (!rare && self->stride > 0) self->to_pass += next_step(self) - 1;
    }
    self->demand += (double)price * MAX(passed, 1U);
    return passed;
}
