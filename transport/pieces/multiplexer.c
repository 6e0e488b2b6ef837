/* Queueing messages by handle, cutting them into pieces, and exchanging receipts. */
#include "transport/pieces/multiplexer.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/table.h"
#include "schemas/batch.h"
#include "transport/pieces/window.h"

enum {
    SMALL_MESSAGE = 4096, /* up to this size a message takes no room in the window */
    LARGEST_PIECE = 256 * 1024,
    /* A daemon's answers have no limit of their own. */
    LARGEST_FROM_DAEMON = 1024 * 1024 * 1024,
    RECEIPT_SIZE = 32,
};

typedef struct waiting_message {
    list in_queue;
    message_parts parts;
} waiting_message;

/* It exists only while it has messages. */
typedef struct handle_queue {
    table_node by_handle;
    list in_turns;
    uint32_t handle;
    list messages;
    size_t sent; /* of the first message */
} handle_queue;

struct multiplexer {
    multiplexer_output *output;
    void *user;
    bool is_client;
    enum { UNDECIDED, AGREED, DECLINED } state;

    send_window window;
    table queues;
    list turns;
    size_t waiting_bytes;
    /* The messages that the other end is putting together, and its limit. */
    size_t begun_count, begun_bytes, limit;

    reassembly incoming;
};

/* Queues */

static ncs_status enqueue(multiplexer *self, handle_queue *queue, uint32_t handle,
                          message_parts message) {
    waiting_message *added = malloc(sizeof *added);
    if (added && !queue && (queue = malloc(sizeof *queue))) {
        *queue = (handle_queue){.handle = handle};
        list_init(&queue->messages);
        if (!table_add(&self->queues, &queue->by_handle, queue, &queue->handle, sizeof handle)) {
            free(queue);
            queue = NULL;
        }
    }
    if (!added || !queue) {
        free(added);
        return fail_memory();
    }
    *added = (waiting_message){
        .parts = {blob_retain(message.head), message.tail ? blob_retain(message.tail) : NULL}};
    list_append(&queue->messages, &added->in_queue);
    list_append(&self->turns, &queue->in_turns);
    self->waiting_bytes += sizeof *added + message_size(message);
    return NCS_OK;
}

static message_parts first_of(const handle_queue *queue) {
    return LIST_FRONT(&queue->messages, waiting_message, in_queue)->parts;
}

/* The queue goes with its last message. */
static void dequeue(multiplexer *self, handle_queue *queue) {
    waiting_message *done = LIST_POP(&queue->messages, waiting_message, in_queue);
    self->waiting_bytes -= sizeof *done + message_size(done->parts) - queue->sent;
    queue->sent = 0;
    message_release(done->parts);
    free(done);
    if (!list_is_empty(&queue->messages)) return;
    list_remove(&queue->in_turns);
    table_remove(&self->queues, &queue->by_handle);
    free(queue);
}

/* Sending */

static ncs_status output_bytes(const multiplexer *self, const uint8_t *bytes, size_t size) {
    blob *frame = blob_copy(bytes, size);
    ncs_status status = frame ? self->output(self->user, frame, NULL) : fail_memory();
    blob_release(frame);
    return status;
}

/* `pieces` is the queue whose piece has just left, or NULL. */
static ncs_status request_receipt(multiplexer *self, const handle_queue *pieces) {
    receipt wanted = window_request_receipt(&self->window, clock_steady());
    uint8_t frame[RECEIPT_SIZE] = {FRAME_RECEIPT_REQUEST, pieces != NULL};
    put32(frame + 4, pieces ? pieces->handle : 0);
    put64(frame + 8, wanted.total);
    put64(frame + 16, (uint64_t)wanted.first_sent_at);
    put64(frame + 24, (uint64_t)wanted.requested_at);
    return output_bytes(self, frame, sizeof frame);
}

static bool needs_no_room(const multiplexer *self, message_parts message) {
    return message_size(message) <= SMALL_MESSAGE || self->state == DECLINED;
}

/* Such a message is soon through, and is spared the copying. */
static bool travels_whole(const multiplexer *self, message_parts message) {
    return message_size(message) <= self->window.size / 2;
}

static bool has_room(const multiplexer *self) {
    return self->state == AGREED && window_has_room(&self->window);
}

static ncs_status send_whole(multiplexer *self, message_parts message) {
    if (!needs_no_room(self, message))
        window_note_sent(&self->window, message_size(message), clock_steady());
    return self->output(self->user, message.head, message.tail);
}

