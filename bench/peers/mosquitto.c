/* Mosquitto at QoS 0, through libmosquitto. The supplier writes from its own thread, which saves a
 * hand-over for each message. Nagle's algorithm gathers them, unless the case has a rate. */
#include <mosquitto.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/harness/ports.h"
#include "bench/peers/peers.h"

enum { KEEPALIVE_SECONDS = 600, LOOP_MS = 100 };

/* "user root" keeps whichever user started it: a change would cancel its death with the benchmark.
 */
#define CONFIGURATION                                                                              \
    "listener %d 127.0.0.1\n"                                                                      \
    "allow_anonymous true\n"                                                                       \
    "user root\n"                                                                                  \
    "max_queued_messages 0\n"                                                                      \
    "max_queued_bytes 0\n"                                                                         \
    "set_tcp_nodelay %s\n"

static struct mosquitto *connection;
static bool answered, has_thread;

static ncs_status start(bench_run *run) {
    char text[256], path[PATH_MAX], release[32];
    const char *arguments[] = {"mosquitto", "-c", path, NULL};
    supervisor *children = &run->children;
    process *server = NULL;
    int port = 0;
    ncs_status status = ports_find(&port, 1);
    if (status) return status;
    snprintf(run->endpoint, sizeof run->endpoint, "%d", port);
    snprintf(text, sizeof text, CONFIGURATION, port, run->load->rate ? "true" : "false");
    status = supervisor_write_file(children, "mosquitto.conf", text, path);
    if (!status) status = supervisor_exec(children, "mosquitto", arguments, &server);
    if (!status) status = supervisor_await_output(children, server, " running", NULL, 0);
    if (!status)
        status =
            supervisor_await_output(children, server, "mosquitto version", release, sizeof release);
    if (status) return status;
    snprintf(run->version, sizeof run->version, "mosquitto %s, libmosquitto %d.%d.%d", release,
             LIBMOSQUITTO_MAJOR, LIBMOSQUITTO_MINOR, LIBMOSQUITTO_REVISION);
    return NCS_OK;
}

static ncs_status checked(int result) {
    return result ? fail(NCS_SYSTEM, "libmosquitto: %s", mosquitto_strerror(result)) : NCS_OK;
}

static void on_answer(struct mosquitto *from, void *user, int id) {
    (void)from;
    (void)user;
    (void)id;
    answered = true;
}

/* The broker answers in order, so any request with an answer will do. */
static ncs_status flush(void) {
    answered = false;
    int result = mosquitto_unsubscribe(connection, NULL, "none");
    while (!result && !answered) result = mosquitto_loop(connection, LOOP_MS, 1);
    return checked(result);
}

static ncs_status open_connection(const bench_run *run) {
    mosquitto_lib_init();
    connection = mosquitto_new(NULL, true, NULL);
    if (!connection) return fail_memory();
    mosquitto_unsubscribe_callback_set(connection, on_answer);
    int port = (int)strtol(run->endpoint, NULL, 10);
    int result = mosquitto_int_option(connection, MOSQ_OPT_TCP_NODELAY, run->load->rate != 0);
    if (!result) result = mosquitto_connect(connection, "127.0.0.1", port, KEEPALIVE_SECONDS);
    return result ? checked(result) : flush();
}

static ncs_status publish(const void *body, size_t size) {
    int result = mosquitto_publish(connection, NULL, BENCH_CHANNEL, (int)size, body, 0, false);
    while (!result && mosquitto_want_write(connection))
        result = mosquitto_loop(connection, LOOP_MS, 1);
    return checked(result);
}

static void on_message(struct mosquitto *from, void *counter,
                       const struct mosquitto_message *message) {
    (void)from;
    count_body(counter, message->payload, (size_t)message->payloadlen);
}

static ncs_status open_consumer(const bench_run *run, consumer_count *counter) {
    ncs_status status = open_connection(run);
    if (status) return status;
    mosquitto_user_data_set(connection, counter);
    mosquitto_message_callback_set(connection, on_message);
    status = checked(mosquitto_subscribe(connection, NULL, BENCH_CHANNEL, 0));
    if (!status) status = flush();
    if (!status) status = checked(mosquitto_loop_start(connection));
    has_thread = !status;
    return status;
}

static void close_connection(void) {
    mosquitto_disconnect(connection);
    if (has_thread) mosquitto_loop_stop(connection, false);
    mosquitto_destroy(connection);
}

const peer mosquitto_peer = {
    .name = "mosquitto",
    .needs_window = true,
    .start = start,
    .open_supplier = open_connection,
    .publish = publish,
    .flush = flush,
    .open_consumer = open_consumer,
    .close = close_connection,
};
