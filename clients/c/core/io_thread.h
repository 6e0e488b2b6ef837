/* A client's I/O thread. It reads the connections and runs the timers, and never a user's code.
 *
 * Each hand-over between threads adds tens of microseconds to a lone event. So the thread of the
 * consumer that got the last event reads the connections itself while it is idle, and wakes with
 * its next event in hand. That is called reading directly. */
#ifndef CLIENT_CORE_IO_THREAD_H
#define CLIENT_CORE_IO_THREAD_H

#include "clients/c/core/connection.h"
#include "clients/c/core/io_loop.h"
#include "clients/c/core/sync.h"

/* Invariant: exactly one thread sleeps on the connections. It is that of `direct.reader` if there
 * is one, and otherwise the I/O thread. Consumers are named here by their handles. */
typedef struct io_thread {
    client_sync *sync;
    io_loop *loop;
    connection_set *connections;
    /* After ncs_client_interrupt: wakes the calls that wait on another condition than `changed`. */
    void (*on_interrupt)(struct io_thread *self);
    client_thread thread;

    uint32_t last_consumer; /* the one that got the last event */
    struct {
        uint32_t reader; /* or 0 */
        bool asleep, told_to_stop;
        int stop_fd;
    } direct;
} io_thread;

/* After io_thread_init it can be stopped and freed, whether or not it was started. */
void io_thread_init(io_thread *self, client_sync *sync, io_loop *loop, connection_set *connections,
                    void (*on_interrupt)(io_thread *self));
ncs_status io_thread_start(io_thread *self);

/* Ends the thread, the connections, and every call that is still waiting. */
void io_thread_stop(io_thread *self);
void io_thread_free(io_thread *self);

/* Reads the connections on the calling thread until io_thread_stop_reader, or until another
 * consumer gets an event. Returns false, having done nothing, unless `consumer` got the last. */
bool io_thread_read_directly(io_thread *self, uint32_t consumer);

/* Does nothing unless that consumer is reading directly. */
void io_thread_stop_reader(io_thread *self, uint32_t consumer);

static inline void io_thread_note_delivery(io_thread *self, uint32_t consumer) {
    self->last_consumer = consumer;
}

#endif
