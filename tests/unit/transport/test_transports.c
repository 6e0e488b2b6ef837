/* What transport.h promises, checked against every transport in the table at the end. One thread
 * plays both the client and the daemon. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

#include "base/clock.h"
#include "base/identity.h"
#include "base/macros.h"
#include "base/name.h"
#include "schemas/frame.h"
#include "tests/unit/unit.h"
#include "transport/czmq/server.h"
#include "transport/inproc/inproc.h"
#include "transport/network.h"
#include "transport/same_host/address.h"
#include "transport/same_host/client.h"
#include "transport/same_host/server.h"

#define SERVICE "probe"
#define TIME_LIMIT (20 * SECOND)

enum { MAX_PEERS = 4, MANY = 20000, LARGE = 1024 * 1024 };

typedef struct transport_case {
    const char *name;
    ncs_status (*open)(transport **opened);
    const char *endpoint; /* to listen on */
    bool uses_keys;
    bool same_host; /* only that listener stays open */
    bool has_poser; /* it holds the instance's name, and hangs up on each client */
} transport_case;

/* What the daemon has seen of one peer. Each frame begins with its number. */
typedef struct seen_peer {
    peer *peer;
    size_t frames, gone;
    blob *last;
    bool disordered;
} seen_peer;

typedef struct fixture {
    const transport_case *tested;
    transport *transport;
    listener *listener;
    listen_options options;
    endpoint_list wanted;
    char endpoint[256];
    identity instance;
    int poser;
    key_pair daemon_key, client_key;
    admission admission;
    bool admits;
    seen_peer peers[MAX_PEERS];
    size_t peer_count;
    transport_pipe *pipes[MAX_PEERS];
    size_t pipe_count;
} fixture;

/* Frames */

/* Its first byte is no kind that a transport may know. */
static blob *numbered(size_t number, size_t size) {
    blob *frame = blob_new(1 + sizeof number + size);
    assert_non_null(frame);
    for (size_t i = 0; i < frame->size; i++) frame->data[i] = (uint8_t)(100 + i % 101);
    memcpy(frame->data + 1, &number, sizeof number);
    return frame;
}

static size_t number_of(const blob *frame) {
    size_t number = 0;
    memcpy(&number, frame->data + 1, sizeof number);
    return number;
}

static void assert_frame(const blob *frame, size_t number, size_t size) {
    blob *expected = numbered(number, size);
    assert_non_null(frame);
    assert_int_equal(frame->size, expected->size);
    assert_memory_equal(frame->data, expected->data, expected->size);
    blob_release(expected);
}

/* The daemon */

static void on_frame(void *user, peer *from, blob *frame) {
    fixture *self = user;
    if (!from->owner) {
        assert_true(self->peer_count < MAX_PEERS);
        from->owner = &self->peers[self->peer_count++];
    }
    seen_peer *seen = from->owner;
    seen->peer = from;
    seen->disordered |= number_of(frame) != seen->frames++;
    blob_release(seen->last);
    seen->last = blob_retain(frame);
}

static void on_gone(void *user, void *owner) {
    (void)user;
    ((seen_peer *)owner)->gone++;
}

static bool admits(admission *base, const credentials *client) {
    const fixture *self = OWNER_OF(base, fixture, admission);
    return self->admits && strcmp(client->key, self->client_key.public.text) == 0;
}

static void refused(admission *base, const char *cause) {
    (void)base, (void)cause;
}

/* Sleeps as a daemon's loop would, and also on `pipe` unless that is NULL. Returns what poll found
 * for the pipe's loss. So a transport that fails to signal makes the test fail. */
static bool take_turn(fixture *self, const transport_pipe *pipe, int64_t deadline) {
    struct pollfd fds[3 + LISTENER_FD_COUNT] = {{pipe ? pipe->input_fd : -1, POLLIN, 0},
                                                {pipe ? pipe->loss_fd : -1, POLLIN, 0},
                                                {self->poser, POLLIN, 0}};
    int64_t due = deadline;
    if (self->listener) {
        listener_descriptors(self->listener, fds + 3);
        due = MIN(due, listener_deadline(self->listener, clock_steady()));
    }
    poll(fds, self->listener ? COUNT_OF(fds) : 3, clock_poll_timeout(due, clock_steady()));
    if (clock_steady() >= deadline) fail_msg("nothing happened in time");
    if (self->listener) listener_run(self->listener, fds + 3, clock_steady());
    if (fds[2].revents) close(accept(self->poser, NULL, NULL));
    return fds[1].revents;
}

#define SERVE_UNTIL(self, condition)                                                               \
    for (int64_t deadline = clock_steady() + TIME_LIMIT; !(condition);)                            \
    take_turn(self, NULL, deadline)

