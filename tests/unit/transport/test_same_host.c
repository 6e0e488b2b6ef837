/* What only the same-host transport has: its layout on the socket, and who can reach its listener.
 * test_transports.c has the rest. */
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/identity.h"
#include "base/macros.h"

#include "tests/unit/unit.h"
#include "transport/same_host/address.h"
#include "transport/same_host/server.h"
#include "transport/same_host/stream.h"

/* Streams */

enum { MESSAGES = 300, LARGEST = 70000 };

typedef struct pair {
    int epoll_fd;
    stream from, to;
} pair;

static void open_pair(pair *self) {
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
    self->epoll_fd = epoll_create1(0);
    stream_init(&self->from, fds[0], self->epoll_fd, UINT32_MAX);
    stream_init(&self->to, fds[1], self->epoll_fd, UINT32_MAX);
}

static void close_pair(pair *self) {
    stream_close(&self->from);
    stream_close(&self->to);
    close(self->epoll_fd);
}

static size_t draw_below(unsigned *random, size_t limit) {
    return (size_t)rand_r(random) % limit;
}

static blob *random_frame(unsigned *random) {
    static const size_t limits[] = {1, 10, 300, LARGEST};
    blob *made = blob_new(draw_below(random, limits[draw_below(random, COUNT_OF(limits))]));
    for (size_t i = 0; i < made->size; i++) made->data[i] = (uint8_t)draw_below(random, 256);
    return made;
}

static void assert_same_and_release(blob *got, blob *sent) {
    assert_int_equal(got != NULL, sent != NULL);
    if (!got || !sent) return;
    assert_int_equal(got->size, sent->size);
    assert_memory_equal(got->data, sent->data, sent->size);
    blob_release(got);
    blob_release(sent);
}

/* The test carries the bytes from one pair of sockets to another, in pieces of random sizes. */
static void messages_arrive_whole_wherever_the_bytes_are_cut(void **state) {
    (void)state;
    static uint8_t bytes[LARGEST];
    for (unsigned seed = 1; seed <= 5; seed++) {
        unsigned random = seed;
        pair first, second;
        open_pair(&first);
        open_pair(&second);
        blob *heads[MESSAGES], *tails[MESSAGES];
        for (size_t i = 0; i < MESSAGES; i++) {
            heads[i] = random_frame(&random);
            tails[i] = draw_below(&random, 2) ? random_frame(&random) : NULL;
            assert_int_equal(stream_send(&first.from, heads[i], tails[i]), NCS_OK);
        }
        for (size_t arrived = 0, turns = 0; arrived < MESSAGES; turns++) {
            assert_true(turns < 1000000);
            stream_flush(&first.from);
            ssize_t count = read(first.to.fd, bytes,
                                 1 + draw_below(&random, draw_below(&random, 20) ? 9 : 30000));
            if (count > 0) assert_int_equal(write(second.from.fd, bytes, (size_t)count), count);
            for (blob *head = NULL, *tail = NULL;; arrived++) {
                assert_int_equal(stream_receive(&second.to, &head, &tail), NCS_OK);
                if (!head || arrived == MESSAGES) break;
                assert_same_and_release(head, heads[arrived]);
                assert_same_and_release(tail, tails[arrived]);
            }
        }
        assert_int_equal(first.from.unsent_bytes, 0);
        close_pair(&first);
        close_pair(&second);
    }
}

static void dropping_what_is_unsent_spares_a_message_that_has_begun(void **state) {
    (void)state;
    pair link;
    open_pair(&link);
    blob *large = blob_new(FRAME_MAX_SIZE), *notice = blob_copy("end", 3);
    memset(large->data, 7, large->size);
    for (int i = 0; i < 3; i++) assert_int_equal(stream_send(&link.from, large, NULL), NCS_OK);
    stream_drop_unsent(&link.from);
    assert_int_equal(stream_send(&link.from, notice, NULL), NCS_OK);
    blob *expected[] = {large, notice};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        blob *head = NULL, *tail = NULL;
        for (int turns = 0; !head && turns < 100000; turns++) {
            stream_flush(&link.from);
            assert_int_equal(stream_receive(&link.to, &head, &tail), NCS_OK);
        }
        assert_same_and_release(head, expected[i]);
    }
    close_pair(&link);
}

/* The listener */

typedef struct fixture {
    key_pair key;
    admission admission;
    ncs_status verdict; /* on every user */
    listener network, *listener;
    identity instance;
    size_t frames, bytes, gone;
    blob *answer; /* to each frame, unless it is NULL */
} fixture;

static void on_frame(void *user, peer *from, blob *frame) {
    fixture *self = from->owner = user;
    self->frames++;
    self->bytes += frame->size;
    if (self->answer) peer_send(from, self->answer, NULL);
}

static void on_gone(void *user, void *owner) {
    (void)owner;
    ((fixture *)user)->gone++;
}

static ncs_status check_user(admission *base, const peer_account *client) {
    assert_int_equal(client->user, geteuid());
    ncs_status verdict = OWNER_OF(base, fixture, admission)->verdict;
    error_set("not you");
    return verdict;
}

static void listen_beside(fixture *self, const char *endpoint) {
    static const logger silent = {0};
    self->admission.check_user = check_user;
    self->network.options = (listen_options){.events = {on_frame, on_gone, NULL, self},
                                             .key = &self->key,
                                             .admission = &self->admission,
                                             .log = &silent};
    endpoint_list_add(&self->network.endpoints, endpoint);
    assert_int_equal(identity_new(&self->instance), NCS_OK);
    assert_int_equal(same_host_listen(&self->network, &self->instance, &self->listener), NCS_OK);
}

