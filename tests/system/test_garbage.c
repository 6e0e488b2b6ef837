/* Garbage on a daemon's socket harms no other client. */
#include "tests/system/harness.h"
#include "tests/system/stream.h"
#include "tests/system/tcp.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <zmq.h>

enum { NOISE_SIZE = 64 * 1024 };

typedef void nuisance_fn(site *s, const char *endpoint);

/* The same bytes in every run. */
static const uint8_t *make_noise(site *s) {
    uint8_t *noise = site_alloc(s, NOISE_SIZE);
    uint32_t state = 1;
    for (size_t i = 0; i < NOISE_SIZE; i++) {
        state = state * 1664525 + 1013904223;
        noise[i] = (uint8_t)(state >> 24);
    }
    return noise;
}

static bool close_connection(void *connection) {
    return close(*(int *)connection) == 0;
}

/* The connection stays open to the end of the test, unless the daemon hangs up. */
static void send_raw(site *s, const char *endpoint, const void *bytes, size_t size) {
    int *connection = site_alloc(s, sizeof *connection);
    *connection = tcp_connect(endpoint);
    require(*connection >= 0);
    site_defer(s, STAGE_CLIENTS, close_connection, connection);
    require(send(*connection, bytes, size, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0);
}

static void send_raw_bytes(site *s, const char *endpoint) {
    static const char browser[] = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n";
    static const char half_a_greeting[] = "\xff\0\0\0\0\0\0\0\1\x7f\3";
    const uint8_t *noise = make_noise(s);
    send_raw(s, endpoint, "", 0);
    send_raw(s, endpoint, browser, sizeof browser - 1);
    send_raw(s, endpoint, half_a_greeting, sizeof half_a_greeting - 1);
    send_raw(s, endpoint, site_alloc(s, NOISE_SIZE), NOISE_SIZE);
    for (size_t start = 0; start < 20; start++) send_raw(s, endpoint, noise + start, 4096);
}

static void *connect_dealer(void *context, const char *endpoint) {
    void *socket = zmq_socket(context, ZMQ_DEALER);
    require(socket);
    require(zmq_setsockopt(socket, ZMQ_LINGER, &(int){2000}, sizeof(int)) == 0);
    require(zmq_setsockopt(socket, ZMQ_RCVTIMEO, &(int){PATIENCE_MS}, sizeof(int)) == 0);
    require(zmq_setsockopt(socket, ZMQ_RECONNECT_IVL, &(int){-1}, sizeof(int)) == 0);
    require(zmq_connect(socket, endpoint) == 0);
    return socket;
}

/* Each message has its own connection, so that a daemon that ignores a peer after its first
 * offence still reads them all. */
static void send_message(void *context, const char *endpoint, const void *frame, size_t size,
                         int frames) {
    void *socket = connect_dealer(context, endpoint);
    for (int i = 1; i <= frames; i++) {
        require(zmq_send(socket, frame, size, i < frames ? ZMQ_SNDMORE : 0) >= 0);
    }
    zmq_close(socket);
}

static void send_frames(site *s, const char *endpoint) {
    const size_t oversize = (size_t)24 * 1024 * 1024;
    const uint8_t *noise = make_noise(s);
    void *context = zmq_ctx_new();
    send_message(context, endpoint, "", 0, 1);
    send_message(context, endpoint, noise, NOISE_SIZE, 1);
    send_message(context, endpoint, noise, 16, 100);
    send_message(context, endpoint, site_alloc(s, oversize), oversize, 1);
    for (size_t first = 0; first < 32; first++) {
        uint8_t frame[200] = {(uint8_t)first};
        send_message(context, endpoint, frame, 1, 1);
        send_message(context, endpoint, frame, sizeof frame, 1);
        memcpy(frame + 1, noise + first * sizeof frame, sizeof frame - 1);
        send_message(context, endpoint, frame, sizeof frame, 1);
        memset(frame + 1, 0xff, sizeof frame - 1);
        send_message(context, endpoint, frame, sizeof frame, 1);
    }
    assert_int_equal(zmq_ctx_term(context), 0); /* waits until the frames have left */
}

/* Sends an encoded ncs.Request, and checks that the response has no status. */
static void ask(void *socket, const void *request, size_t size) {
    enum { RESPONSE = 2, HANDLE_TAG = 0x10, STATUS_TAG = 0x18 };
    uint8_t frame[8] = {0};
    require(zmq_send(socket, request, size, 0) >= 0);
    while (frame[0] != RESPONSE) require(zmq_recv(socket, frame, sizeof frame, 0) >= 0);
    assert_int_not_equal(frame[frame[3] == HANDLE_TAG ? 5 : 3], STATUS_TAG);
}

/* Says hello, attaches to a service as supplier 1 of "fridge", and only then sends the frame. */
static void send_after_greeting(site *s, void *context, const char *endpoint, const void *frame,
                                size_t size) {
    static const char hello_to_naming[] = "\1\x08\1\x1a\2\x08\1";
    static const char hello_to_service[] = "\1\x08\1\x1a\x0b\x08\1\x12\7default";
    static int attachments;
    void *socket = connect_dealer(context, endpoint);
    if (endpoint == s->naming_endpoint) {
        ask(socket, hello_to_naming, sizeof hello_to_naming - 1);
    } else {
        const char *attach = site_format(
            s, "\1\x08\2\x10\1\xa2\1\x1f\x0a\6fridge\x12\x10%016d\x1a\1x\x2a", ++attachments);
        ask(socket, hello_to_service, sizeof hello_to_service - 1);
        ask(socket, attach, strlen(attach) + 1); /* the NUL is the last field's length */
    }
    require(zmq_send(socket, frame, size, 0) >= 0);
    zmq_close(socket);
}

static void send_nonsense_after_greeting(site *s, const char *endpoint) {
    enum { REQUEST = 1, BATCH = 3, LAST_FIELD = 40, LENGTH_DELIMITED = 2 };
    const uint8_t *noise = make_noise(s);
    void *context = zmq_ctx_new();
    for (unsigned field = 3; field <= LAST_FIELD; field++) {
        unsigned tag = field << 3 | LENGTH_DELIMITED;
        const uint8_t empty_request[] = {
            REQUEST, 0x08, 3, 0x10, 1, (uint8_t)(tag | 0x80), (uint8_t)(tag >> 7), 0};
        send_after_greeting(s, context, endpoint, empty_request, sizeof empty_request);
    }
    for (size_t size = 0; size <= 100; size += 4) {
        uint8_t batch[100] = {BATCH, 0, 1, 0, 1}; /* one event from supplier 1 */
        send_after_greeting(s, context, endpoint, batch, size);
        memcpy(batch + 8, noise + size * sizeof batch, sizeof batch - 8);
        send_after_greeting(s, context, endpoint, batch, size);
    }
    assert_int_equal(zmq_ctx_term(context), 0);
}

static void assert_harmless(site *s, nuisance_fn *nuisance) {
    site_start(s);
    recorder *seen = recorder_new(s);
    ncs_consumer *consumer = open_listener(site_client(s, NULL), "fridge", NULL, seen);
    stream *flow = stream_start(s, open_supplier(site_client(s, NULL), "fridge", NULL, seen));
    json_t *names = site_names(s);

    nuisance(s, s->naming_endpoint);
    nuisance(s, s->service_endpoint);
    stream_advance(flow, 1000);
    int64_t last = stream_finish(flow);
    drain_consumer(consumer);
    assert_samples(seen, 1, last);
    assert_int_equal(recorder_lines(seen, ""), 0);
    assert_true(json_equal(site_names(s), names));

    send_samples(open_supplier(site_client(s, NULL), "fridge", NULL, NULL), last + 1, last + 1);
    drain_consumer(consumer);
    assert_samples(seen, 1, last + 1);
}

static void bytes_that_are_not_zeromq_harm_nobody(site *s) {
    assert_harmless(s, send_raw_bytes);
}

static void frames_that_are_not_the_protocol_harm_nobody(site *s) {
    assert_harmless(s, send_frames);
}

static void nonsense_after_a_proper_greeting_harms_nobody(site *s) {
    assert_harmless(s, send_nonsense_after_greeting);
}

static void a_client_that_mistakes_the_service_for_naming_is_refused(site *s) {
    site_start(s);
    ncs_client_options options = {.size = sizeof options, .timeout_ms = 1000};
    assert_int_not_equal(ncs_client_open(s->service_endpoint, &options, site_client_slot(s)),
                         NCS_OK);
    assert_contains(ncs_last_error(), s->service_endpoint);
    send_samples(open_supplier(site_client(s, NULL), "fridge", NULL, NULL), 1, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(bytes_that_are_not_zeromq_harm_nobody),
        SITE_TEST(frames_that_are_not_the_protocol_harm_nobody),
        SITE_TEST(nonsense_after_a_proper_greeting_harms_nobody),
        SITE_TEST(a_client_that_mistakes_the_service_for_naming_is_refused),
    };
    return RUN_TESTS(tests);
}