static void answer(const seen_peer *to, size_t number, blob *tail) {
    blob *head = numbered(number, 0);
    peer_send(to->peer, head, tail);
    blob_release(head);
}

/* The client */

static transport_pipe *connect_pipe(fixture *self) {
    destination daemon = {.endpoint = self->endpoint,
                          .service = SERVICE,
                          .server_key = self->daemon_key.public.text,
                          .own = &self->client_key,
                          .instance = {sizeof self->instance, self->instance.bytes}};
    transport_pipe **added = &self->pipes[self->pipe_count++];
    assert_int_equal(transport_connect(self->transport, &daemon, added), NCS_OK);
    return *added;
}

static void send_numbered(transport_pipe *pipe, size_t number, size_t size) {
    blob *frame = numbered(number, size);
    assert_int_equal(pipe_send(pipe, frame), NCS_OK);
    blob_release(frame);
}

/* Until the daemon has that many frames of that peer. It sends nothing meanwhile. */
static void await_frames(fixture *self, transport_pipe *pipe, size_t index, size_t count) {
    for (int64_t deadline = clock_steady() + TIME_LIMIT; self->peers[index].frames < count;) {
        take_turn(self, pipe, deadline);
        blob *head = NULL, *tail = NULL;
        assert_int_equal(pipe_receive(pipe, &head, &tail), NCS_OK);
        assert_true(!head || frame_is(head, FRAME_PROBE));
        blob_release(head);
    }
}

/* Connects, and waits until the daemon has seen the new peer, whose frame 0 it has then had. */
static transport_pipe *connect_peer(fixture *self) {
    size_t before = self->peer_count;
    transport_pipe *pipe = connect_pipe(self);
    send_numbered(pipe, 0, 0);
    await_frames(self, pipe, before, 1);
    return pipe;
}

/* Waits for the next message other than a probe, or fails with why the connection ended. */
static ncs_status receive(fixture *self, transport_pipe *pipe, blob **head, blob **tail) {
    int64_t deadline = clock_steady() + TIME_LIMIT;
    for (bool may_be_lost = false;;) {
        *head = *tail = NULL;
        ncs_status status = pipe_receive(pipe, head, tail);
        if (!status && !*head && may_be_lost) status = pipe_check_loss(pipe);
        if (status || (*head && !frame_is(*head, FRAME_PROBE))) return status;
        if (*head)
            blob_release(*head);
        else
            may_be_lost = take_turn(self, pipe, deadline);
    }
}

static void expect_answer(fixture *self, transport_pipe *pipe, size_t number) {
    blob *head = NULL, *tail = NULL;
    assert_int_equal(receive(self, pipe, &head, &tail), NCS_OK);
    assert_frame(head, number, 0);
    assert_null(tail);
    blob_release(head);
}

/* Why the connection ended, whether the transport says that itself or passes on a dismissal. */
static ncs_status await_end(fixture *self, transport_pipe *pipe) {
    blob *head = NULL, *tail = NULL;
    ncs_status status = receive(self, pipe, &head, &tail);
    if (status) return status;
    Ncs__Response *notice = frame_to_response(head);
    assert_non_null(notice);
    status = response_status(notice);
    ncs__response__free_unpacked(notice, NULL);
    blob_release(head);
    return status;
}

/* The tests */

static void a_clients_frames_arrive_whole_and_in_order(void **state) {
    fixture *self = *state;
    transport_pipe *pipe = connect_pipe(self);
    for (size_t i = 0; i < MANY; i++) send_numbered(pipe, i, i % 1000);
    await_frames(self, pipe, 0, MANY);
    assert_int_equal(self->peer_count, 1);
    assert_false(self->peers[0].disordered);
    assert_frame(self->peers[0].last, MANY - 1, (MANY - 1) % 1000);
}

static void the_largest_frame_arrives(void **state) {
    fixture *self = *state;
    size_t size = FRAME_MAX_SIZE - 1 - sizeof(size_t);
    transport_pipe *pipe = connect_pipe(self);
    send_numbered(pipe, 0, size);
    await_frames(self, pipe, 0, 1);
    assert_frame(self->peers[0].last, 0, size);
}

static void a_client_that_reads_late_misses_no_message(void **state) {
    fixture *self = *state;
    transport_pipe *pipe = connect_peer(self);
    for (size_t i = 0; i < MANY; i++) answer(&self->peers[0], i, NULL);
    for (size_t i = 0; i < MANY; i++) expect_answer(self, pipe, i);
}

static void each_peer_gets_its_own_head_and_a_shared_tail(void **state) {
    fixture *self = *state;
    connect_peer(self);
    connect_peer(self);
    blob *shared = numbered(7, LARGE);
    for (size_t i = 0; i < 2; i++) answer(&self->peers[i], i, shared);
    blob_release(shared);
    for (size_t i = 0; i < 2; i++) {
        blob *head = NULL, *tail = NULL;
        assert_int_equal(receive(self, self->pipes[i], &head, &tail), NCS_OK);
        assert_frame(head, i, 0);
        assert_frame(tail, 7, LARGE);
        blob_release(head);
        blob_release(tail);
    }
}

