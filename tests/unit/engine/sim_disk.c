/* A storage in memory. */
#include "tests/unit/engine/sim_disk.h"

#include <string.h>

#include "base/macros.h"
#include "tests/unit/unit.h"

static storage_row *rows_of(const sim_disk *self, size_t *count) {
    *count = self->rows.size / sizeof(storage_row);
    return (storage_row *)(void *)self->rows.data;
}

const storage_row *disk_row(const sim_disk *self, size_t index) {
    size_t count;
    const storage_row *all = rows_of(self, &count);
    return index < count ? &all[index] : NULL;
}

static size_t size_of(const storage_row *row) {
    return row->value->size + (row->payload ? row->payload->size : 0);
}

uint64_t disk_used(const sim_disk *self) {
    uint64_t used = 0;
    const storage_row *each;
    for (size_t i = 0; (each = disk_row(self, i)); i++) used += size_of(each);
    return used;
}

size_t disk_count(const sim_disk *self, storage_kind kind) {
    size_t count = 0;
    const storage_row *each;
    for (size_t i = 0; (each = disk_row(self, i)); i++) count += each->key.kind == kind;
    return count;
}

static bool is_before(storage_key one, storage_key other) {
    if (one.channel != other.channel) return one.channel < other.channel;
    if (one.kind != other.kind) return one.kind < other.kind;
    return one.id != other.id ? one.id < other.id : one.part < other.part;
}

/* The index of the first row that is not before the key. */
static size_t seek(const sim_disk *self, storage_key key) {
    size_t index = 0;
    for (const storage_row *each; (each = disk_row(self, index)) && is_before(each->key, key);)
        index++;
    return index;
}

static storage_row share_row(const storage_row *row) {
    return (storage_row){.key = row->key,
                         .value = blob_retain(row->value),
                         .payload = row->payload ? blob_retain(row->payload) : NULL,
                         .damaged = row->damaged};
}

/* Puts `row`, or nothing, in place of the rows with indexes from `first` to just before `end`. */
static void replace(sim_disk *self, size_t first, size_t end, const storage_row *row) {
    size_t count, added = row != NULL;
    assert_non_null(buffer_extend(&self->rows, sizeof *row));
    storage_row *all = rows_of(self, &count);
    for (size_t i = first; i < end; i++) {
        blob_release(all[i].value);
        blob_release(all[i].payload);
    }
    size_t following = count - 1 - end;
    memmove(all + first + added, all + end, following * sizeof *all);
    if (row) all[first] = share_row(row);
    self->rows.size = (first + added + following) * sizeof *all;
}

static void make_change(sim_disk *self, const storage_change *change) {
    storage_key from = change->row.key, until = from;
    if (change->row.value)
        until.part++;
    else if (from.kind == STORAGE_ANY)
        until.channel++;
    else
        until.id = change->until;
    replace(self, seek(self, from), seek(self, until), change->row.value ? &change->row : NULL);
}

static void read_rows(sim_disk *self, storage_job *job) {
    storage_key until = job->from;
    until.id = job->until;
    size_t next = seek(self, job->from), end = seek(self, until), ids = 0, bytes = 0;
    buffer found = {0};
    for (uint64_t last = UINT64_MAX; next < end; next++) {
        const storage_row *each = disk_row(self, next);
        if (each->key.id != last && (ids++ >= job->max_ids || bytes >= job->max_bytes)) break;
        self->rows_read += each->key.id != last;
        last = each->key.id;
        bytes += size_of(each);
        storage_row copy = share_row(each);
        buffer_append(&found, &copy, sizeof copy);
    }
    assert_false(found.failed);
    job->rows = (storage_row *)(void *)found.data;
    job->row_count = found.size / sizeof *job->rows;
    job->complete = next >= end;
}

storage_job *disk_work(sim_disk *self) {
    storage_job *job = LIST_POP(&self->jobs, storage_job, link);
    if (!job) return NULL;
    bool fails = self->failing & 1, applies = !fails || self->applied & 1;
    self->failing >>= 1;
    self->applied >>= 1;
    if (!job->change_count && !fails) read_rows(self, job);
    for (size_t i = 0; i < job->change_count && applies; i++) {
        make_change(self, &job->changes[i]);
        if (!fails && self->on_safe && job->changes[i].row.value)
            self->on_safe(&job->changes[i].row);
    }
    if (fails) job->outcome = (failure){.status = NCS_FULL, .text = "the disk fails"};
    job->used = disk_used(self);
    return job;
}

static void submit(storage *base, storage_job *job) {
    list_append(&OWNER_OF(base, sim_disk, storage)->jobs, &job->link);
}

static uint64_t used_by(storage *base, uint64_t channel) {
    const sim_disk *self = OWNER_OF(base, sim_disk, storage);
    uint64_t used = 0;
    const storage_row *each;
    for (size_t i = 0; (each = disk_row(self, i)); i++)
        if (each->key.channel == channel) used += size_of(each);
    return used;
}

void disk_init(sim_disk *self) {
    *self = (sim_disk){.storage = {.submit = submit, .used_by = used_by}};
    list_init(&self->jobs);
}

void disk_clear(sim_disk *self) {
    replace(self, 0, self->rows.size / sizeof(storage_row), NULL);
    buffer_free(&self->rows);
}