/* A client's message is one frame, so only a daemon can send the bytes from where they are. */
static ncs_status send_piece(multiplexer *self, handle_queue *queue) {
    message_parts whole = first_of(queue);
    bool in_head = queue->sent < whole.head->size;
    blob *part = in_head ? whole.head : whole.tail;
    size_t offset = queue->sent - (in_head ? 0 : whole.head->size);
    size_t size = MIN(part->size - offset, MIN(self->window.size / 4, (size_t)LARGEST_PIECE));
    message_parts piece = {blob_new(PIECE_HEADER_SIZE + (self->is_client ? size : 0)),
                           self->is_client ? NULL : blob_slice(part, offset, size)};
    if (!piece.head || (!self->is_client && !piece.tail)) {
        message_release(piece);
        return fail_memory();
    }
    piece_write_header(piece.head->data, queue->handle, whole);
    if (self->is_client) memcpy(piece.head->data + PIECE_HEADER_SIZE, part->data + offset, size);
    if (!queue->sent) {
        self->begun_count++;
        self->begun_bytes += reassembly_weight(message_size(whole));
    }
    queue->sent += size;
    self->waiting_bytes -= size;
    window_note_sent(&self->window, size, clock_steady());
    ncs_status status = self->output(self->user, piece.head, piece.tail);
    message_release(piece);
    if (!status) status = request_receipt(self, queue);
    if (queue->sent < message_size(whole)) return status;
    self->begun_count--;
    self->begun_bytes -= reassembly_weight(message_size(whole));
    dequeue(self, queue);
    return status;
}

static bool may_take_turn(const multiplexer *self, const handle_queue *queue) {
    message_parts next = first_of(queue);
    if (needs_no_room(self, next)) return true;
    return has_room(self) && (queue->sent || travels_whole(self, next) ||
                              reassembly_has_room(self->begun_count, self->begun_bytes,
                                                  message_size(next), self->limit));
}

/* Sends a piece or a message, and the small messages that waited behind it. */
static ncs_status take_turn(multiplexer *self, handle_queue *queue) {
    uint32_t handle = queue->handle;
    list_remove(&queue->in_turns);
    list_append(&self->turns, &queue->in_turns);
    ncs_status status = NCS_OK;
    do {
        message_parts next = first_of(queue);
        if (queue->sent || !(needs_no_room(self, next) || travels_whole(self, next))) {
            status = send_piece(self, queue);
        } else {
            status = send_whole(self, next);
            dequeue(self, queue);
        }
        queue = table_find(&self->queues, &handle, sizeof handle);
    } while (!status && queue && needs_no_room(self, first_of(queue)));
    return status;
}

/* Whatever had to wait is followed by a request for a receipt. So the sender hears when the last
 * of it has arrived, even if the other end has nothing to say. */
static ncs_status send_waiting(multiplexer *self) {
    ncs_status status = NCS_OK;
    bool sent = false;
    handle_queue *next = LIST_FRONT(&self->turns, handle_queue, in_turns);
    while (!status && next && (has_room(self) || self->state == DECLINED)) {
        if (may_take_turn(self, next)) {
            status = take_turn(self, next);
            sent = true;
            next = LIST_FRONT(&self->turns, handle_queue, in_turns);
        } else {
            next = LIST_AFTER(&self->turns, next, handle_queue, in_turns);
        }
    }
    bool due =
        sent ? self->window.sent > self->window.requested : window_needs_receipt(&self->window);
    return !status && due ? request_receipt(self, NULL) : status;
}

/* A daemon's first message is its welcome, which then tells the client of the agreement. */
static ncs_status send_welcome(multiplexer *self, const blob *first) {
    Ncs__Response *response = frame_to_response(first);
    if (!response) return fail_memory();
    self->state = response->body_case == NCS__RESPONSE__BODY_WELCOME ? AGREED : DECLINED;
    if (self->state == AGREED) response->welcome->reassembly_limit = REASSEMBLY_LIMIT;
    blob *frame = frame_from_response(response);
    ncs__response__free_unpacked(response, NULL);
    ncs_status status = frame ? self->output(self->user, frame, NULL) : fail_memory();
    blob_release(frame);
    return status;
}