static void the_daemon_knows_who_the_peer_is(void **state) {
    fixture *self = *state;
    connect_peer(self);
    const peer *client = self->peers[0].peer;
    assert_ptr_equal(peer_user(client), self);
    if (self->tested->uses_keys)
        assert_string_equal(client->key, self->client_key.public.text);
    else
        assert_null(client->key);
}

static void a_key_that_is_not_admitted_is_denied(void **state) {
    fixture *self = *state;
    if (!self->tested->uses_keys) return;
    self->admits = false;
    transport_pipe *pipe = connect_pipe(self);
    send_numbered(pipe, 0, 0);
    assert_int_equal(await_end(self, pipe), NCS_DENIED);
    assert_false(pipe->wrong_server_key);
    assert_int_equal(self->peer_count, 0);
}

static void the_daemon_learns_once_that_a_peer_is_gone(void **state) {
    fixture *self = *state;
    connect_peer(self);
    transport_pipe *staying = connect_peer(self);
    pipe_close(&self->pipes[0]);
    SERVE_UNTIL(self, self->peers[0].gone);
    send_numbered(staying, 1, 0);
    SERVE_UNTIL(self, self->peers[1].frames == 2);
    assert_int_equal(self->peers[0].gone, 1);
    assert_int_equal(self->peers[1].gone, 0);
}

static void a_client_learns_that_the_daemon_is_gone(void **state) {
    fixture *self = *state;
    transport_pipe *pipe = connect_peer(self);
    listener_close(&self->listener);
    assert_int_equal(await_end(self, pipe), NCS_UNREACHABLE);
    send_numbered(pipe, 1, 0);
    assert_int_equal(self->peers[0].frames, 1);
    assert_int_equal(self->peers[0].gone, 0);
}

static void a_client_learns_that_no_daemon_is_there(void **state) {
    fixture *self = *state;
    listener_close(&self->listener);
    assert_int_equal(await_end(self, connect_pipe(self)), NCS_UNREACHABLE);
}

static void a_dismissed_peer_is_told_why_and_then_ignored(void **state) {
    fixture *self = *state;
    transport_pipe *pipe = connect_peer(self);
    error_set("that is enough");
    peer_dismiss(self->peers[0].peer, NCS_LIMIT);
    error_set("another error");
    assert_int_equal(await_end(self, pipe), NCS_LIMIT);
    assert_string_equal(ncs_last_error(), "that is enough");

    send_numbered(pipe, 1, 0);
    connect_peer(self);
    pipe_close(&self->pipes[0]);
    pipe_close(&self->pipes[1]);
    SERVE_UNTIL(self, self->peers[1].gone);
    assert_int_equal(self->peer_count, 2);
    assert_int_equal(self->peers[0].frames, 1);
    assert_int_equal(self->peers[0].gone, 0);
}

static void a_lost_message_ends_the_connection(void **state) {
    fixture *self = *state;
    transport_pipe *pipe = connect_peer(self);
    answer(&self->peers[0], 0, NULL);
    peer_send(self->peers[0].peer, NULL, NULL);
    answer(&self->peers[0], 2, NULL);
    assert_int_equal(self->peers[0].gone, 0);
    expect_answer(self, pipe, 0);
    assert_int_not_equal(await_end(self, pipe), NCS_OK);
    pipe_close(&self->pipes[0]);
    SERVE_UNTIL(self, self->peers[0].gone);
    assert_int_equal(self->peers[0].gone, 1);
}

static void an_endpoint_that_no_transport_serves_is_refused(void **state) {
    fixture *self = *state;
    destination nowhere = {.endpoint = "carrier-pigeon",
                           .service = SERVICE,
                           .server_key = "",
                           .own = &self->client_key};
    assert_int_not_equal(transport_connect(self->transport, &nowhere, &self->pipes[0]), NCS_OK);
    assert_null(self->pipes[0]);
}

/* Setting up */

static key_pair new_pair(void) {
    key_pair pair;
    assert_int_equal(zmq_curve_keypair(pair.public.text, pair.secret.text), 0);
    return pair;
}

static ncs_status open_network(transport **opened) {
    ncs_status status = network_open(opened);
    return status ? status : server_append(opened);
}

static ncs_status open_same_host(transport **opened) {
    ncs_status status = open_network(opened);
    return status ? status : same_host_open(opened);
}

static int open_poser(const identity *instance) {
    same_host_address address = same_host_address_of(instance);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    assert_int_equal(bind(fd, (const struct sockaddr *)&address.name, address.size), 0);
    assert_int_equal(listen(fd, MAX_PEERS), 0);
    return fd;
}

