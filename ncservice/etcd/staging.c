/* Sends pieces with their markers, and deletes those that a failed write has left. */
#include "ncservice/etcd/staging.h"

#include <stdio.h>
#include <string.h>

#include "ncservice/etcd/operation.h"

/* A marker is an empty key, named as its piece with this in front. The second is the first name
 * after all of the markers'. */
#define MARKERS "staged/"
#define MARKERS_END "staged0"

/* A piece and its marker are two operations. */
enum { PIECES_PER_STEP = TXN_MAX_OPERATIONS / 2 };

typedef struct marker_name {
    char text[sizeof MARKERS + sizeof(key_name)];
} marker_name;

static marker_name marker_of(const char *piece) {
    marker_name name;
    snprintf(name.text, sizeof name.text, MARKERS "%s", piece);
    return name;
}

/* Takes one transaction's pieces, and returns where the next one's begin. */
static size_t fill(txn_client *to, buffer *write, const buffer *pieces, size_t first) {
    size_t at = first;
    for (size_t count = 0; at < pieces->size && count < PIECES_PER_STEP; count++) {
        operation piece = operation_at(pieces, at);
        if (count && piece.next - first > STAGING_BYTES) break;
        operation_put(write, piece.name, piece.bytes, piece.size);
        operation_put(write, marker_of(piece.name).text, NULL, 0);
        to->garbage += LAYOUT_KEY_WEIGHT;
        at = piece.next;
    }
    return at;
}

ncs_status staging_write(txn_client *to, const buffer *pieces, buffer *commit) {
    ncs_status status = NCS_OK;
    for (size_t at = 0; !status && at < pieces->size;) {
        buffer writes[TXN_MAX_TOGETHER] = {0};
        size_t count = 0;
        while (count < TXN_MAX_TOGETHER && at < pieces->size)
            at = fill(to, &writes[count++], pieces, at);
        status = txn_write_together(to, writes, count);
        while (count) buffer_free(&writes[--count]);
    }
    operation_delete(commit, MARKERS, MARKERS_END);
    return status;
}

static ncs_status read_marker(const txn_client *in, const json_t *found, storage_key *key,
                              size_t *index) {
    buffer name = {0};
    gateway_read_bytes(found, "key", &name);
    buffer_append(&name, "", 1);
    const char *text = (const char *)name.data;
    ncs_status status = name.failed ? fail_memory() : NCS_OK;
    if (!status &&
        !layout_parse(text + strnlen(text, strlen(in->root) + strlen(MARKERS)), key, index))
        status = txn_fail_foreign(text);
    buffer_free(&name);
    return status;
}

static ncs_status delete_pieces(txn_client *in, const json_t *markers) {
    storage_key keys[PIECES_PER_STEP] = {0};
    size_t indexes[PIECES_PER_STEP] = {0}, count = MIN(json_array_size(markers), PIECES_PER_STEP);
    for (size_t i = 0; i < count; i++) {
        ncs_status status = read_marker(in, json_array_get(markers, i), &keys[i], &indexes[i]);
        if (status) return status;
    }
    for (size_t i = 0; i < count; i++) {
        key_name piece = layout_piece(keys[i], indexes[i]),
                 next = layout_piece(keys[i], indexes[i] + 1);
        txn_delete(in, piece.text, next.text);
        txn_delete(in, marker_of(piece.text).text, marker_of(next.text).text);
        in->garbage += LAYOUT_PIECE_SIZE;
    }
    return count ? txn_write(in, in->serial) : NCS_OK;
}

ncs_status staging_undo(txn_client *in) {
    ncs_status status = NCS_OK;
    for (bool more = true; more && !status;) {
        json_t *answer = NULL;
        txn_range(in, MARKERS, MARKERS_END, PIECES_PER_STEP);
        status = txn_read(in, &answer);
        if (!status) status = delete_pieces(in, txn_found(answer, 0, &more));
        json_decref(answer);
    }
    return status;
}
