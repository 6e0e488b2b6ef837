/* A bare libzmq relay over TCP, from a DEALER through a ROUTER to one other DEALER. No broker that
 * is built on ZeroMQ can have less delay. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <zmq.h>

#include "base/thread.h"
#include "bench/peers/peers.h"

#define CONSUMER_ID "consumer"

static void *connection;

static ncs_status checked(int result, const char *action) {
    return result >= 0 ? NCS_OK : fail(NCS_SYSTEM, "cannot %s: %s", action, zmq_strerror(errno));
}

/* Its queue has no limit, as a ROUTER drops what does not fit. */
static ncs_status open_socket(int kind) {
    int unlimited = 0;
    connection = zmq_socket(zmq_ctx_new(), kind);
    return checked(connection ? zmq_setsockopt(connection, ZMQ_SNDHWM, &unlimited, sizeof unlimited)
                              : -1,
                   "open a socket");
}

/* Every message goes to the consumer, whoever sent it. */
static ncs_status forward(zmq_msg_t *part) {
    int result = zmq_msg_recv(part, connection, 0); /* the sender's routing id */
    if (result >= 0) result = zmq_msg_recv(part, connection, 0);
    if (result >= 0) result = zmq_send(connection, CONSUMER_ID, strlen(CONSUMER_ID), ZMQ_SNDMORE);
    if (result >= 0) result = zmq_msg_send(part, connection, 0);
    return checked(result, "forward");
}

static ncs_status serve(void *argument) {
    bench_run *run = argument;
    size_t size = sizeof run->endpoint;
    ncs_status status = open_socket(ZMQ_ROUTER);
    if (!status) status = checked(zmq_bind(connection, "tcp://127.0.0.1:*"), "listen");
    if (!status)
        status = checked(zmq_getsockopt(connection, ZMQ_LAST_ENDPOINT, run->endpoint, &size),
                         "find the port");
    if (status) return status;
    fprintf(stderr, "listening on %s\n", run->endpoint);
    zmq_msg_t part;
    zmq_msg_init(&part);
    while (!status) status = forward(&part);
    return status;
}

static ncs_status start(bench_run *run) {
    int major = 0, minor = 0, patch = 0;
    zmq_version(&major, &minor, &patch);
    snprintf(run->version, sizeof run->version, "libzmq %d.%d.%d", major, minor, patch);
    supervisor *children = &run->children;
    ncs_status status = supervisor_fork(children, "zeromq", ROLE_SERVER, serve, run);
    if (status) return status;
    return supervisor_await_output(children, &children->members[children->count - 1],
                                   "listening on ", run->endpoint, sizeof run->endpoint);
}

static ncs_status open_dealer(const bench_run *run, const char *id) {
    ncs_status status = open_socket(ZMQ_DEALER);
    if (!status)
        status = checked(zmq_setsockopt(connection, ZMQ_ROUTING_ID, id, strlen(id)), "set an id");
    return status ? status : checked(zmq_connect(connection, run->endpoint), "connect");
}

static ncs_status open_supplier(const bench_run *run) {
    return open_dealer(run, "supplier");
}

static ncs_status publish(const void *body, size_t size) {
    return checked(zmq_send(connection, body, size, 0), "send");
}

static void *read_messages(void *user) {
    consumer_count *counter = user;
    zmq_msg_t body;
    zmq_msg_init(&body);
    while (!checked(zmq_msg_recv(&body, connection, 0), "receive"))
        count_body(counter, zmq_msg_data(&body), zmq_msg_size(&body));
    shared_fail(counter->shared, "%s", ncs_last_error());
    return NULL;
}

/* An empty message that comes back shows that the relay knows the consumer. */
static ncs_status open_consumer(const bench_run *run, consumer_count *counter) {
    ncs_status status = open_dealer(run, CONSUMER_ID);
    if (!status) status = publish("", 0);
    if (!status) status = checked(zmq_recv(connection, NULL, 0, 0), "receive");
    pthread_t reader;
    return status ? status : thread_start(&reader, read_messages, counter);
}

const peer zeromq_peer = {
    .name = "zeromq",
    .start = start,
    .open_supplier = open_supplier,
    .publish = publish,
    .open_consumer = open_consumer,
};