/* -1 if nobody listens. */
static int connect_socket(const fixture *self) {
    same_host_address address = same_host_address_of(&self->instance);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (connect(fd, (const struct sockaddr *)&address.name, address.size) == 0) return fd;
    close(fd);
    return -1;
}

/* A Unix socket has no delay, so a few turns serve all that has been written. Each is a second
 * later than the last. Returns whether the last would have slept. */
static bool serve(fixture *self) {
    static int64_t now;
    bool sleeps = false;
    for (int i = 0; i < 20; i++) {
        struct pollfd fds[LISTENER_FD_COUNT];
        listener_descriptors(self->listener, fds);
        sleeps = poll(fds, COUNT_OF(fds), 0) == 0;
        listener_run(self->listener, fds, now += SECOND);
    }
    return sleeps;
}

/* The prefix, and `size` zero bytes. */
static void write_message(int fd, stream_prefix prefix, size_t size) {
    uint8_t bytes[64] = {0};
    memcpy(bytes, &prefix, sizeof prefix);
    assert_int_equal(write(fd, bytes, sizeof prefix + size), sizeof prefix + size);
}

static bool ends_after_reading(fixture *self, int fd) {
    static uint8_t bytes[1024 * 1024];
    ssize_t count = 0;
    do serve(self);
    while ((count = read(fd, bytes, sizeof bytes)) > 0);
    bool ended = count == 0 || errno == ECONNRESET;
    close(fd);
    return ended;
}

#define TCP "tcp://127.0.0.1:7301"

static void it_is_closed_where_files_guard_the_service(void **state) {
    (void)state;
    fixture with_file = {0};
    listen_beside(&with_file, "ipc:///run/ncservice/socket");
    assert_int_equal(connect_socket(&with_file), -1);
    listener_close(&with_file.listener);
}

static void no_frame_passes_before_the_user_is_let_in(void **state) {
    (void)state;
    for (int admitted = 0; admitted <= 1; admitted++) {
        fixture self = {.verdict = NCS_BUSY};
        listen_beside(&self, TCP);
        int fd = connect_socket(&self);
        write_message(fd, (stream_prefix){5, 0, 0, 0}, 5);
        assert_true(serve(&self));
        assert_int_equal(self.frames, 0);
        self.verdict = admitted ? NCS_OK : NCS_DENIED;
        assert_int_equal(ends_after_reading(&self, fd), !admitted);
        assert_int_equal(self.frames, admitted);
        listener_close(&self.listener);
    }
}

static void a_malformed_message_is_never_passed_on(void **state) {
    (void)state;
    fixture self = {0};
    listen_beside(&self, TCP);
    const stream_prefix too_large[] = {{FRAME_MAX_SIZE + 1, 0, 0, 0},
                                       {UINT32_MAX, 2, 0, 0},
                                       {1, UINT32_MAX, 0, 0},
                                       {1, 0, SHARES_BODY, FRAME_MAX_SIZE}};
    for (size_t i = 0; i < COUNT_OF(too_large); i++) {
        int fd = connect_socket(&self);
        write_message(fd, too_large[i], 1);
        assert_true(ends_after_reading(&self, fd));
    }
    assert_int_equal(self.frames, 0);

    int fd = connect_socket(&self);
    write_message(fd, (stream_prefix){3, 4, 0, 0}, 6); /* with a tail */
    write_message(fd, (stream_prefix){9, 0, 0, 0}, 8); /* cut short */
    close(fd);
    assert_true(serve(&self));
    assert_int_equal(self.frames, 1);
    assert_int_equal(self.bytes, 0);
    assert_int_equal(self.gone, 1);
    listener_close(&self.listener);
}

static void a_peer_that_asks_and_never_reads_is_dropped(void **state) {
    (void)state;
    fixture self = {.answer = blob_new(FRAME_MAX_SIZE)};
    memset(self.answer->data, 0, self.answer->size);
    listen_beside(&self, TCP);
    int fd = connect_socket(&self);
    for (int i = 0; i < 20; i++) write_message(fd, (stream_prefix){1, 0, 0, 0}, 1);
    assert_true(serve(&self));
    assert_in_range(self.frames, 8, 9);
    assert_int_equal(self.gone, 1);
    assert_true(ends_after_reading(&self, fd));
    assert_int_equal(self.gone, 1);
    listener_close(&self.listener);
    blob_release(self.answer);
}

static void a_client_waits_while_no_descriptor_is_left(void **state) {
    (void)state;
    fixture self = {0};
    listen_beside(&self, TCP);
    int fd = connect_socket(&self);
    write_message(fd, (stream_prefix){1, 0, 0, 0}, 1);
    struct pollfd fds[LISTENER_FD_COUNT];
    listener_descriptors(self.listener, fds);
    assert_int_equal(poll(fds, COUNT_OF(fds), 0), 1);

    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}), 0);
    listener_run(self.listener, fds, -1); /* which is before any retry is due */
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_int_equal(poll(fds, COUNT_OF(fds), 0), 0);
    assert_int_not_equal(listener_deadline(self.listener, -1), NEVER);
    serve(&self);
    assert_int_equal(self.frames, 1);
    close(fd);
    listener_close(&self.listener);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_arrive_whole_wherever_the_bytes_are_cut),
        cmocka_unit_test(dropping_what_is_unsent_spares_a_message_that_has_begun),
        cmocka_unit_test(it_is_closed_where_files_guard_the_service),
        cmocka_unit_test(no_frame_passes_before_the_user_is_let_in),
        cmocka_unit_test(a_malformed_message_is_never_passed_on),
        cmocka_unit_test(a_peer_that_asks_and_never_reads_is_dropped),
        cmocka_unit_test(a_client_waits_while_no_descriptor_is_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