ncs_status multiplexer_send(multiplexer *self, message_parts message) {
    if (!self->is_client && self->state == UNDECIDED) return send_welcome(self, message.head);
    if (list_is_empty(&self->turns) &&
        (needs_no_room(self, message) || (has_room(self) && travels_whole(self, message)))) {
        ncs_status status = send_whole(self, message);
        return !status && window_needs_receipt(&self->window) ? request_receipt(self, NULL)
                                                              : status;
    }
    uint32_t handle = frame_handle(message.head);
    handle_queue *queue = table_find(&self->queues, &handle, sizeof handle);
    if (needs_no_room(self, message) && (!queue || frame_is_heartbeat(message.head)))
        return send_whole(self, message);
    ncs_status status = enqueue(self, queue, handle, message);
    return status ? status : send_waiting(self);
}

/* Receiving */

static ncs_status take_welcome(multiplexer *self, const blob *first) {
    Ncs__Response *response = frame_to_response(first);
    if (!response && frame_is(first, FRAME_RESPONSE))
        return fail(NCS_PROTOCOL, "it sent a malformed message");
    if (response && response->body_case == NCS__RESPONSE__BODY_WELCOME)
        self->limit = response->welcome->reassembly_limit;
    if (response) ncs__response__free_unpacked(response, NULL);
    self->state = self->limit ? AGREED : DECLINED;
    return send_waiting(self);
}

static ncs_status take_receipt(multiplexer *self, const blob *frame) {
    if (frame->size != RECEIPT_SIZE) return fail(NCS_PROTOCOL, "a malformed receipt");
    if (frame_is(frame, FRAME_RECEIPT_REQUEST)) {
        uint8_t answer[RECEIPT_SIZE];
        memcpy(answer, frame->data, sizeof answer);
        answer[0] = FRAME_RECEIPT;
        return output_bytes(self, answer, sizeof answer);
    }
    receipt taken = {get64(frame->data + 8), (int64_t)get64(frame->data + 16),
                     (int64_t)get64(frame->data + 24)};
    if (window_take_receipt(&self->window, &taken, clock_steady())) return send_waiting(self);
    return fail(NCS_PROTOCOL, "a receipt that was not asked for");
}

ncs_status multiplexer_receive(multiplexer *self, message_parts message, message_parts *whole) {
    const blob *head = message.head;
    *whole = (message_parts){NULL, NULL};
    if (self->is_client && self->state == UNDECIDED && !frame_is(head, FRAME_PROBE)) {
        ncs_status status = take_welcome(self, head);
        if (status) return status;
    }
    if (self->state == AGREED && frame_is(head, FRAME_PIECE))
        return reassembly_add(&self->incoming, message, whole);
    if (self->state == AGREED &&
        (frame_is(head, FRAME_RECEIPT_REQUEST) || frame_is(head, FRAME_RECEIPT)))
        return take_receipt(self, head);
    *whole =
        (message_parts){blob_retain(message.head), message.tail ? blob_retain(message.tail) : NULL};
    return NCS_OK;
}

/* Making and freeing */

static multiplexer *multiplexer_new(multiplexer_output *output, void *user, size_t largest) {
    multiplexer *self = malloc(sizeof *self);
    if (!self) return NULL;
    *self = (multiplexer){.output = output,
                          .user = user,
                          .window = window_initial(),
                          .incoming = {.largest = largest, .limit = REASSEMBLY_LIMIT}};
    list_init(&self->turns);
    list_init(&self->incoming.partial);
    return self;
}

multiplexer *multiplexer_for_client(multiplexer_output *output, void *user) {
    multiplexer *self = multiplexer_new(output, user, LARGEST_FROM_DAEMON);
    if (self) self->is_client = true;
    return self;
}

multiplexer *multiplexer_for_daemon(multiplexer_output *output, void *user, uint64_t limit) {
    multiplexer *self = multiplexer_new(output, user, FRAME_MAX_SIZE);
    if (self) self->limit = limit;
    return self;
}

void multiplexer_set_largest(multiplexer *self, size_t size) {
    self->incoming.largest = size;
}

void multiplexer_free(multiplexer **self) {
    if (!*self) return;
    while (table_count(&(*self)->queues)) dequeue(*self, table_first(&(*self)->queues));
    reassembly_clear(&(*self)->incoming);
    free(*self);
    *self = NULL;
}

bool multiplexer_is_agreed(const multiplexer *self) {
    return self->state == AGREED;
}

size_t multiplexer_waiting(const multiplexer *self) {
    return self->waiting_bytes;
}
