/* Frames in shared memory, on their way from one stream to another. */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "schemas/batch.h"
#include "tests/unit/unit.h"
#include "transport/same_host/stream.h"

enum {
    BODY = WORTH_SHARING + 77,
    START = BATCH_HEADER_SIZE + RECORD_HEADER_SIZE,
    ALL_SEALS = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL,
};

typedef struct fixture {
    int epoll_fd;
    stream from, to;
    shared_pool buffers, mappings;
    size_t descriptors;
    struct rlimit limit;
} fixture;

static size_t count_descriptors(void) {
    DIR *folder = opendir("/proc/self/fd");
    size_t count = 0;
    while (folder && readdir(folder)) count++;
    if (folder) closedir(folder);
    return count;
}

static void connect_streams(fixture *self) {
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
    stream_init(&self->from, fds[0], self->epoll_fd, UINT32_MAX);
    stream_init(&self->to, fds[1], self->epoll_fd, UINT32_MAX);
}

static void reconnect(fixture *self) {
    stream_close(&self->from);
    stream_close(&self->to);
    connect_streams(self);
}

static int set_up(void **state) {
    static fixture made;
    made = (fixture){.descriptors = count_descriptors()};
    made.epoll_fd = epoll_create1(0);
    connect_streams(&made);
    shared_pool_init(&made.buffers);
    shared_pool_init(&made.mappings);
    *state = &made;
    return getrlimit(RLIMIT_NOFILE, &made.limit);
}

/* No test may leave a descriptor open. */
static int tear_down(void **state) {
    fixture *self = *state;
    setrlimit(RLIMIT_NOFILE, &self->limit);
    stream_close(&self->from);
    stream_close(&self->to);
    shared_pool_clear(&self->buffers);
    shared_pool_clear(&self->mappings);
    close(self->epoll_fd);
    return count_descriptors() == self->descriptors ? 0 : -1;
}

static void write_start(uint8_t *at, uint32_t count, size_t body_size) {
    batch_write_header(at, &(batch_header){.count = count, .base = 1});
    batch_write_record(at + BATCH_HEADER_SIZE, &(event_record){.body_size = body_size});
}

static blob *make_frame(fixture *self, uint8_t filling) {
    blob *frame = shared_pool_lend(&self->buffers, BODY);
    memset(frame->data, filling, BODY);
    shared_frame_prepend(frame, START);
    write_start(frame->data, 1, BODY);
    return frame;
}

static void send_frame(fixture *self, uint8_t filling) {
    blob *frame = make_frame(self, filling);
    assert_int_equal(stream_send(&self->from, frame, NULL), NCS_OK);
    blob_release(frame);
}

static ncs_status receive(fixture *self, blob **head, blob **tail) {
    ncs_status status = NCS_OK;
    *head = NULL;
    for (int turns = 0; !status && !*head && turns < 10000; turns++) {
        stream_flush(&self->from);
        status = stream_receive(&self->to, head, tail);
    }
    return status;
}

static blob *receive_frame(fixture *self) {
    blob *head = NULL, *tail = NULL;
    assert_int_equal(receive(self, &head, &tail), NCS_OK);
    assert_non_null(head);
    if (tail) blob_release(head);
    return tail ? tail : head;
}

static void assert_filled(const blob *frame, uint8_t filling) {
    assert_true(batch_is_one_event(frame, BODY));
    assert_int_equal(frame->data[START], filling);
    assert_memory_equal(frame->data + START, frame->data + START + 1, BODY - 1);
}

static void only_the_body_is_shared_and_only_its_maker_can_change_it(void **state) {
    fixture *self = *state;
    blob *sent = make_frame(self, 1);
    assert_int_equal(stream_send(&self->from, sent, NULL), NCS_OK);
    blob *got = receive_frame(self);
    memset(sent->data, 2, sent->size);
    assert_filled(got, 2);

    int memory = got->shared->memory;
    assert_int_equal(ftruncate(sent->shared->memory, 0), -1);
    assert_int_equal(pwrite(memory, "x", 1, 0), -1);
    assert_int_equal(fallocate(memory, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, BODY), -1);
    assert_ptr_equal(mmap(NULL, BODY, PROT_WRITE, MAP_SHARED, memory, 0), MAP_FAILED);
    assert_int_equal(mprotect(got->data + START, BODY, PROT_WRITE), -1);
    blob_release(got);
    blob_release(sent);
}

