/* Whom each end of the same-host transport believes. The tests play the other end themselves. */
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zmq.h>

#include "base/identity.h"
#include "base/macros.h"
#include "tests/unit/unit.h"
#include "transport/same_host/address.h"
#include "transport/same_host/client.h"
#include "transport/same_host/owner.h"
#include "transport/same_host/proof.h"
#include "transport/same_host/server.h"
#include "transport/same_host/stream.h"

#define TCP "tcp://127.0.0.1:7301" /* only named: the next transport is a mock */

enum { PATIENCE_MS = 20000, ALICE = 5001, BOB = 5002 };

typedef struct fixture {
    identity instance;
    key_pair service_key, client_key, other_key;

    admission admission;
    listener network, *listener;
    size_t frames; /* that the service's listener has passed on */

    transport next, *chain;
    transport_pipe next_pipe, *pipe;
    size_t next_connections, next_frames;
    uint64_t next_reassembly_limit;
    int poser; /* a socket that listens under the instance's name */
} fixture;

/* Messages on a plain socket */

static void write_message(int fd, const blob *message) {
    assert_non_null(message);
    stream_prefix prefix = {.head_size = (uint32_t)message->size};
    assert_int_equal(write(fd, &prefix, sizeof prefix), sizeof prefix);
    assert_int_equal(write(fd, message->data, message->size), message->size);
}

/* A Unix socket has no delay, so what was sent is there. NULL if the other end has closed. */
static blob *read_message(int fd) {
    stream_prefix prefix;
    ssize_t count = recv(fd, &prefix, sizeof prefix, MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno == ECONNRESET)) return NULL;
    assert_int_equal(count, sizeof prefix);
    blob *message = blob_new(prefix.head_size);
    assert_int_equal(recv(fd, message->data, message->size, MSG_DONTWAIT), message->size);
    return message;
}

static bool is_quiet(int fd) {
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) == 0;
}

static void assert_closed(int fd) {
    assert_null(read_message(fd));
    close(fd);
}

typedef enum socket_end { BOUND, CONNECTED } socket_end;

/* -1 if the name is taken, or if nobody listens. */
static int socket_at(const identity *instance, socket_end end) {
    same_host_address address = same_host_address_of(instance);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    const struct sockaddr *name = (const struct sockaddr *)&address.name;
    if ((end == BOUND ? bind(fd, name, address.size) : connect(fd, name, address.size)) == 0)
        return fd;
    close(fd);
    return -1;
}

/* Each spoils a handshake as a poser or a relay would have to. */
typedef enum flaw { ANOTHER_INSTANCE, ANOTHER_HOST, ANOTHER_NAMESPACE, FLAWS, NO_FLAW } flaw;

static handshake prepared(const fixture *self, flaw spoiled) {
    handshake made;
    assert_true(handshake_prepare(&made, &self->instance, self->service_key.public.text));
    made.covered.instance.bytes[0] ^= spoiled == ANOTHER_INSTANCE;
    if (spoiled == ANOTHER_HOST) made.covered.boot_id[0] = 'x';
    made.covered.network_namespace[0] ^= spoiled == ANOTHER_NAMESPACE;
    return made;
}

/* The real service's listener */

static void on_frame(void *user, peer *from, blob *frame) {
    fixture *self = user;
    (void)frame;
    assert_string_equal(from->key, self->client_key.public.text);
    self->frames++;
}

static bool admits(admission *base, const credentials *client) {
    return strcmp(client->key, OWNER_OF(base, fixture, admission)->client_key.public.text) == 0;
}

static void start_service(fixture *self, const char *endpoint) {
    self->admission.admits = admits;
    self->network.options = (listen_options){.events = {.on_frame = on_frame, .user = self},
                                             .key = &self->service_key,
                                             .admission = &self->admission};
    endpoint_list_add(&self->network.endpoints, endpoint);
    assert_int_equal(same_host_listen(&self->network, &self->instance, &self->listener), NCS_OK);
}

static void serve_at(fixture *self, int64_t now) {
    for (int i = 0; i < 5; i++) {
        struct pollfd fds[LISTENER_FD_COUNT];
        listener_descriptors(self->listener, fds);
        poll(fds, COUNT_OF(fds), 0);
        listener_run(self->listener, fds, now);
    }
}

static void serve(fixture *self) {
    serve_at(self, 0);
}

/* Connects, and gives the answer to the challenge without sending it. */
static blob *take_challenge(fixture *self, handshake *state, const key_pair *own, int *fd) {
    *fd = socket_at(&self->instance, CONNECTED);
    serve(self);
    blob *challenge = read_message(*fd);
    blob *proof = handshake_prove_client(state, own, challenge);
    blob_release(challenge);
    return proof;
}

