/* ZeroMQ sockets that carry blobs, and the monitors that report on their connections. */
#ifndef TRANSPORT_ZMQ_SOCKET_H
#define TRANSPORT_ZMQ_SOCKET_H

#include <ncs/status.h>
#include <zmq.h>

#include "base/blob.h"
#include "base/key.h"

/* A socket with the monitor that tells of its connections. Each descriptor becomes readable when
 * its socket's state may have changed, but any call on the socket can swallow that edge: after one,
 * ask socket_has_input before sleeping. */
typedef struct watched_socket {
    void *socket, *monitor;
    int fd, monitor_fd;
} watched_socket;

#define SOCKET_CLOSED ((watched_socket){.fd = -1, .monitor_fd = -1})

enum { MAX_SPARE_DESCRIPTORS = 16 };

/* Whether the process can open that many more, up to MAX_SPARE_DESCRIPTORS. If not, errno is set.
 */
bool socket_has_spare_descriptors(int needed);

/* `events` are those that the monitor reports. */
ncs_status socket_open(void *context, int type, int events, watched_socket *opened);
void socket_close(watched_socket *closing);
void socket_set(const watched_socket *target, int option, int value);
bool socket_set_key(const watched_socket *target, int option, const key_text *key);

/* Starts one attempt to connect. ZMQ_EVENT_CONNECT_RETRIED tells that it failed or has ended. */
ncs_status socket_connect_once(const watched_socket *target, const char *endpoint);

bool socket_has_input(const watched_socket *target);

/* The monitor's next event with its value, or 0 if there is none. */
int socket_next_event(const watched_socket *target, int *value);

/* Sends without waiting and without copying a large frame. Returns 0 or an errno. */
int socket_send(const watched_socket *target, blob *frame, bool more);

/* Takes a received part's bytes, leaving it to be closed. NULL when out of memory. */
blob *socket_adopt(zmq_msg_t *part);

#endif