static void shared_frames_keep_their_places_among_other_messages(void **state) {
    fixture *self = *state;
    enum { COUNT = 120 };
    unsigned random = 1, kinds[COUNT];
    blob *plain = blob_new(40000);
    memset(plain->data, 0, plain->size);
    for (size_t i = 0; i < COUNT; i++) {
        kinds[i] = (unsigned)rand_r(&random) % 3;
        blob *frame = kinds[i] ? make_frame(self, (uint8_t)i) : NULL;
        assert_int_equal(kinds[i] == 1 ? stream_queue(&self->from, frame, NULL)
                                       : stream_queue(&self->from, plain, frame),
                         NCS_OK);
        blob_release(frame);
    }
    for (size_t i = 0; i < COUNT; i++) {
        blob *got = receive_frame(self);
        assert_int_equal(got->shared != NULL, kinds[i] > 0);
        if (kinds[i]) assert_filled(got, (uint8_t)i);
        blob_release(got);
    }
    blob_release(plain);
}

static void memory_is_reused_only_when_its_last_holder_has_let_go(void **state) {
    fixture *self = *state;
    self->to.mappings = &self->mappings;
    send_frame(self, 1);
    send_frame(self, 2); /* while the first is in the socket */
    blob *kept = receive_frame(self);
    for (uint8_t i = 2; i < 100; i++) {
        blob *got = receive_frame(self);
        assert_filled(got, i);
        blob_release(got);
        send_frame(self, i + 1);
    }
    assert_filled(kept, 1);
    assert_int_equal(self->buffers.count, 2);
    assert_int_equal(self->mappings.count, 2);

    reconnect(self); /* which frees the frame in the socket, but not the one that is kept */
    send_frame(self, 3);
    assert_int_equal(self->buffers.count, 2);
    send_frame(self, 4);
    assert_int_equal(self->buffers.count, 3);
    assert_true(shared_pool_trim(&self->buffers, clock_steady() + 60 * SECOND) == NEVER);
    assert_int_equal(self->buffers.count, 0);
    assert_filled(kept, 1);
    blob_release(kept);
}

static void kept_frames_leave_half_of_the_descriptors_to_the_program(void **state) {
    fixture *self = *state;
    enum { LIMIT = 128, KEPT = 200 };
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, self->limit.rlim_max}), 0);
    blob *kept[KEPT];
    for (size_t i = 0; i < KEPT; i++) {
        send_frame(self, (uint8_t)i);
        kept[i] = receive_frame(self);
    }
    assert_in_range(count_descriptors(), LIMIT / 4, LIMIT / 2 + 8);
    for (size_t i = 0; i < KEPT; i++) {
        assert_filled(kept[i], (uint8_t)i);
        blob_release(kept[i]);
    }
}

typedef struct forgery {
    int seals;
    off_t file_size;
    uint32_t events, body_size;
    size_t descriptors;
    bool token_is_file;
} forgery;

static ncs_status receive_forgery(fixture *self, forgery made) {
    int memory = memfd_create("forgery", MFD_ALLOW_SEALING), token[2];
    assert_int_equal(pipe(token), 0);
    assert_int_equal(ftruncate(memory, made.file_size), 0);
    assert_int_equal(fcntl(memory, F_ADD_SEALS, made.seals), 0);
    uint8_t start[START];
    write_start(start, made.events, made.body_size);
    struct iovec parts[] = {{&(stream_prefix){START, 0, SHARES_BODY, BODY}, sizeof(stream_prefix)},
                            {start, sizeof start}};
    const int fds[] = {memory, made.token_is_file ? memory : token[0]};
    size_t size = made.descriptors * sizeof *fds;
    union {
        struct cmsghdr header;
        uint8_t room[CMSG_SPACE(sizeof fds)];
    } control = {.room = {0}};
    control.header = (struct cmsghdr){CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), fds, size);
    struct msghdr message = {.msg_iov = parts,
                             .msg_iovlen = COUNT_OF(parts),
                             .msg_control = &control,
                             .msg_controllen = size ? CMSG_SPACE(size) : 0};
    assert_true(sendmsg(self->from.fd, &message, 0) > 0);
    close(memory), close(token[0]), close(token[1]);
    blob *head = NULL, *tail = NULL;
    ncs_status status = receive(self, &head, &tail);
    blob_release(head);
    reconnect(self);
    return status;
}

static void memory_that_could_harm_its_reader_is_refused(void **state) {
    const forgery refused[] = {
        {ALL_SEALS & ~F_SEAL_SHRINK, BODY, 1, BODY, 2, false},
        {ALL_SEALS & ~F_SEAL_FUTURE_WRITE, BODY, 1, BODY, 2, false},
        {ALL_SEALS, BODY - 1, 1, BODY, 2, false},
        {ALL_SEALS, (off_t)100 * BODY, 1, BODY, 2, false},
        {ALL_SEALS, BODY, 2, BODY, 2, false},
        {ALL_SEALS, BODY, 1, BODY - RECORD_HEADER_SIZE, 2, false},
        {ALL_SEALS, BODY, 1, BODY, 1, false},
        {ALL_SEALS, BODY, 1, BODY, 0, false},
        {ALL_SEALS, BODY, 1, BODY, 2, true},
    };
    assert_int_equal(receive_forgery(*state, (forgery){ALL_SEALS, BODY, 1, BODY, 2, false}),
                     NCS_OK);
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_int_equal(receive_forgery(*state, refused[i]), NCS_PROTOCOL);
}

