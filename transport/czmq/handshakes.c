/* The serial numbers of connections, and when each descriptor was last closed. */
#include "transport/czmq/handshakes.h"

#include <stdlib.h>

#include "base/macros.h"

void handshakes_free(handshakes *self) {
    buffer_free(&self->closed);
}

uint64_t handshakes_next(handshakes *self) {
    /* The end of the descriptor's previous connection must count as before this handshake. */
    self->read_monitor(self);
    return ++self->last_serial;
}

/* Where the descriptor's last closing is noted. NULL when out of memory. */
static uint64_t *closing_of(handshakes *self, int fd) {
    const uint64_t never = 0;
    if (self->closed.failed) {
        /* A closing may have been missed, so every connection so far counts as closed. */
        buffer_free(&self->closed);
        self->forgotten = self->last_serial;
    }
    while (!self->closed.failed && self->closed.size <= (size_t)fd * sizeof never)
        buffer_append(&self->closed, &never, sizeof never);
    return self->closed.failed ? NULL : (uint64_t *)(void *)self->closed.data + fd;
}

void handshakes_note_closed(handshakes *self, int fd) {
    uint64_t *closing = self->last_serial && fd >= 0 ? closing_of(self, fd) : NULL;
    if (closing) *closing = self->last_serial;
}

uint64_t handshakes_serial(const zmq_msg_t *part) {
    const char *text = zmq_msg_gets(part, "User-Id");
    return text ? strtoull(text, NULL, 10) : 0;
}

ncs_status handshakes_user(handshakes *self, const zmq_msg_t *part, uid_t *user) {
    int fd = zmq_msg_get(part, ZMQ_SRCFD);
    failure outcome = failure_keep(socket_user(fd, user));
    self->read_monitor(self);
    const uint64_t *closing = fd >= 0 ? closing_of(self, fd) : NULL;
    if (closing && MAX(*closing, self->forgotten) < handshakes_serial(part))
        return outcome.status ? failure_restore(&outcome) : NCS_OK;
    *user = UNKNOWN_USER;
    return fail(NCS_CLOSED, "the connection has closed");
}