static int set_up(void **state) {
    static const logger silent = {0};
    fixture *self = calloc(1, sizeof *self);
    assert_non_null(self);
    self->tested = *state;
    *state = self;
    if (self->tested->uses_keys) {
        self->daemon_key = new_pair();
        self->client_key = new_pair();
    }
    self->admission = (admission){.admits = admits, .refused = refused};
    self->admits = true;
    self->wanted.count = 1;
    snprintf(self->wanted.items[0].text, ENDPOINT_SIZE, "%s", self->tested->endpoint);
    self->options = (listen_options){.endpoints = &self->wanted,
                                     .service = SERVICE,
                                     .events = {on_frame, on_gone, NULL, self},
                                     .key = &self->daemon_key,
                                     .admission = &self->admission,
                                     .log = &silent};
    assert_int_equal(self->tested->open(&self->transport), NCS_OK);
    assert_int_equal(transport_listen(self->transport, &self->options, &self->listener), NCS_OK);
    snprintf(self->endpoint, sizeof self->endpoint, "%s", self->listener->endpoints.items[0].text);
    assert_int_equal(identity_new(&self->instance), NCS_OK);
    self->poser = self->tested->has_poser ? open_poser(&self->instance) : -1;
    if (self->tested->same_host) {
        listener *network = self->listener;
        assert_int_equal(same_host_listen(network, &self->instance, &self->listener), NCS_OK);
        listener_close(&network);
    }
    return 0;
}

static int tear_down(void **state) {
    fixture *self = *state;
    for (size_t i = 0; i < MAX_PEERS; i++) pipe_close(&self->pipes[i]);
    listener_close(&self->listener);
    transport_close(&self->transport);
    if (self->poser >= 0) close(self->poser);
    for (size_t i = 0; i < MAX_PEERS; i++) blob_release(self->peers[i].last);
    free(self);
    return 0;
}

/* With one thread, the daemon's side need not take the lock. */
static ncs_status open_inproc(transport **opened) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    return inproc_open(&lock, opened);
}

static ncs_status open_both(transport **opened) {
    ncs_status status = open_inproc(opened);
    return status ? status : open_network(&(*opened)->fallback);
}

#define ANY_PORT "tcp://127.0.0.1:*"

static const transport_case transports[] = {
    {"ZeroMQ over TCP", open_network, .endpoint = ANY_PORT},
    {"ZeroMQ with keys", open_network, ANY_PORT, .uses_keys = true},
    {"ZeroMQ over ipc", open_network, .endpoint = "ipc://*"},
    {"same-host", open_same_host, ANY_PORT, .same_host = true},
    {"same-host with keys", open_same_host, ANY_PORT, .uses_keys = true, .same_host = true},
    {"ZeroMQ where the instance is not on this host", open_same_host, .endpoint = ANY_PORT},
    {"ZeroMQ after a poser", open_same_host, ANY_PORT, .uses_keys = true, .has_poser = true},
    {"in-process", open_inproc, .endpoint = LOCAL_ENDPOINT},
    {"the first of a chain", open_both, .endpoint = LOCAL_ENDPOINT},
    {"the fallback of a chain", open_both, .endpoint = ANY_PORT},
};

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static const struct CMUnitTest behaviours[] = {
    TEST(a_clients_frames_arrive_whole_and_in_order),
    TEST(the_largest_frame_arrives),
    TEST(a_client_that_reads_late_misses_no_message),
    TEST(each_peer_gets_its_own_head_and_a_shared_tail),
    TEST(the_daemon_knows_who_the_peer_is),
    TEST(a_key_that_is_not_admitted_is_denied),
    TEST(the_daemon_learns_once_that_a_peer_is_gone),
    TEST(a_client_learns_that_the_daemon_is_gone),
    TEST(a_client_learns_that_no_daemon_is_there),
    TEST(a_dismissed_peer_is_told_why_and_then_ignored),
    TEST(a_lost_message_ends_the_connection),
    TEST(an_endpoint_that_no_transport_serves_is_refused),
};

int main(void) {
    /* Otherwise libzmq makes the path of a wildcard ipc endpoint in the working folder. */
    setenv("TMPDIR", "/tmp", 0);
    enum { EACH = COUNT_OF(behaviours), ALL = EACH * COUNT_OF(transports) };
    static struct CMUnitTest tests[ALL];
    static char names[ALL][128];
    for (size_t i = 0; i < ALL; i++) {
        tests[i] = behaviours[i % EACH];
        snprintf(names[i], sizeof names[i], "%s: %s", transports[i / EACH].name, tests[i].name);
        tests[i].name = names[i];
        tests[i].initial_state = (void *)&transports[i / EACH];
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
