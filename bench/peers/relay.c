/* A plain process that copies frames from one Unix stream socket to others. All frames have one
 * size, so the stream needs no headers. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/thread.h"
#include "bench/peers/peers.h"

/* The relay passes a frame on in pieces that stay in the processor's cache, without waiting for the
 * rest. The kernel caps the socket buffer at net.core.wmem_max. */
enum { PIECE_SIZE = 256 * KIB, SOCKET_BUFFER_SIZE = 4 * MIB, MOST_CONSUMERS = 64 };

static int listener, connection;
static uint8_t *frame;

static ncs_status checked(ssize_t result, const char *action) {
    return result >= 0 ? NCS_OK : fail(NCS_SYSTEM, "cannot %s: %s", action, strerror(errno));
}

static ncs_status enlarge_buffer(int end) {
    int size = SOCKET_BUFFER_SIZE;
    return checked(setsockopt(end, SOL_SOCKET, SO_SNDBUF, &size, sizeof size), "set a buffer");
}

static ncs_status open_socket(const bench_run *run, int *opened, struct sockaddr_un *address) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t room = sizeof address->sun_path;
    if ((size_t)snprintf(address->sun_path, room, "%s/relay.sock", run->children.folder) >= room)
        return fail(NCS_LIMIT, "$TMPDIR is too long for the path of a Unix socket");
    *opened = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return checked(*opened, "open a socket");
}

static ncs_status send_all(int end, const uint8_t *bytes, size_t size) {
    while (size) {
        ssize_t sent = send(end, bytes, size, MSG_NOSIGNAL);
        if (sent < 0) return checked(sent, "send");
        bytes += sent;
        size -= (size_t)sent;
    }
    return NCS_OK;
}

/* The consumers connect first, and the supplier last. */
static ncs_status serve(void *argument) {
    static uint8_t piece[PIECE_SIZE];
    size_t consumers = ((const bench_run *)argument)->load->consumers;
    if (consumers > MOST_CONSUMERS) return fail(NCS_LIMIT, "too many consumers for the relay");
    int ends[MOST_CONSUMERS + 1];
    ncs_status status = NCS_OK;
    for (size_t i = 0; !status && i <= consumers; i++) {
        ends[i] = accept(listener, NULL, NULL);
        status = ends[i] < 0 ? checked(ends[i], "accept") : enlarge_buffer(ends[i]);
    }
    while (!status) {
        ssize_t size = recv(ends[consumers], piece, sizeof piece, 0);
        if (size == 0) pause(); /* until it is stopped, as a server that ends fails the run */
        status = checked(size, "receive");
        for (size_t i = 0; !status && i < consumers; i++)
            status = send_all(ends[i], piece, (size_t)size);
    }
    return status;
}

static ncs_status start(bench_run *run) {
    snprintf(run->version, sizeof run->version, "a relay over Unix sockets");
    struct sockaddr_un address;
    ncs_status status = open_socket(run, &listener, &address);
    if (status) return status;
    status = checked(bind(listener, (struct sockaddr *)&address, sizeof address), "bind");
    if (!status) status = checked(listen(listener, SOMAXCONN), "listen");
    if (!status) status = supervisor_fork(&run->children, "relay", ROLE_SERVER, serve, run);
    close(listener);
    return status;
}

static ncs_status open_connection(const bench_run *run) {
    struct sockaddr_un address;
    ncs_status status = open_socket(run, &connection, &address);
    if (!status) status = enlarge_buffer(connection);
    if (status) return status;
    return checked(connect(connection, (struct sockaddr *)&address, sizeof address), "connect");
}

static ncs_status publish(const void *body, size_t size) {
    return send_all(connection, body, size);
}

static void *read_frames(void *user) {
    consumer_count *counter = user;
    ssize_t size = 0;
    while ((size = recv(connection, frame, counter->shared->body_size, MSG_WAITALL)) > 0)
        count_body(counter, frame, (size_t)size);
    if (checked(size, "receive")) shared_fail(counter->shared, "%s", ncs_last_error());
    return NULL;
}

static ncs_status open_consumer(const bench_run *run, consumer_count *counter) {
    frame = malloc(run->load->body_size);
    ncs_status status = frame ? open_connection(run) : fail_memory();
    pthread_t reader;
    return status ? status : thread_start(&reader, read_frames, counter);
}

const peer relay_peer = {
    .name = "relay",
    .start = start,
    .open_supplier = open_connection,
    .publish = publish,
    .open_consumer = open_consumer,
};