static void assert_refused(fixture *self, int fd, blob *message) {
    write_message(fd, message);
    write_message(fd, message);
    blob_release(message);
    serve(self);
    assert_closed(fd);
    assert_int_equal(self->frames, 0);
}

static void the_service_holds_its_name_even_if_it_takes_no_clients(void **state) {
    fixture *self = *state;
    start_service(self, "ipc:///run/ncservice/socket");
    assert_int_equal(socket_at(&self->instance, CONNECTED), -1);
    assert_int_equal(socket_at(&self->instance, BOUND), -1);
}

static void a_proof_lets_a_client_in_once(void **state) {
    fixture *self = *state;
    start_service(self, TCP);
    int fd = -1, again = -1;
    handshake first = prepared(self, NO_FLAW), second = first;
    blob *proof = take_challenge(self, &first, &self->client_key, &fd);
    write_message(fd, proof);
    serve(self);
    blob *answer = read_message(fd);
    assert_true(handshake_check_service(&first, answer));
    assert_int_equal(listener_deadline(self->listener, 0), NEVER);

    blob_release(take_challenge(self, &second, &self->client_key, &again));
    assert_refused(self, again, proof);
    write_message(fd, answer);
    serve(self);
    assert_int_equal(self->frames, 1);
    blob_release(answer);
    close(fd);
}

static void a_client_whose_proof_is_wrong_gets_nothing(void **state) {
    fixture *self = *state;
    start_service(self, TCP);
    int fd = -1;
    for (flaw each = 0; each < FLAWS; each++) {
        handshake spoiled = prepared(self, each);
        blob *proof = take_challenge(self, &spoiled, &self->client_key, &fd);
        assert_refused(self, fd, proof);
    }
    handshake right = prepared(self, NO_FLAW);
    const key_text wrong_secrets[] = {self->other_key.secret, self->service_key.secret};
    for (size_t i = 0; i < COUNT_OF(wrong_secrets); i++) {
        key_pair claimed = {self->client_key.public, wrong_secrets[i]};
        blob *proof = take_challenge(self, &right, &claimed, &fd);
        assert_refused(self, fd, proof);
    }
    blob *zeros = take_challenge(self, &right, &self->client_key, &fd);
    memset(zeros->data, 0, zeros->size);
    assert_refused(self, fd, zeros);
    blob_release(take_challenge(self, &right, &self->client_key, &fd));
    assert_refused(self, fd, frame_from_hello("probe", 1, 0));
}

static void a_key_that_is_not_listed_is_told_so_and_then_ignored(void **state) {
    fixture *self = *state;
    start_service(self, TCP);
    int fd = -1;
    handshake right = prepared(self, NO_FLAW);
    blob *proof = take_challenge(self, &right, &self->other_key, &fd);
    write_message(fd, proof);
    write_message(fd, proof);
    serve(self);
    blob *answer = read_message(fd), *notice = read_message(fd);
    assert_true(handshake_check_service(&right, answer));
    Ncs__Response *response = frame_to_response(notice);
    assert_int_equal(response_status(response), NCS_DENIED);
    assert_non_null(strstr(ncs_last_error(), self->other_key.public.text));
    assert_closed(fd);
    assert_int_equal(self->frames, 0);
    ncs__response__free_unpacked(response, NULL);
    blob_release(proof);
    blob_release(answer);
    blob_release(notice);
}

static void an_unproven_client_gets_little_memory_and_little_time(void **state) {
    fixture *self = *state;
    start_service(self, TCP);
    int greedy = -1, silent = -1;
    handshake right = prepared(self, NO_FLAW);
    blob_release(take_challenge(self, &right, &self->client_key, &greedy));
    stream_prefix large = {.head_size = CLIENT_PROOF_SIZE + 1};
    assert_int_equal(write(greedy, &large, sizeof large), sizeof large);
    serve(self);
    assert_closed(greedy);

    int64_t before = clock_steady();
    blob_release(take_challenge(self, &right, &self->client_key, &silent));
    int64_t due = listener_deadline(self->listener, before);
    assert_in_range(due, before + 10 * SECOND, clock_steady() + 10 * SECOND);
    serve_at(self, due - 1);
    assert_true(is_quiet(silent));
    serve_at(self, due);
    assert_closed(silent);
}

/* The real client, with a mock as its next transport */

static ncs_status next_send(transport_pipe *base, blob *frame) {
    fixture *self = OWNER_OF(base, fixture, next_pipe);
    Ncs__Request *request = frame_to_request(frame);
    assert_non_null(request);
    if (!self->next_frames++) self->next_reassembly_limit = request->hello->reassembly_limit;
    ncs__request__free_unpacked(request, NULL);
    return NCS_OK;
}

static ncs_status next_receive(transport_pipe *base, blob **head, blob **tail) {
    (void)base;
    *head = *tail = NULL;
    return NCS_OK;
}

