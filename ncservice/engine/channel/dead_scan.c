/* Putting together a page of dead letters from the rows on disk and the changes not yet stored. */
#include "ncservice/engine/channel/dead_scan.h"

enum { PAGE_BYTES = 1024 * 1024 };

static void add_row(dead_scan *self, uint64_t id, blob *value) {
    self->rows[self->count++] = (struct dead_row){id, value ? blob_retain(value) : NULL};
}

static void finish(dead_scan *self, dead_letters *letters, ncs_status status) {
    blob *values[DEAD_PAGE_ROWS];
    size_t count = self->count;
    for (size_t i = 0; i < count; i++) values[i] = self->rows[i].value;
    self->done(self, letters, status);
    for (size_t i = 0; i < count; i++) blob_release(values[i]);
}

static void read_memory(dead_scan *self, const dead_letters *letters) {
    uint64_t until = MIN(self->until, self->from + DEAD_PAGE_ROWS);
    size_t bytes = 0;
    for (self->next = self->from; self->next < until && bytes < PAGE_BYTES; self->next++) {
        blob *value = NULL;
        if (!dead_letters_find_changed(letters, self->next, &value) || !value) continue;
        add_row(self, self->next, value);
        bytes += value->size;
    }
}

static void take_rows(dead_scan *self, const dead_letters *letters) {
    const storage_job *job = &self->read.job;
    self->from_disk = true;
    self->next = self->from + 1;
    for (size_t i = 0; i < job->row_count && self->count < DEAD_PAGE_ROWS; i++) {
        const storage_row *row = &job->rows[i];
        blob *value = row->value;
        if (!dead_letters_find_changed(letters, row->key.id, &value) || value)
            add_row(self, row->key.id, value);
        self->next = MAX(self->next, row->key.id + 1);
    }
    if (job->complete) self->next = job->until;
}

static void on_read(engine_read *read) {
    dead_scan *self = OWNER_OF(read, dead_scan, read);
    dead_letters *letters = read->owner;
    failure result = read->job.outcome;
    bool again = letters && !result.status && self->revives && !self->all_stored;
    if (letters) {
        letters->read = NULL;
        subscriber_wake(letters->owner);
    }
    if (letters && !result.status && !again) take_rows(self, letters);
    engine_read_free_rows(read);
    if (again)
        dead_scan_start(self, letters);
    else
        finish(self, letters, result.status ? failure_restore(&result) : NCS_OK);
}

void dead_scan_start(dead_scan *self, dead_letters *letters) {
    const backlog *home = letters->owner->queue.backlog;
    const store_writer *writer = backlog_writer(home);
    self->revives &= home->keeps_events;
    if (letters->read || home->service->stopping) {
        finish(self, letters, fail(NCS_BUSY, "another request is reading these dead letters"));
    } else if (self->revives && writer->trouble.status) {
        finish(self, letters,
               fail(NCS_FULL, "the service cannot write to its store: %s", writer->trouble.text));
    } else if (self->from >= letters->stored_until && !self->revives) {
        read_memory(self, letters);
        finish(self, letters, NCS_OK);
    } else {
        self->all_stored = letters->stored_until == letters->next_id;
        self->read = (engine_read){
            .job = {.from = backlog_key(home, STORAGE_BATCH, self->from),
                    .until = self->revives ? self->until : MIN(self->until, letters->stored_until),
                    .max_ids = DEAD_PAGE_ROWS,
                    .max_bytes = PAGE_BYTES},
            .owner = letters,
            .finish = on_read};
        letters->read = &self->read;
        writer->storage->submit(writer->storage, &self->read.job);
    }
}
