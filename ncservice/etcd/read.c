/* Reading rows: a page of heads, and then the pieces of those that are wanted. */
#include "ncservice/etcd/read.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "ncservice/etcd/scan.h"

/* About the most that one answer brings in pieces. */
#define ANSWER_BYTES (2 * MIB)

/* A piece that is missing or short leaves zeros, so that damage costs only the blob that it hits.
 */
static bool make_room(head *row) {
    size_t missing = row->record_size - MIN(row->record_size, row->record.size);
    uint8_t *room = missing ? buffer_extend(&row->record, missing) : NULL;
    if (room) memset(room, 0, missing);
    return !row->record.failed;
}

static void place_piece(head *row, size_t index, const buffer *piece) {
    if (index >= layout_piece_count(row->record_size) || !piece->size) return;
    size_t at = LAYOUT_HEAD_SIZE + index * LAYOUT_PIECE_SIZE;
    memcpy(row->record.data + at, piece->data,
           MIN(piece->size, MIN(row->record_size - at, LAYOUT_PIECE_SIZE)));
}

static ncs_status fetch_pieces(txn_client *from, head *rows, size_t count) {
    size_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        if (!make_room(&rows[i])) return fail_memory();
        largest = MAX(largest, rows[i].record_size);
    }
    if (largest <= LAYOUT_HEAD_SIZE) return NCS_OK;
    key_name next = layout_piece(rows[0].key, 0),
             end = layout_piece(key_after(rows[count - 1].key), 0);
    ncs_status status = NCS_OK;
    head *row = rows;
    for (bool more = true; more && !status;) {
        json_t *answer = NULL;
        txn_range(from, next.text, end.text, ANSWER_BYTES / MIN(largest, LAYOUT_PIECE_SIZE));
        status = txn_read(from, &answer);
        const json_t *found = txn_found(answer, 0, &more);
        for (size_t i = 0; !status && i < json_array_size(found); i++) {
            storage_key key = {0};
            size_t index = 0;
            buffer piece = {0};
            status = txn_take(from, json_array_get(found, i), &key, &index, &piece);
            while (row < rows + count - 1 && key_compare(&row->key, &key) < 0) row++;
            if (!status && key_compare(&row->key, &key) == 0) place_piece(row, index, &piece);
            next = layout_piece(key, index + 1);
            buffer_free(&piece);
        }
        json_decref(answer);
    }
    return status;
}

/* Shows the first `count` rows of the page, holding only a few large ones at a time. */
static ncs_status show_rows(txn_client *from, head *rows, size_t count, store_visitor *visit,
                            void *user) {
    ncs_status status = NCS_OK;
    for (size_t at = 0, end = 0; !status && at < count;) {
        for (size_t bytes = 0; end < count && bytes < ANSWER_BYTES;)
            bytes += rows[end++].record_size;
        status = fetch_pieces(from, rows + at, end - at);
        for (; !status && at < end; at++) {
            storage_row row;
            status = layout_unpack(&rows[at].key, &rows[at].record, &row);
            buffer_free(&rows[at].record);
            if (!status) status = visit(user, &row);
            backend_release_row(&row);
        }
    }
    return status;
}

ncs_status etcd_read_state(txn_client *from, storage_key first, store_visitor *visit, void *user) {
    scan heads = {.rest = {.from = first, .until.channel = UINT64_MAX}};
    ncs_status status = NCS_OK;
    while (!status && !scan_is_over(&heads)) {
        status = scan_next(&heads, from, SCAN_PAGE);
        if (!status) status = show_rows(from, heads.heads, heads.count, visit, user);
    }
    scan_free(&heads);
    return status;
}

static ncs_status keep_row(void *user, const storage_row *row) {
    buffer *rows = user;
    buffer_append(rows, row, sizeof *row);
    if (rows->failed) return fail_memory();
    if (row->value) blob_retain(row->value);
    if (row->payload) blob_retain(row->payload);
    return NCS_OK;
}

typedef struct progress {
    size_t ids, bytes;
    uint64_t last_id;
} progress;

/* How many rows of the page the job still takes. */
static size_t count_wanted(const storage_job *job, const scan *page, progress *read) {
    for (size_t i = 0; i < page->count; i++) {
        const head *each = &page->heads[i];
        if (read->ids == 0 || each->key.id != read->last_id) {
            if (read->ids && (read->ids >= job->max_ids || read->bytes >= job->max_bytes)) return i;
            read->ids++;
            read->last_id = each->key.id;
        }
        read->bytes += layout_row_size(&each->key, &each->record);
    }
    return page->count;
}

ncs_status etcd_read_batches(txn_client *from, const accounts *channels, storage_job *job) {
    key_span rest = key_span_of_ids(
        (storage_key){job->from.channel, STORAGE_BATCH, job->from.id, 0}, job->until);
    scan heads = {0};
    buffer rows = {0};
    progress read = {0};
    ncs_status status = NCS_OK;
    bool stopped = false;
    /* The first page is short, as a few large batches may be all that is wanted. */
    for (size_t limit = MIN(job->max_ids, 62) + 2; !status && !stopped;) {
        if (scan_is_over(&heads) && !accounts_next_visible(channels, &rest, &heads.rest)) break;
        status = scan_next(&heads, from, limit);
        if (status) break;
        size_t wanted = count_wanted(job, &heads, &read);
        stopped = wanted < heads.count;
        status = show_rows(from, heads.heads, wanted, keep_row, &rows);
        if (heads.count == limit) limit = MIN(4 * limit, SCAN_PAGE);
    }
    scan_free(&heads);
    storage_row *all = (storage_row *)(void *)rows.data;
    size_t count = rows.size / sizeof *all;
    if (status) {
        for (size_t i = 0; i < count; i++) backend_release_row(&all[i]);
        buffer_free(&rows);
        return status;
    }
    job->rows = all;
    job->row_count = count;
    job->complete = !stopped;
    return NCS_OK;
}
