/* What the kernel says of a connection's user, and that it is asked about the right connection. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "transport/czmq/server_socket.h"
#include "transport/czmq/zap.h"

#include "tests/unit/unit.h"

#define PATIENCE (20 * SECOND)

typedef struct ends {
    int client, server;
} ends;

/* Skips the test on a host that lacks the addresses. */
static ends connect_over(const char *listen_host, const char *connect_host) {
    const struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST};
    struct addrinfo *place = NULL;
    assert_int_equal(getaddrinfo(listen_host, "0", &wanted, &place), 0);
    int listening = socket(place->ai_family, SOCK_STREAM, 0);
    bool bound = listening >= 0 && bind(listening, place->ai_addr, place->ai_addrlen) == 0;
    char port[8] = "";
    getsockname(listening, place->ai_addr, &place->ai_addrlen);
    getnameinfo(place->ai_addr, place->ai_addrlen, NULL, 0, port, sizeof port, NI_NUMERICSERV);
    freeaddrinfo(place);
    if (!bound) skip();
    assert_int_equal(listen(listening, 1), 0);

    assert_int_equal(getaddrinfo(connect_host, port, &wanted, &place), 0);
    ends made = {socket(place->ai_family, SOCK_STREAM, 0), -1};
    assert_int_equal(connect(made.client, place->ai_addr, place->ai_addrlen), 0);
    freeaddrinfo(place);
    made.server = accept(listening, NULL, NULL);
    close(listening);
    return made;
}

static void check_until_closed(ends both) {
    uid_t user = UNKNOWN_USER;
    assert_int_equal(socket_user(both.server, &user), NCS_OK);
    assert_int_equal(user, geteuid());
    close(both.client);
    assert_int_equal(socket_user(both.server, &user), NCS_CLOSED);
    assert_int_equal(user, UNKNOWN_USER);
    close(both.server);
}

static void only_an_established_socket_has_a_user(void **state) {
    (void)state;
    check_until_closed(connect_over("127.0.0.1", "127.0.0.1"));
}

static void so_has_one_of_ipv6_or_with_a_mapped_address(void **state) {
    (void)state;
    check_until_closed(connect_over("::ffff:127.0.0.1", "127.0.0.1"));
    check_until_closed(connect_over("127.0.0.1", "::ffff:127.0.0.1"));
    check_until_closed(connect_over("::1", "::1"));
}

static watched_socket server;

static void read_monitor(handshakes *asking) {
    for (int fd = 0; socket_next_event(&server, &fd);) handshakes_note_closed(asking, fd);
}

static ncs_status check_user(admission *policy, const peer_account *client) {
    (void)policy, (void)client;
    return NCS_OK;
}

static void pause_within(int64_t deadline) {
    assert_true(clock_steady() < deadline);
    poll(NULL, 0, 1);
}

static void a_reused_descriptor_does_not_speak_for_an_earlier_connection(void **state) {
    (void)state;
    int64_t deadline = clock_steady() + PATIENCE;
    ends other = connect_over("127.0.0.1", "127.0.0.1");
    void *context = zmq_ctx_new();
    handshakes numbering = {.read_monitor = read_monitor};
    server_socket owner = {0};
    zap_handler zap;
    static const key_pair no_key;
    admission policy = {.check_user = check_user};
    const listen_options options = {.key = &no_key, .admission = &policy};
    assert_int_equal(server_socket_open(&owner, ZMQ_EVENT_DISCONNECTED, &server), NCS_OK);
    assert_int_equal(zap_open(&zap, &options, owner.socket, &numbering), NCS_OK);
    char endpoint[64];
    assert_int_equal(zmq_bind(server.socket, "tcp://127.0.0.1:*"), 0);
    zmq_getsockopt(server.socket, ZMQ_LAST_ENDPOINT, endpoint, &(size_t){sizeof endpoint});
    void *client = zmq_socket(context, ZMQ_DEALER);
    assert_int_equal(zmq_connect(client, endpoint), 0);
    assert_int_equal(zmq_send(client, "x", 1, 0), 1);

    zmq_msg_t part;
    zmq_msg_init(&part);
    for (; zmq_msg_recv(&part, server.socket, ZMQ_DONTWAIT) < 0; pause_within(deadline))
        zap_run(&zap);
    assert_int_equal(zmq_msg_recv(&part, server.socket, 0), 1);
    uid_t user = UNKNOWN_USER;
    assert_int_equal(handshakes_user(&numbering, &part, &user), NCS_OK);
    assert_int_equal(user, geteuid());

    int fd = zmq_msg_get(&part, ZMQ_SRCFD);
    zmq_close(client);
    while (fcntl(fd, F_GETFD) >= 0) pause_within(deadline);
    assert_int_equal(dup2(other.server, fd), fd);
    assert_int_equal(socket_user(fd, &user), NCS_OK);
    assert_int_equal(handshakes_user(&numbering, &part, &user), NCS_CLOSED);
    assert_int_equal(user, UNKNOWN_USER);

    close(fd);
    close(other.server);
    close(other.client);
    zmq_msg_close(&part);
    server_socket_close(&owner);
    zap_close(&zap);
    handshakes_free(&numbering);
    zmq_ctx_term(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_an_established_socket_has_a_user),
        cmocka_unit_test(so_has_one_of_ipv6_or_with_a_mapped_address),
        cmocka_unit_test(a_reused_descriptor_does_not_speak_for_an_earlier_connection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
