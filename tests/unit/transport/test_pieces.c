/* Two multiplexers, joined by queues that the test empties. */
#include <string.h>

#include "schemas/batch.h"
#include "tests/unit/unit.h"
#include "transport/pieces/multiplexer.h"

enum { CAPACITY = 8192 };

typedef struct end {
    multiplexer *pieces;
    message_parts sent[CAPACITY], received[CAPACITY];
    size_t sent_count, passed, received_count, bytes;
} end;

static end client, daemon_end;

static ncs_status keep(void *user, blob *head, blob *tail) {
    end *self = user;
    assert_true(self->sent_count < CAPACITY);
    message_parts kept = {blob_retain(head), tail ? blob_retain(tail) : NULL};
    self->sent[self->sent_count++] = kept;
    self->bytes += message_size(kept);
    return NCS_OK;
}

static void pass(end *from, end *to) {
    while (from->passed < from->sent_count) {
        message_parts whole;
        assert_int_equal(multiplexer_receive(to->pieces, from->sent[from->passed++], &whole), 0);
        if (whole.head) to->received[to->received_count++] = whole;
    }
}

static void settle(void) {
    while (client.passed < client.sent_count || daemon_end.passed < daemon_end.sent_count) {
        pass(&daemon_end, &client);
        pass(&client, &daemon_end);
    }
}

static int join(void **state) {
    (void)state;
    client.pieces = multiplexer_for_client(keep, &client);
    daemon_end.pieces = multiplexer_for_daemon(keep, &daemon_end, REASSEMBLY_LIMIT);
    Ncs__Welcome welcome = NCS__WELCOME__INIT;
    Ncs__Response response = response_with(1, 0, NCS_OK);
    SET_RESPONSE(response, welcome, WELCOME, &welcome);
    message_parts first = {frame_from_response(&response), NULL};
    ncs_status status = multiplexer_send(daemon_end.pieces, first);
    message_release(first);
    return (int)status;
}

static void clear(end *self) {
    multiplexer_free(&self->pieces);
    for (size_t i = 0; i < self->sent_count; i++) message_release(self->sent[i]);
    for (size_t i = 0; i < self->received_count; i++) message_release(self->received[i]);
    memset(self, 0, sizeof *self);
}

static int part(void **state) {
    (void)state;
    clear(&client);
    clear(&daemon_end);
    return 0;
}

static blob *batch_of(uint32_t handle, size_t size) {
    blob *frame = blob_new(size);
    for (size_t i = 0; i < size; i++) frame->data[i] = (uint8_t)(i % 251);
    frame->data[0] = FRAME_BATCH;
    put32(frame->data + 4, handle);
    return frame;
}

static void send_frame(end *from, blob *frame) {
    assert_int_equal(multiplexer_send(from->pieces, (message_parts){frame, NULL}), NCS_OK);
    blob_release(frame);
}

static void assert_batch(const blob *frame, uint32_t handle, size_t size) {
    blob *expected = batch_of(handle, size);
    assert_int_equal(frame->size, size);
    assert_true(memcmp(frame->data, expected->data, size) == 0);
    blob_release(expected);
}

static void each_handle_keeps_its_order_while_others_pass(void **state) {
    (void)state;
    send_frame(&client, batch_of(300, MIB));
    Ncs__Request detach = request_empty(NCS__REQUEST__BODY_DETACH);
    detach.id = 70000;
    detach.handle = 300;
    send_frame(&client, frame_from_request(&detach));
    send_frame(&client, batch_of(2, 50000));
    send_frame(&client, batch_of(3, 100));
    settle();
    assert_int_equal(daemon_end.received_count, 4);
    assert_batch(daemon_end.received[0].head, 3, 100);
    assert_batch(daemon_end.received[1].head, 2, 50000);
    assert_batch(daemon_end.received[2].head, 300, MIB);
    assert_true(frame_is(daemon_end.received[3].head, FRAME_REQUEST));
}

