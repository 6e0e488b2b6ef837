/* How many bytes may be on their way to the other end. The window grows while bytes arrive
 * promptly, and shrinks when they queue, so that a small message never waits long behind them. */
#ifndef TRANSPORT_PIECES_WINDOW_H
#define TRANSPORT_PIECES_WINDOW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct send_window {
    size_t size;
    /* Totals of bytes: sent, covered by a request for a receipt, and covered by a receipt. */
    uint64_t sent, requested, received;
    int64_t first_sent_at; /* of the bytes after `requested` */
    int64_t least_round_trip;
} send_window;

/* What a request for a receipt says, and the receipt repeats. */
typedef struct receipt {
    uint64_t total;
    int64_t first_sent_at, requested_at;
} receipt;

send_window window_initial(void);

static inline bool window_has_room(const send_window *self) {
    return self->sent - self->received < self->size;
}

static inline bool window_needs_receipt(const send_window *self) {
    return self->sent - self->requested >= self->size / 4;
}

void window_note_sent(send_window *self, size_t bytes, int64_t now);
receipt window_request_receipt(send_window *self, int64_t now);

/* False if the receipt cannot have been asked for. */
bool window_take_receipt(send_window *self, const receipt *taken, int64_t now);

#endif
