/* Making rows, running jobs and checking what comes back. */
#include "tests/unit/store/jobs.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

static blob *make_bytes(storage_key key, size_t size) {
    blob *bytes = blob_new(size);
    assert_non_null(bytes);
    uint64_t state = key.channel << 48 ^ (uint64_t)key.kind << 40 ^ key.part << 32 ^ key.id;
    state ^= size << 16;
    for (size_t at = 0; at < size; at += sizeof state) {
        state = state * UINT64_C(6364136223846793005) + 1;
        memcpy(bytes->data + at, &state, MIN(sizeof state, size - at));
    }
    return bytes;
}

storage_key batch_key(uint64_t channel, uint64_t id) {
    return (storage_key){channel, STORAGE_BATCH, id, 0};
}

storage_change put(storage_key key, size_t payload_size) {
    blob *payload = payload_size == NO_PAYLOAD ? NULL : make_bytes(key, payload_size);
    return (storage_change){.row = {key, make_bytes(key, VALUE_SIZE), payload, false}};
}

storage_change erase(storage_key from, uint64_t until) {
    return (storage_change){.row.key = from, .until = until};
}

static void release_row(const storage_row *row) {
    blob_release(row->value);
    blob_release(row->payload);
}

static ncs_status run(backend *on, storage_job *job) {
    on->storage->submit(on->storage, job);
    assert_ptr_equal(on->take(on), job);
    on->used = job->used;
    on->outcome = job->outcome;
    return job->outcome.status;
}

ncs_status write_changes(backend *to, storage_change *changes, size_t count) {
    storage_job job = {.changes = changes, .change_count = count};
    ncs_status status = run(to, &job);
    for (size_t i = 0; i < count; i++) release_row(&changes[i].row);
    return status;
}

ncs_status write_batches(backend *to, uint64_t from, uint64_t until, size_t payload_size) {
    storage_change *changes = calloc(until - from, sizeof *changes);
    if (!changes) return NCS_NO_MEMORY;
    for (uint64_t i = 0; i < until - from; i++)
        changes[i] = put(batch_key(1, from + i), payload_size);
    ncs_status status = write_changes(to, changes, until - from);
    free(changes);
    return status;
}

storage_job read_batches(backend *from, storage_key first, uint64_t until, size_t max_ids,
                         size_t max_bytes) {
    storage_job job = {.from = first, .until = until, .max_ids = max_ids, .max_bytes = max_bytes};
    if (run(from, &job)) fail_msg("%s", job.outcome.text);
    return job;
}

storage_job read_channel(backend *from, uint64_t channel) {
    storage_job job = read_batches(from, batch_key(channel, 0), ALL_IDS, SIZE_MAX, SIZE_MAX);
    assert_true(job.complete);
    return job;
}

void release_rows(storage_job *job) {
    for (size_t i = 0; i < job->row_count; i++) release_row(&job->rows[i]);
    free(job->rows);
}

void settle(backend *on) {
    int64_t deadline = clock_steady() + 60 * SECOND;
    while (read_batches(on, batch_key(0, 0), 0, 0, 0).freeing) {
        assert_true(clock_steady() < deadline);
        poll(NULL, 0, 5);
    }
}

uint64_t used_by(backend *on, uint64_t channel) {
    return on->storage->used_by(on->storage, channel);
}

static bool same_bytes(const blob *one, const blob *other) {
    if (!one || !other) return one == other;
    return one->size == other->size && memcmp(one->data, other->data, one->size) == 0;
}

void assert_row(const storage_row *row, storage_key key, size_t payload_size) {
    assert_int_equal(row->key.channel, key.channel);
    assert_int_equal(row->key.kind, key.kind);
    assert_int_equal(row->key.id, key.id);
    assert_int_equal(row->key.part, key.part);
    assert_false(row->damaged);
    storage_row wanted = put(key, payload_size).row;
    assert_true(same_bytes(row->value, wanted.value));
    assert_true(same_bytes(row->payload, wanted.payload));
    release_row(&wanted);
}

void assert_batches(backend *in, uint64_t from, uint64_t until, size_t payload_size) {
    storage_job job = read_channel(in, 1);
    assert_int_equal(job.row_count, until - from);
    for (size_t i = 0; i < job.row_count; i++)
        assert_row(&job.rows[i], batch_key(1, from + i), payload_size);
    release_rows(&job);
}
