/* What copying rows from one store to another takes, in either direction: a page of rows to write,
 * and a walk through the batches of all channels. Both start zeroed. */
#ifndef NCSERVICE_ROW_COPY_H
#define NCSERVICE_ROW_COPY_H

#include "ncservice/store/store.h"

typedef struct row_page {
    buffer changes; /* storage_change, each with references to its blobs */
    size_t count, bytes;
} row_page;

/* Keeps the row. Of a damaged one it keeps at most a batch's value, which tells what was lost. */
ncs_status row_page_add(row_page *self, const storage_row *row);
const storage_row *row_page_at(const row_page *self, size_t index);
storage_job row_page_write(const row_page *self);
void row_page_clear(row_page *self);

/* About what its rows take in etcd, before compression. */
uint64_t row_page_weight(const row_page *self);

typedef struct batch_walk {
    buffer channels; /* their ids, in rising order */
    size_t done;     /* how many of them have been read to the end */
    uint64_t next_id;
} batch_walk;

/* Takes the rows that are not batches in key order, to learn the channels from them. */
ncs_status batch_walk_note(batch_walk *self, const storage_row *row);
bool batch_walk_is_over(const batch_walk *self);

/* The channel that it has come to, and the next read. */
uint64_t batch_walk_channel(const batch_walk *self);
storage_job batch_walk_read(const batch_walk *self, size_t max_ids, size_t max_bytes);

/* Takes that job over once it has run with `status`, and moves its rows to the page. */
ncs_status batch_walk_take(batch_walk *self, storage_job *read, ncs_status status, row_page *page);

/* Does a job on a store in a file that has no other, and waits for it. */
ncs_status run_job_now(store *file, storage_job *job);

#endif
