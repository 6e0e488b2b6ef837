/* Applies a set of changes to etcd atomically, through a write-ahead log if it exceeds one
 * transaction. */
#include "ncservice/etcd/intent_log.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "base/macros.h"
#include "ncservice/etcd/operation.h"
#include "ncservice/etcd/staging.h"

/* The second is the first name after all of the log's. */
#define LOG_KEYS "log/"
#define LOG_KEYS_END "log0"

enum { LOG_PIECE_SIZE = 1024 * 1024 };

/* More than protobuf spends on framing an operation. */
enum { FRAMING = 32 };

void intent_put(intent *self, key_name name, const void *value, size_t size) {
    operation_put(&self->operations, name.text, value, size);
}

void intent_put_new_piece(intent *self, key_name name, const void *value, size_t size) {
    operation_put(&self->new_pieces, name.text, value, size);
}

void intent_delete(intent *self, key_name from, key_name until) {
    operation_delete(&self->operations, from.text, until.text);
}

/* Where the transaction that starts at `at` ends. It leaves room to delete the log. */
static size_t step_end(const txn_client *to, const buffer *all, size_t at) {
    size_t bytes = 0, overhead = 2 * strlen(to->root) + FRAMING;
    for (size_t count = 0; at < all->size && count < TXN_MAX_OPERATIONS - 1; count++) {
        size_t next = operation_at(all, at).next;
        bytes += next - at + overhead;
        if (count && bytes > TXN_MAX_BYTES) break;
        at = next;
    }
    return at;
}

/* Applies the operations. The last transaction stores `used` and deletes the log. */
static ncs_status carry_out(txn_client *to, const buffer *all, uint64_t used) {
    for (size_t at = 0;;) {
        for (size_t end = step_end(to, all, at); at < end;) {
            operation each = operation_at(all, at);
            if (each.letter == OPERATION_PUT)
                txn_put(to, each.name, each.bytes, each.size);
            else
                txn_delete(to, each.name, (const char *)each.bytes);
            at = each.next;
        }
        if (at == all->size) break;
        ncs_status status = txn_write(to, to->serial);
        if (status) return status;
    }
    if (to->serial.log_pieces) txn_delete(to, LOG_KEYS, LOG_KEYS_END);
    return txn_write(to, (serial_state){.used = used});
}

static key_name log_piece(uint64_t index) {
    key_name name;
    snprintf(name.text, sizeof name.text, LOG_KEYS "%08" PRIx64, index);
    return name;
}

static uint64_t log_sum(const buffer *all) {
    return XXH3_64bits(all->data, all->size) | 1;
}

/* The transaction with the last piece commits the whole log. */
static ncs_status write_log(txn_client *to, const buffer *all, uint64_t used) {
    ncs_status status = NCS_OK;
    for (size_t at = 0, index = 0; !status && at < all->size; at += LOG_PIECE_SIZE) {
        size_t size = MIN(all->size - at, LOG_PIECE_SIZE);
        txn_put(to, log_piece(index++).text, all->data + at, size);
        status = txn_write(to, at + size < all->size ? (serial_state){to->serial.used, index, 0}
                                                     : (serial_state){used, index, log_sum(all)});
    }
    return status;
}

/* Sends them ahead, or adds them to the other operations. */
static ncs_status place_new_pieces(intent *self, txn_client *to) {
    const buffer *pieces = &self->new_pieces;
    if (pieces->failed || self->operations.failed) return fail_memory();
    ncs_status status = NCS_OK;
    if (pieces->size > STAGING_BYTES) {
        to->has_staged = true;
        status = staging_write(to, pieces, &self->operations);
    } else {
        buffer_append(&self->operations, pieces->data, pieces->size);
    }
    return !status && self->operations.failed ? fail_memory() : status;
}

ncs_status intent_commit(intent *self, txn_client *to) {
    const buffer *all = &self->operations;
    uint64_t used = to->serial.used - MIN(to->serial.used, self->freed) + self->added;
    ncs_status status = place_new_pieces(self, to);
    bool logged = !status && step_end(to, all, 0) < all->size;
    if (logged) status = write_log(to, all, used);
    if (!status && all->size) status = carry_out(to, all, used);
    if (!status) to->has_staged = false;
    to->garbage += self->freed + (logged ? all->size : 0);
    intent_free(self);
    return status;
}

void intent_free(intent *self) {
    buffer_free(&self->operations);
    buffer_free(&self->new_pieces);
    *self = (intent){0};
}

static ncs_status read_log(txn_client *from, buffer *all) {
    for (uint64_t index = 0; index < from->serial.log_pieces; index++) {
        json_t *answer = NULL;
        txn_range(from, log_piece(index).text, NULL, 1);
        ncs_status status = txn_read(from, &answer);
        if (status) return status;
        const json_t *piece = json_array_get(txn_found(answer, 0, NULL), 0);
        gateway_read_bytes(piece, "value", all);
        json_decref(answer);
        if (!piece) break;
    }
    if (all->failed) return fail_memory();
    return log_sum(all) == from->serial.log_sum ? NCS_OK : txn_fail_damaged(from, LOG_KEYS);
}

ncs_status intent_recover(txn_client *in) {
    if (!in->serial.log_pieces) return NCS_OK;
    buffer all = {0};
    ncs_status status = in->serial.log_sum ? read_log(in, &all) : NCS_OK;
    in->garbage += in->serial.log_pieces * LOG_PIECE_SIZE;
    if (!status) status = carry_out(in, &all, in->serial.used);
    buffer_free(&all);
    return status;
}

ncs_status intent_undo(txn_client *in) {
    if (!in->has_staged) return NCS_OK;
    /* This shuts out the pieces that are still on their way, and the write that would keep them. */
    ncs_status status = txn_write(in, in->serial);
    if (!status) status = staging_undo(in);
    if (!status) in->has_staged = false;
    return status;
}
