/* ZeroMQ sockets that carry blobs, and their monitors.
 *
 * ZMQ_HEARTBEAT_* is never set: with a full receive queue it aborts the process or drops a healthy
 * slow reader. The protocol has its own pings. */
#include "transport/zmq/socket.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/status.h"

/* libzmq receives smaller frames into one shared buffer of this size, which any of them pins. */
enum { SHARED_BUFFER_SIZE = 8192 };

/* Below this, a copy costs less than the allocation that tracks a borrowed frame. */
enum { WORTH_BORROWING = 512 };

/* Reconnection is put off rather than switched off, as the retry event is what tells that an
 * attempt has failed. */
enum { RETRY_MUCH_LATER_MS = 24 * 3600 * 1000 };

/* Four for a context's threads, three for a watched socket, and two for its connection. */
enum { DESCRIPTORS_NEEDED = 9 };

static int descriptor_of(void *socket) {
    int fd = -1;
    size_t size = sizeof fd;
    zmq_getsockopt(socket, ZMQ_FD, &fd, &size);
    return fd;
}

static void *new_socket(void *context, int type) {
    void *socket = zmq_socket(context, type);
    /* The default linger would hang zmq_ctx_term. Flushing goes by acknowledgement instead. */
    int zero = 0;
    if (socket) zmq_setsockopt(socket, ZMQ_LINGER, &zero, sizeof zero);
    return socket;
}

/* With too few descriptors, libzmq aborts as a context's first socket starts its threads, and takes
 * a connection that it cannot make for one that nobody answers. */
bool socket_has_spare_descriptors(int needed) {
    int spare[MAX_SPARE_DESCRIPTORS], count = 0;
    while (count < needed && (spare[count] = eventfd(0, EFD_CLOEXEC)) >= 0) count++;
    int cause = errno;
    for (int i = 0; i < count; i++) close(spare[i]);
    errno = cause;
    return count == needed;
}

ncs_status socket_open(void *context, int type, int events, watched_socket *opened) {
    *opened = (watched_socket){.socket = socket_has_spare_descriptors(DESCRIPTORS_NEEDED)
                                             ? new_socket(context, type)
                                             : NULL};
    if (opened->socket) opened->monitor = new_socket(context, ZMQ_PAIR);
    /* A closed socket gives its address up some time later, so the pointer alone is not unique. */
    char address[64];
    snprintf(address, sizeof address, "inproc://%p-%lld", opened->socket,
             (long long)clock_steady());
    /* A full monitor would block libzmq's I/O thread. */
    int unlimited = 0;
    if (!opened->monitor ||
        zmq_setsockopt(opened->monitor, ZMQ_RCVHWM, &unlimited, sizeof unlimited) != 0 ||
        zmq_socket_monitor(opened->socket, address, events) != 0 ||
        zmq_connect(opened->monitor, address) != 0) {
        error_set("cannot open a socket: %s", zmq_strerror(errno));
        socket_close(opened);
        return NCS_SYSTEM;
    }
    opened->fd = descriptor_of(opened->socket);
    opened->monitor_fd = descriptor_of(opened->monitor);
    /* A descriptor signals only once its socket has been found empty. */
    socket_next_event(opened, NULL);
    socket_set(opened, ZMQ_TCP_KEEPALIVE, 1);
    return NCS_OK;
}

void socket_close(watched_socket *closing) {
    if (closing->socket) {
        zmq_socket_monitor(closing->socket, NULL, 0);
        zmq_close(closing->socket);
    }
    if (closing->monitor) zmq_close(closing->monitor);
    *closing = SOCKET_CLOSED;
}

void socket_set(const watched_socket *target, int option, int value) {
    zmq_setsockopt(target->socket, option, &value, sizeof value);
}

bool socket_set_key(const watched_socket *target, int option, const key_text *key) {
    return zmq_setsockopt(target->socket, option, key->text, sizeof key->text) == 0;
}

ncs_status socket_connect_once(const watched_socket *target, const char *endpoint) {
    socket_set(target, ZMQ_RECONNECT_IVL, RETRY_MUCH_LATER_MS);
    socket_set(target, ZMQ_IPV6, strchr(endpoint, '[') != NULL);
    if (zmq_connect(target->socket, endpoint) == 0) return NCS_OK;
    return fail(NCS_INVALID, "bad endpoint \"%s\": %s", endpoint, zmq_strerror(errno));
}

bool socket_has_input(const watched_socket *target) {
    int events = 0;
    size_t size = sizeof events;
    /* It fails only when a signal interrupts it, and then there may be input. */
    return zmq_getsockopt(target->socket, ZMQ_EVENTS, &events, &size) != 0 || (events & ZMQ_POLLIN);
}

int socket_next_event(const watched_socket *target, int *value) {
    uint8_t bytes[6];
    if (zmq_recv(target->monitor, bytes, sizeof bytes, ZMQ_DONTWAIT) < 0) return 0;
    uint16_t event = 0;
    memcpy(&event, bytes, sizeof event);
    if (value) memcpy(value, bytes + sizeof event, sizeof *value);
    zmq_recv(target->monitor, bytes, 0, ZMQ_DONTWAIT); /* the part that names the endpoint */
    return event;
}

static void give_back(void *data, void *frame) {
    (void)data;
    /* With blob_retain, this shows ThreadSanitizer the hand-over from the sending thread. */
    (void)atomic_load_explicit(&((blob *)frame)->references, memory_order_acquire);
    blob_release(frame);
}

int socket_send(const watched_socket *target, blob *frame, bool more) {
    zmq_msg_t part;
    if (frame->size < WORTH_BORROWING) {
        if (zmq_msg_init_size(&part, frame->size) != 0) return ENOMEM;
        memcpy(zmq_msg_data(&part), frame->data, frame->size);
    } else {
        if (zmq_msg_init_data(&part, frame->data, frame->size, give_back, frame) != 0)
            return ENOMEM;
        blob_retain(frame);
    }
    int error = 0;
    do {
        int flags = ZMQ_DONTWAIT | (more ? ZMQ_SNDMORE : 0);
        error = zmq_msg_send(&part, target->socket, flags) < 0 ? errno : 0;
    } while (error == EINTR);
    if (error) zmq_msg_close(&part);
    return error;
}

typedef struct adopted {
    blob bytes;
    zmq_msg_t part;
} adopted;

static void free_adopted(blob *dead) {
    zmq_msg_close(&((adopted *)dead)->part);
    free(dead);
}

blob *socket_adopt(zmq_msg_t *part) {
    size_t size = zmq_msg_size(part);
    if (size <= SHARED_BUFFER_SIZE) return blob_copy(zmq_msg_data(part), size);
    adopted *frame = malloc(sizeof *frame);
    if (!frame) return NULL;
    zmq_msg_init(&frame->part);
    zmq_msg_move(&frame->part, part);
    frame->bytes = (blob){1, size, zmq_msg_data(&frame->part), free_adopted, NULL};
    return &frame->bytes;
}
