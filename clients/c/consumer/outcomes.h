/* The outcomes that an acknowledgement must spell out: failures, and events that are handled while
 * earlier ones are still held. Everything here needs the client's lock.
 *
 * An acknowledgement that is lost with its connection would have them count as handled, so each is
 * kept until the service confirms it, and sent again on the next connection. */
#ifndef CLIENT_OUTCOMES_H
#define CLIENT_OUTCOMES_H

#include "base/buffer.h"
#include "schemas/frame.h"

/* Start from {0}. */
typedef struct outcomes {
    buffer records; /* in the order added, with the unsent ones last */
    size_t unsent;
    uint64_t serial; /* of the last that was added */
} outcomes;

/* `first` counts the session's events. `reason` may be NULL. False when out of memory. */
bool outcomes_add(outcomes *self, Ncs__Outcome__Kind kind, uint64_t first, uint64_t count,
                  const char *reason, int64_t delay);

/* Puts the unsent ones into the acknowledgement, or with `again` all. Its `settled` must be set,
 * and the caller frees its `outcomes`. False when out of memory. */
bool outcomes_to_wire(outcomes *self, bool again, Ncs__Ack *ack);

/* Forgets those up to that serial number. */
void outcomes_confirm(outcomes *self, uint64_t serial);
void outcomes_free(outcomes *self);

#endif