static void a_limit_on_file_sizes_only_keeps_the_frame_private(void **state) {
    fixture *self = *state;
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){BODY / 2, usual.rlim_max}), 0);
    send_frame(self, 5);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    blob *got = receive_frame(self);
    assert_null(got->shared);
    assert_filled(got, 5);
    blob_release(got);
}

/* Rings */

static blob *plain_frame(size_t size, uint8_t filling) {
    blob *frame = blob_new(size);
    for (size_t i = 0; i < size; i++) frame->data[i] = (uint8_t)(filling + i / 7);
    return frame;
}

/* In bursts that sometimes overfill the ring. Returns how many bytes went through it. */
static uint64_t carry_plain_frames(fixture *self) {
    unsigned random = 1;
    uint64_t before = self->to.incoming.position;
    for (int round = 0; round < 12; round++) {
        blob *sent[16], *head = plain_frame(3, 0);
        size_t count = 1 + (size_t)rand_r(&random) % COUNT_OF(sent);
        for (size_t i = 0; i < count; i++) {
            sent[i] = plain_frame((size_t)rand_r(&random) % (i % 4 ? 500000 : 700000), (uint8_t)i);
            assert_int_equal(
                stream_send(&self->from, i % 2 ? head : sent[i], i % 2 ? sent[i] : NULL), NCS_OK);
        }
        for (size_t i = 0; i < count; i++) {
            blob *got = receive_frame(self);
            assert_int_equal(got->size, sent[i]->size);
            assert_int_equal(memcmp(got->data, sent[i]->data, got->size), 0);
            blob_release(got);
            blob_release(sent[i]);
        }
        blob_release(head);
    }
    return self->to.incoming.position - before;
}

static bool ring_has_pages(const fixture *self) {
    unsigned char resident = 0;
    assert_int_equal(mincore(self->from.outgoing.ring.memory, 1, &resident), 0);
    return resident & 1;
}

static void a_ring_has_memory_only_while_its_stream_is_busy_and_allowed_one(void **state) {
    fixture *self = *state;
    static size_t allowance;
    self->from.outgoing.allowance = &allowance;
    assert_int_equal(carry_plain_frames(self), 0);
    allowance = 1;
    assert_true(carry_plain_frames(self) > (uint64_t)3 * BYTE_RING_SIZE);
    assert_int_equal(allowance, 0);
    assert_true(ring_has_pages(self));

    self->from.outgoing.second -= 2;
    blob *ping = plain_frame(5, 0);
    assert_int_equal(stream_send(&self->from, ping, NULL), NCS_OK);
    blob_release(receive_frame(self));
    blob_release(ping);
    assert_int_equal(allowance, 1);
    assert_false(ring_has_pages(self));
    assert_true(carry_plain_frames(self) > 0);
}

static void a_reader_with_no_descriptor_for_the_ring_does_without(void **state) {
    fixture *self = *state;
    blob *frame = plain_frame(LARGEST_IN_RING, 0);
    size_t count = 0;
    for (; !self->from.outgoing.is_offered && count < 100; count++)
        assert_int_equal(stream_queue(&self->from, frame, NULL), NCS_OK);
    blob_release(frame);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, self->limit.rlim_max}), 0);
    while (count--) blob_release(receive_frame(self));
    assert_int_equal(carry_plain_frames(self), 0);
    assert_non_null(self->from.outgoing.ring.memory);
}

static void a_frame_in_a_ring_that_cannot_hold_it_is_refused(void **state) {
    fixture *self = *state;
    for (int has_ring = 0; has_ring <= 1; has_ring++) {
        if (has_ring) assert_true(carry_plain_frames(self) > 0);
        stream_prefix forged = {0, 0, SHARES_FRAME, has_ring ? BYTE_RING_SIZE + 1 : 1};
        assert_int_equal(write(self->from.fd, &forged, sizeof forged), sizeof forged);
        blob *head = NULL, *tail = NULL;
        assert_int_equal(receive(self, &head, &tail), NCS_PROTOCOL);
        reconnect(self);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(only_the_body_is_shared_and_only_its_maker_can_change_it),
        TEST(shared_frames_keep_their_places_among_other_messages),
        TEST(memory_is_reused_only_when_its_last_holder_has_let_go),
        TEST(kept_frames_leave_half_of_the_descriptors_to_the_program),
        TEST(memory_that_could_harm_its_reader_is_refused),
        TEST(a_limit_on_file_sizes_only_keeps_the_frame_private),
        TEST(a_ring_has_memory_only_while_its_stream_is_busy_and_allowed_one),
        TEST(a_reader_with_no_descriptor_for_the_ring_does_without),
        TEST(a_frame_in_a_ring_that_cannot_hold_it_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
