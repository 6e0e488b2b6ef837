/* Asking a daemon whether it uses keys. */
#include "transport/zmq/key_probe.h"

#include <string.h>

#include "base/macros.h"

enum { MECHANISM_OFFSET = 12 };

/* The signature and the major version. */
static const uint8_t opening[] = {0xff, 0, 0, 0, 0, 0, 0, 0, 1, 0x7f, 3};

ncs_status key_probe_open(key_probe *self, void *context, const char *endpoint) {
    *self = (key_probe){0};
    ncs_status status = socket_open(context, ZMQ_STREAM, ZMQ_EVENT_CONNECT_RETRIED, &self->stream);
    return status ? status : socket_connect_once(&self->stream, endpoint);
}

static key_probe_result read_greeting(const key_probe *self) {
    const char *mechanism = self->greeting + MECHANISM_OFFSET;
    if (memcmp(mechanism, "NULL", sizeof "NULL") == 0) return PROBE_NO_KEYS;
    return memcmp(mechanism, "CURVE", sizeof "CURVE") == 0 ? PROBE_KEYS : PROBE_NO_DAEMON;
}

key_probe_result key_probe_run(key_probe *self) {
    void *socket = self->stream.socket;
    /* First, so that all that came before the end is read below. */
    bool ended = socket_next_event(&self->stream, NULL) != 0;
    uint8_t id[256];
    for (int id_size; (id_size = zmq_recv(socket, id, sizeof id, ZMQ_DONTWAIT)) >= 0;) {
        size_t room = sizeof self->greeting - self->received;
        int size = zmq_recv(socket, self->greeting + self->received, room, ZMQ_DONTWAIT);
        self->received += MIN(room, (size_t)MAX(size, 0));
        if (self->received == sizeof self->greeting) return read_greeting(self);
        if (self->asked) continue;
        /* The first message is empty, and tells of the connection. */
        self->asked = true;
        if (zmq_send(socket, id, (size_t)id_size, ZMQ_DONTWAIT | ZMQ_SNDMORE) >= 0)
            zmq_send(socket, opening, sizeof opening, ZMQ_DONTWAIT);
    }
    return ended ? PROBE_NO_DAEMON : PROBE_PENDING;
}
