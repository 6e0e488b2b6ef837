/* Collecting rows into pages, and reading batches channel by channel. */
#include "ncservice/row_copy.h"

#include <stdlib.h>

/* What etcd is taken to spend on a row besides its value and payload. */
enum { ROW_OVERHEAD = 256 };

static size_t size_of(const blob *bytes) {
    return bytes ? bytes->size : 0;
}

ncs_status row_page_add(row_page *self, const storage_row *row) {
    if (!row->value || (row->damaged && row->key.kind != STORAGE_BATCH)) return NCS_OK;
    storage_change put = {.row = {row->key, row->value, row->payload, false}};
    buffer_append(&self->changes, &put, sizeof put);
    if (self->changes.failed) return fail_memory();
    blob_retain(row->value);
    if (row->payload) blob_retain(row->payload);
    self->count++;
    self->bytes += size_of(row->value) + size_of(row->payload);
    return NCS_OK;
}

storage_job row_page_write(const row_page *self) {
    return (storage_job){.changes = (storage_change *)(void *)self->changes.data,
                         .change_count = self->count};
}

const storage_row *row_page_at(const row_page *self, size_t index) {
    return &row_page_write(self).changes[index].row;
}

void row_page_clear(row_page *self) {
    for (size_t i = 0; i < self->count; i++) backend_release_row(row_page_at(self, i));
    buffer_free(&self->changes);
    *self = (row_page){0};
}

uint64_t row_page_weight(const row_page *self) {
    return self->bytes + (uint64_t)self->count * ROW_OVERHEAD;
}

static size_t channel_count(const batch_walk *self) {
    return self->channels.size / sizeof(uint64_t);
}

static uint64_t channel_at(const batch_walk *self, size_t index) {
    return ((const uint64_t *)(const void *)self->channels.data)[index];
}

ncs_status batch_walk_note(batch_walk *self, const storage_row *row) {
    size_t count = channel_count(self);
    if (!count || channel_at(self, count - 1) != row->key.channel)
        buffer_append(&self->channels, &row->key.channel, sizeof(uint64_t));
    return self->channels.failed ? fail_memory() : NCS_OK;
}

bool batch_walk_is_over(const batch_walk *self) {
    return self->done == channel_count(self);
}

uint64_t batch_walk_channel(const batch_walk *self) {
    return channel_at(self, self->done);
}

storage_job batch_walk_read(const batch_walk *self, size_t max_ids, size_t max_bytes) {
    return (storage_job){.from = {batch_walk_channel(self), STORAGE_BATCH, self->next_id, 0},
                         .until = INT64_MAX,
                         .max_ids = max_ids,
                         .max_bytes = max_bytes};
}

ncs_status batch_walk_take(batch_walk *self, storage_job *read, ncs_status status, row_page *page) {
    for (size_t i = 0; i < read->row_count; i++) {
        if (!status) status = row_page_add(page, &read->rows[i]);
        self->next_id = read->rows[i].key.id + 1;
        backend_release_row(&read->rows[i]);
    }
    free(read->rows);
    if (read->complete) {
        self->done++;
        self->next_id = 0;
    }
    return status;
}

ncs_status run_job_now(store *file, storage_job *job) {
    storage *jobs = store_storage(file);
    jobs->submit(jobs, job);
    store_take(file, true);
    return job->outcome.status ? failure_restore(&job->outcome) : NCS_OK;
}
