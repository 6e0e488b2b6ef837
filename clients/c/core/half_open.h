/* Finds out whether a silent connection is half-open, as when a NAT entry has expired.
 *
 * Silence alone does not tell: the daemon may be busy or frozen, and then the connection is worth
 * keeping. So a second connection is made. If the daemon answers there and still says nothing on
 * the first, the first is dead. */
#ifndef CLIENT_CORE_HALF_OPEN_H
#define CLIENT_CORE_HALF_OPEN_H

#include "clients/c/core/io_loop.h"
#include "transport/transport.h"

typedef struct half_open_check half_open_check;

typedef struct half_open_events {
    /* An answer is overdue. It comes once, well before any verdict. */
    void (*on_overdue)(half_open_check *self);
    /* Opens another pipe to the daemon and says hello. It may leave `*opened` NULL. */
    void (*connect)(half_open_check *self, transport_pipe **opened);
    void (*on_half_open)(half_open_check *self);
} half_open_events;

/* Start from {.events = ..., .loop = ...}. */
struct half_open_check {
    const half_open_events *events;
    io_loop *loop;
    timer tick;
    int ticks, connect_at, answered_at; /* counted, as the client itself may have been stopped */
    transport_pipe *second;
};

static inline bool half_open_is_checking(const half_open_check *self) {
    return timer_is_set(&self->tick);
}

/* The daemon owes an answer. After `silence` with none, the second connection is made. It does
 * nothing to a check that is under way. */
void half_open_begin(half_open_check *self, int64_t silence);

/* The daemon was heard, or the connection has ended. */
void half_open_end(half_open_check *self);

#endif