static void a_ping_passes_a_large_message_that_has_no_handle(void **state) {
    (void)state;
    send_frame(&client, batch_of(0, MIB));
    Ncs__Request ping = request_empty(NCS__REQUEST__BODY_PING);
    ping.id = 200;
    send_frame(&client, frame_from_request(&ping));
    settle();
    assert_true(frame_is_heartbeat(daemon_end.received[0].head));
}

static void a_peer_that_does_not_read_is_sent_one_window(void **state) {
    (void)state;
    message_parts delivery = {batch_of(1, DELIVERY_HEADER_SIZE), batch_of(9, 4 * MIB)};
    assert_int_equal(multiplexer_send(daemon_end.pieces, delivery), NCS_OK);
    message_release(delivery);
    assert_in_range(daemon_end.bytes, 1, 64 * KIB);
    settle();
    assert_batch(client.received[1].head, 1, DELIVERY_HEADER_SIZE);
    assert_batch(client.received[1].tail, 9, 4 * MIB);
    assert_int_equal(multiplexer_waiting(daemon_end.pieces), 0);
}

static void more_large_messages_than_the_limit_wait_their_turn(void **state) {
    (void)state;
    for (uint32_t i = 1; i <= 100; i++)
        send_frame(&client, batch_of(i, i <= 4 ? FRAME_MAX_SIZE : 20000));
    settle();
    assert_int_equal(daemon_end.received_count, 100);
}

static void a_daemon_that_takes_no_pieces_gets_whole_messages(void **state) {
    (void)state;
    send_frame(&client, batch_of(1, MIB));
    send_frame(&client, batch_of(1, 100));
    Ncs__Response response = response_with(1, 0, NCS_OK);
    message_parts welcome = {frame_from_response(&response), NULL}, whole;
    assert_int_equal(multiplexer_receive(client.pieces, welcome, &whole), NCS_OK);
    message_release(welcome);
    message_release(whole);
    assert_int_equal(client.sent_count, 2);
    assert_batch(client.sent[0].head, 1, MIB);
}

static ncs_status begin_message(uint32_t handle, size_t size, size_t piece_size) {
    message_parts piece = {batch_of(0, PIECE_HEADER_SIZE + piece_size), NULL}, whole;
    piece_write_header(piece.head->data, handle, (message_parts){&(blob){.size = size}, NULL});
    ncs_status status = multiplexer_receive(daemon_end.pieces, piece, &whole);
    message_release(piece);
    return status;
}

static void a_peer_cannot_begin_more_than_the_limits_allow(void **state) {
    (void)state;
    assert_int_equal(begin_message(1, FRAME_MAX_SIZE + 1, 1), NCS_PROTOCOL);
    assert_int_equal(begin_message(1, FRAME_MAX_SIZE, 1), NCS_OK);
    assert_int_equal(begin_message(2, FRAME_MAX_SIZE, 1), NCS_OK);
    assert_int_equal(begin_message(3, FRAME_MAX_SIZE, 1), NCS_PROTOCOL);
    for (uint32_t i = 3; i <= MAX_PARTIAL_MESSAGES; i++)
        assert_int_equal(begin_message(i, 10, 1), NCS_OK);
    assert_int_equal(begin_message(1000, 10, 1), NCS_PROTOCOL);
    assert_int_equal(begin_message(3, 10, 10), NCS_PROTOCOL);
}

#define JOINED(test) cmocka_unit_test_setup_teardown(test, join, part)

int main(void) {
    const struct CMUnitTest tests[] = {
        JOINED(each_handle_keeps_its_order_while_others_pass),
        JOINED(a_ping_passes_a_large_message_that_has_no_handle),
        JOINED(a_peer_that_does_not_read_is_sent_one_window),
        JOINED(more_large_messages_than_the_limit_wait_their_turn),
        JOINED(a_daemon_that_takes_no_pieces_gets_whole_messages),
        JOINED(a_peer_cannot_begin_more_than_the_limits_allow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
