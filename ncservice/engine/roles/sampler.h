/* A sampler chooses the events on which a watcher spends its share of the service's time. It earns
 * time as that passes, and pays a price in nanoseconds for each event that it takes. It takes every
 * event until its credit runs out. Then it takes one in so many, so that the sample is spread over
 * all batches and suppliers, and does not go to whichever events come first. */
#ifndef ENGINE_SAMPLER_H
#define ENGINE_SAMPLER_H

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

/* How far ahead it may spend. It may go twice as far for a rare event. */
#define SAMPLER_CREDIT SECOND

/* Zeroed, it has its full credit. */
typedef struct sampler {
    int64_t spent_until;
    double stride;  /* it takes one event in so many, or every event if this is 0 */
    double to_pass; /* events before the next that it takes */
    uint16_t phase; /* varies the stride */

    /* Of the period that will set the next stride. */
    int64_t since;
    double demand; /* the price of all events, taken or not */
    bool ran_out;
} sampler;

/* Call it before each batch. */
void sampler_advance(sampler *self, int64_t now);

/* Is offered the next `count` events at `price` each, and returns how many of them it passes over.
 * If that is 0, it has paid for the first. A `rare` event need not wait for its turn. */
uint32_t sampler_offer(sampler *self, int64_t now, uint32_t count, int64_t price, bool rare);

#endif
