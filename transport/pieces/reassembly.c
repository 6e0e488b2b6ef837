/* Copying pieces into the messages that they belong to. */
#include "transport/pieces/reassembly.h"

#include <stdlib.h>
#include <string.h>

#include "schemas/batch.h"

enum { HANDLE_AT = 4, HEAD_SIZE_AT = 8, TAIL_SIZE_AT = 12 };

typedef struct partial_message {
    list in_reassembly;
    uint32_t handle;
    message_parts parts;
    size_t filled;
} partial_message;

void piece_write_header(uint8_t *at, uint32_t handle, message_parts whole) {
    put32(at, FRAME_PIECE);
    put32(at + HANDLE_AT, handle);
    put32(at + HEAD_SIZE_AT, (uint32_t)whole.head->size);
    put32(at + TAIL_SIZE_AT, whole.tail ? (uint32_t)whole.tail->size : 0);
}

static ncs_status malformed(void) {
    return fail(NCS_PROTOCOL, "a malformed piece of a message");
}

static ncs_status find_or_begin(reassembly *self, const uint8_t *header, partial_message **found) {
    uint32_t handle = get32(header + HANDLE_AT);
    LIST_EACH (each, &self->partial, partial_message, in_reassembly) {
        *found = each;
        if (each->handle == handle) return NCS_OK;
    }
    size_t head_size = get32(header + HEAD_SIZE_AT), tail_size = get32(header + TAIL_SIZE_AT);
    if (!head_size || head_size > self->largest || tail_size > self->largest - head_size ||
        !reassembly_has_room(self->count, self->bytes, head_size + tail_size, self->limit))
        return malformed();
    message_parts parts = {blob_new(head_size), tail_size ? blob_new(tail_size) : NULL};
    *found = parts.head && (parts.tail || !tail_size) ? malloc(sizeof **found) : NULL;
    if (!*found) {
        message_release(parts);
        return fail_memory();
    }
    **found = (partial_message){.handle = handle, .parts = parts};
    list_append(&self->partial, &(*found)->in_reassembly);
    self->count++;
    self->bytes += reassembly_weight(head_size + tail_size);
    return NCS_OK;
}

static message_parts take_out(reassembly *self, partial_message *done) {
    message_parts parts = done->parts;
    self->count--;
    self->bytes -= reassembly_weight(message_size(parts));
    list_remove(&done->in_reassembly);
    free(done);
    return parts;
}

ncs_status reassembly_add(reassembly *self, message_parts piece, message_parts *whole) {
    if (piece.head->size < PIECE_HEADER_SIZE) return malformed();
    partial_message *message = NULL;
    ncs_status status = find_or_begin(self, piece.head->data, &message);
    if (status) return status;
    const uint8_t *bytes = piece.tail ? piece.tail->data : piece.head->data + PIECE_HEADER_SIZE;
    size_t size = piece.tail ? piece.tail->size : piece.head->size - PIECE_HEADER_SIZE;
    bool in_head = message->filled < message->parts.head->size;
    blob *part = in_head ? message->parts.head : message->parts.tail;
    size_t offset = message->filled - (in_head ? 0 : message->parts.head->size);
    if (!size || size > part->size - offset) return malformed();
    memcpy(part->data + offset, bytes, size);
    message->filled += size;
    if (message->filled == message_size(message->parts)) *whole = take_out(self, message);
    return NCS_OK;
}

void reassembly_clear(reassembly *self) {
    LIST_EACH (each, &self->partial, partial_message, in_reassembly)
        message_release(take_out(self, each));
}