static void next_close_pipe(transport_pipe *base) {
    (void)base;
}

static ncs_status next_connect(transport *base, const destination *to, transport_pipe **opened) {
    static const pipe_ops ops = {
        .send = next_send, .receive = next_receive, .close = next_close_pipe};
    fixture *self = OWNER_OF(base, fixture, next);
    assert_string_equal(to->endpoint, TCP);
    assert_int_equal(to->other_count, 1);
    self->next_connections++;
    self->next_frames = 0;
    self->next_pipe = (transport_pipe){.ops = &ops, .input_fd = -1, .loss_fd = -1};
    *opened = &self->next_pipe;
    return NCS_OK;
}

static void next_close(transport *base) {
    (void)base;
}

/* It sends a hello and a ping. */
static void connect_with(fixture *self, const key_pair *own, const char *server_key) {
    pipe_close(&self->pipe);
    self->next_connections = 0;
    destination to = {.endpoint = TCP,
                      .others = (char *[]){(char[]){"ipc://other"}},
                      .other_count = 1,
                      .service = "probe",
                      .server_key = server_key,
                      .own = own,
                      .instance = {sizeof self->instance, self->instance.bytes}};
    assert_int_equal(transport_connect(self->chain, &to, &self->pipe), NCS_OK);
    assert_int_equal(pipe_send_hello(self->pipe, "probe", 1), NCS_OK);
    Ncs__Request ping = request_empty(NCS__REQUEST__BODY_PING);
    assert_int_equal(pipe_send_request(self->pipe, &ping), NCS_OK);
}

static void connect_client(fixture *self) {
    connect_with(self, &self->client_key, self->service_key.public.text);
}

/* Waits as a client's loop would. No message may be passed up. */
static void run_client(fixture *self) {
    assert_int_equal(poll(&(struct pollfd){self->pipe->input_fd, POLLIN, 0}, 1, PATIENCE_MS), 1);
    blob *head = NULL, *tail = NULL;
    assert_int_equal(pipe_receive(self->pipe, &head, &tail), NCS_OK);
    assert_null(head);
}

static void start_poser(fixture *self) {
    if (self->poser >= 0) close(self->poser);
    self->poser = socket_at(&self->instance, BOUND);
    assert_int_equal(listen(self->poser, 1), 0);
}

/* Gives the client's proof, after which it must have sent nothing. */
static blob *challenge_client(fixture *self, handshake *state, int *fd) {
    connect_client(self);
    *fd = accept(self->poser, NULL, NULL);
    blob *challenge = handshake_challenge(state);
    write_message(*fd, challenge);
    blob_release(challenge);
    run_client(self);
    blob *proof = read_message(*fd);
    assert_true(is_quiet(*fd));
    return proof;
}

/* Both frames go to the next transport, and the next connection does not try the socket. */
static void assert_falls_back(fixture *self, int fd) {
    run_client(self);
    assert_int_equal(self->next_connections, 1);
    assert_int_equal(self->next_frames, 2);
    assert_int_not_equal(self->next_reassembly_limit, 0);
    assert_closed(fd);
    connect_client(self);
    assert_ptr_equal(self->pipe, &self->next_pipe);
    assert_true(is_quiet(self->poser));
}

static void a_client_sends_its_frames_after_a_proof_and_takes_none_twice(void **state) {
    fixture *self = *state;
    start_poser(self);
    int fd = -1, again = -1;
    handshake first = prepared(self, NO_FLAW);
    blob *given = challenge_client(self, &first, &fd);
    blob *proof = handshake_prove_service(&first, &self->service_key, given);
    write_message(fd, proof);
    run_client(self);
    for (int i = 0; i < 2; i++) blob_release(read_message(fd));
    assert_true(is_quiet(fd));
    assert_int_equal(self->next_connections, 0);
    close(fd);

    connect_client(self);
    again = accept(self->poser, NULL, NULL);
    write_message(again, &(blob){.size = KEY_BYTES, .data = first.covered.service_challenge});
    run_client(self);
    blob_release(read_message(again));
    write_message(again, proof);
    assert_falls_back(self, again);
    blob_release(given);
    blob_release(proof);
}

static void a_client_passes_by_a_poser_even_one_with_the_clients_own_key(void **state) {
    fixture *self = *state;
    const key_pair *keys[] = {&self->other_key, &self->client_key};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        assert_int_equal(identity_new(&self->instance), NCS_OK);
        start_poser(self);
        int fd = -1;
        handshake posed = prepared(self, NO_FLAW);
        blob *given = challenge_client(self, &posed, &fd);
        blob *proof = handshake_prove_service(&posed, keys[i], given);
        write_message(fd, proof);
        write_message(fd, proof);
        assert_falls_back(self, fd);
        blob_release(given);
        blob_release(proof);
    }
}

