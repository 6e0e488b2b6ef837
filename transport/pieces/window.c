/* Sizing the window by the delay of receipts. */
#include "transport/pieces/window.h"

#include "base/clock.h"
#include "base/macros.h"

enum { LEAST_SIZE = 8 * 1024, INITIAL_SIZE = 32 * 1024, MOST_SIZE = 8 * 1024 * 1024 };

/* For how long bytes may queue. It is well above the time for which a busy host keeps a thread
 * waiting, so that a fast link is not taken for a slow one. */
#define QUEUE_DELAY (100 * MILLISECOND)

send_window window_initial(void) {
    return (send_window){.size = INITIAL_SIZE, .least_round_trip = NEVER};
}

void window_note_sent(send_window *self, size_t bytes, int64_t now) {
    if (self->sent == self->requested) self->first_sent_at = now;
    self->sent += bytes;
}

receipt window_request_receipt(send_window *self, int64_t now) {
    self->requested = self->sent;
    return (receipt){self->sent, self->first_sent_at, now};
}

bool window_take_receipt(send_window *self, const receipt *taken, int64_t now) {
    if (taken->total <= self->received || taken->total > self->requested ||
        taken->first_sent_at < 0 || taken->requested_at < taken->first_sent_at ||
        taken->requested_at > now)
        return false;
    size_t bytes = taken->total - self->received;
    self->received = taken->total;
    int64_t round_trip = now - taken->requested_at;
    /* With the least window next to nothing queues, so a delay is then the link's own. */
    if (round_trip < self->least_round_trip || self->size == LEAST_SIZE)
        self->least_round_trip = round_trip;
    int64_t target = self->least_round_trip + self->least_round_trip / 2 + QUEUE_DELAY;
    if (round_trip > target) {
        /* Over one round trip this leaves what the link carries within the target. */
        size_t excess = (size_t)((double)bytes * (1 - (double)target / (double)round_trip));
        self->size -= MIN(excess, self->size - LEAST_SIZE);
    } else if (now - taken->first_sent_at <= target) {
        /* Bytes that were sent in a trickle say nothing about the link's rate. */
        self->size = MIN(self->size + bytes, (size_t)MOST_SIZE);
    }
    return true;
}