static void a_client_passes_by_a_listener_that_is_silent_or_sends_too_much(void **state) {
    fixture *self = *state;
    for (int silent = 0; silent <= 1; silent++) {
        assert_int_equal(identity_new(&self->instance), NCS_OK);
        start_poser(self);
        connect_client(self);
        int fd = accept(self->poser, NULL, NULL);
        stream_prefix large = {.head_size = FRAME_MAX_SIZE};
        if (!silent) assert_int_equal(write(fd, &large, sizeof large), sizeof large);
        assert_falls_back(self, fd);
    }
}

static void a_key_on_one_side_only_goes_to_the_next_transport_at_once(void **state) {
    fixture *self = *state;
    start_poser(self);
    connect_with(self, &self->client_key, "");
    assert_ptr_equal(self->pipe, &self->next_pipe);
    connect_with(self, &(key_pair){0}, self->service_key.public.text);
    assert_ptr_equal(self->pipe, &self->next_pipe);
    assert_true(is_quiet(self->poser));
}

/* The listener's user */

/* Nothing connects to it. */
static int listen_on_tcp_as(uid_t user, in_addr_t host, int *port) {
    assert_int_equal(seteuid(user), 0);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(seteuid(0), 0);
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(host)}};
    assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(fd, 1), 0);
    assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}), 0);
    *port = ntohs(address.sin_port);
    return fd;
}

static bool trusts(uid_t client, int fd, const char *host, int port) {
    char endpoint[ENDPOINT_SIZE];
    snprintf(endpoint, sizeof endpoint, "tcp://%s:%d", host, port);
    assert_int_equal(seteuid(client), 0);
    bool trusted = owner_is_trusted(fd, endpoint);
    assert_int_equal(seteuid(0), 0);
    return trusted;
}

static void another_users_socket_counts_only_if_the_endpoint_is_that_users_too(void **state) {
    fixture *self = *state;
    if (geteuid() != 0 || seteuid(ALICE) != 0) skip();
    start_poser(self);
    assert_int_equal(seteuid(0), 0);
    connect_with(self, &(key_pair){0}, "");
    assert_ptr_equal(self->pipe, &self->next_pipe);
    assert_closed(accept(self->poser, NULL, NULL));

    int fd = socket_at(&self->instance, CONNECTED), hers = 0, his = 0;
    int sockets[] = {fd, listen_on_tcp_as(ALICE, INADDR_ANY, &hers),
                     listen_on_tcp_as(BOB, INADDR_LOOPBACK, &his)};
    assert_true(trusts(BOB, fd, "127.0.0.1", hers));
    assert_false(trusts(BOB, fd, "127.0.0.1", his));
    assert_false(trusts(BOB, fd, "192.0.2.1", hers));
    assert_false(trusts(BOB, fd, "a-name", hers));
    assert_true(trusts(ALICE, fd, "a-name", his));
    for (size_t i = 0; i < COUNT_OF(sockets); i++) close(sockets[i]);

    start_poser(self);
    fd = socket_at(&self->instance, CONNECTED);
    assert_true(trusts(BOB, fd, "a-name", his));
    close(fd);
}

static int set_up(void **state) {
    fixture *self = *state = calloc(1, sizeof *self);
    assert_non_null(self);
    key_pair *pairs[] = {&self->service_key, &self->client_key, &self->other_key};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        assert_int_equal(zmq_curve_keypair(pairs[i]->public.text, pairs[i]->secret.text), 0);
    assert_int_equal(identity_new(&self->instance), NCS_OK);
    self->poser = -1;
    self->next = (transport){.connect = next_connect, .close = next_close};
    self->chain = &self->next;
    return same_host_open(&self->chain);
}

static int tear_down(void **state) {
    fixture *self = *state;
    pipe_close(&self->pipe);
    transport_close(&self->chain);
    listener_close(&self->listener);
    if (self->poser >= 0) close(self->poser);
    free(self);
    return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_service_holds_its_name_even_if_it_takes_no_clients),
        TEST(a_proof_lets_a_client_in_once),
        TEST(a_client_whose_proof_is_wrong_gets_nothing),
        TEST(a_key_that_is_not_listed_is_told_so_and_then_ignored),
        TEST(an_unproven_client_gets_little_memory_and_little_time),
        TEST(a_client_sends_its_frames_after_a_proof_and_takes_none_twice),
        TEST(a_client_passes_by_a_poser_even_one_with_the_clients_own_key),
        TEST(a_client_passes_by_a_listener_that_is_silent_or_sends_too_much),
        TEST(a_key_on_one_side_only_goes_to_the_next_transport_at_once),
        TEST(another_users_socket_counts_only_if_the_endpoint_is_that_users_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
