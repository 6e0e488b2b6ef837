/* What storage.h promises, whatever lies behind it. */
#include "tests/unit/store/contract.h"

#include <stdlib.h>
#include <string.h>

static storage_key part_key(uint64_t id, uint64_t part) {
    return (storage_key){1, STORAGE_BATCH, id, part};
}

static void rows_come_back_as_written_in_key_order(void **state) {
    backend *on = *state;
    assert_int_equal(WRITE(on, put(part_key(7, INT64_MAX), 0), put(part_key(7, 0), NO_PAYLOAD),
                           put(part_key(ALL_IDS - 1, 0), 1), put(part_key(0, 0), BATCH_SIZE),
                           put(batch_key(2, 3), 5), put((storage_key){1, STORAGE_LAST, 3, 0}, 5)),
                     NCS_OK);
    if (on->reopen) on->reopen(on);
    storage_job job = read_channel(on, 1);
    assert_int_equal(job.row_count, 4);
    assert_row(&job.rows[0], part_key(0, 0), BATCH_SIZE);
    assert_row(&job.rows[1], part_key(7, 0), NO_PAYLOAD);
    assert_row(&job.rows[2], part_key(7, INT64_MAX), 0);
    assert_row(&job.rows[3], part_key(ALL_IDS - 1, 0), 1);
    release_rows(&job);
}

static void an_empty_value_is_a_value(void **state) {
    assert_int_equal(WRITE(*state, {.row = {batch_key(1, 1), blob_new(0), NULL, false}}), NCS_OK);
    storage_job job = read_channel(*state, 1);
    assert_int_equal(job.row_count, 1);
    assert_false(job.rows[0].damaged);
    assert_int_equal(job.rows[0].value->size, 0);
    release_rows(&job);
}

static void changes_are_made_in_order(void **state) {
    assert_int_equal(write_batches(*state, 1, 4, 5000), NCS_OK);
    assert_int_equal(WRITE(*state, put(batch_key(1, 1), 9), erase(batch_key(1, 1), 3),
                           put(batch_key(1, 2), 70), put(batch_key(1, 2), NO_PAYLOAD),
                           put(batch_key(1, 3), NO_PAYLOAD)),
                     NCS_OK);
    assert_batches(*state, 2, 4, NO_PAYLOAD);
}

static void erasing_takes_all_parts_of_just_its_ids(void **state) {
    assert_int_equal(write_batches(*state, 0, 1000, 10), NCS_OK);
    assert_int_equal(WRITE(*state, put(part_key(0, 1), 10), put(part_key(699, 5), 10)), NCS_OK);
    assert_int_equal(WRITE(*state, erase(part_key(0, 3), 700), erase(batch_key(1, 800), 800),
                           erase(batch_key(1, 0), 0), erase(batch_key(2, 0), ALL_IDS),
                           erase((storage_key){1, STORAGE_SOURCE, 0, 0}, ALL_IDS),
                           erase(batch_key(1, 900), UINT64_MAX)),
                     NCS_OK);
    assert_batches(*state, 700, 900, 10);
}

static void expect_read(backend *from, uint64_t until, size_t max_ids, size_t max_bytes,
                        size_t rows, bool complete) {
    storage_job job = read_batches(from, batch_key(1, 2), until, max_ids, max_bytes);
    assert_int_equal(job.row_count, rows);
    assert_int_equal(job.complete, complete);
    if (rows) assert_row(&job.rows[0], batch_key(1, 2), 1000);
    release_rows(&job);
}

static void a_read_stops_at_its_limits_but_never_inside_an_id(void **state) {
    assert_int_equal(write_batches(*state, 1, 7, 1000), NCS_OK);
    assert_int_equal(WRITE(*state, put(part_key(3, 1), 1000)), NCS_OK);
    expect_read(*state, 2, SIZE_MAX, SIZE_MAX, 0, true);
    expect_read(*state, 5, SIZE_MAX, SIZE_MAX, 4, true);
    expect_read(*state, ALL_IDS, 2, SIZE_MAX, 3, false);
    expect_read(*state, ALL_IDS, SIZE_MAX, 1, 1, false);
    expect_read(*state, ALL_IDS, SIZE_MAX, 1500, 3, false);
}

typedef struct tour {
    const storage_key *keys;
    size_t count, seen;
} tour;

static ncs_status check_stop(void *user, const storage_row *row) {
    tour *self = user;
    if (self->seen == self->count) return NCS_LIMIT;
    assert_row(row, self->keys[self->seen++], 30);
    return NCS_OK;
}

static void a_visit_shows_all_but_batches_and_erased_channels(void **state) {
    backend *on = *state;
    const storage_key keys[] = {{1, STORAGE_CHANNEL, 0, 0},
                                {1, STORAGE_CONSUMER, 4, 0},
                                {1, STORAGE_CONSUMER, 4, 1},
                                {3, STORAGE_SOURCE, 1, 0}};
    assert_int_equal(WRITE(on, put(keys[3], 30), put(keys[2], 30), put(keys[0], 30),
                           put(keys[1], 30), put(batch_key(1, 1), 30), put(batch_key(2, 1), 30),
                           put((storage_key){2, STORAGE_CHANNEL, 0, 0}, 30),
                           put((storage_key){2, STORAGE_LAST, 9, 9}, 30)),
                     NCS_OK);
    assert_int_equal(WRITE(on, erase((storage_key){2, STORAGE_ANY, 0, 0}, 0)), NCS_OK);
    assert_batches(on, 1, 2, 30);
    storage_job job = read_channel(on, 2);
    assert_int_equal(job.row_count, 0);
    release_rows(&job);
    if (!on->reopen) return;

    on->reopen(on);
    tour whole = {keys, COUNT_OF(keys), 0}, cut_short = {keys, 2, 0};
    assert_int_equal(on->visit(on, check_stop, &whole), NCS_OK);
    assert_int_equal(whole.seen, COUNT_OF(keys));
    assert_int_equal(on->visit(on, check_stop, &cut_short), NCS_LIMIT);
}

static void jobs_are_done_and_handed_back_in_order(void **state) {
    enum { PAIRS = 16 };
    backend *on = *state;
    storage_change changes[PAIRS];
    storage_job writes[PAIRS], reads[PAIRS];
    for (size_t i = 0; i < PAIRS; i++) {
        changes[i] = put(batch_key(1, i), NO_PAYLOAD);
        writes[i] = (storage_job){.changes = &changes[i], .change_count = 1};
        reads[i] = (storage_job){
            .from = batch_key(1, 0), .until = ALL_IDS, .max_ids = PAIRS, .max_bytes = MIB};
        on->storage->submit(on->storage, &writes[i]);
        on->storage->submit(on->storage, &reads[i]);
    }
    for (size_t i = 0; i < PAIRS; i++) {
        assert_ptr_equal(on->take(on), &writes[i]);
        assert_ptr_equal(on->take(on), &reads[i]);
        assert_int_equal(reads[i].row_count, i + 1);
        blob_release(changes[i].row.value);
        release_rows(&reads[i]);
    }
    assert_null(on->take(on));
}

static void the_bytes_used_follow_the_rows(void **state) {
    backend *on = *state;
    assert_int_equal(write_batches(on, 0, 8, BATCH_SIZE), NCS_OK);
    assert_in_range(on->used, 7 * BATCH_SIZE, 10 * BATCH_SIZE);
    assert_int_equal(WRITE(on, erase(batch_key(1, 0), ALL_IDS)), NCS_OK);
    assert_int_equal(on->used, 0);
}

enum { MODEL_CHANNELS = 2, MODEL_IDS = 12, MODEL_PARTS = 2 };

/* The payload size of each batch that should be there. */
typedef struct model {
    bool present[MODEL_CHANNELS][MODEL_IDS][MODEL_PARTS];
    size_t sizes[MODEL_CHANNELS][MODEL_IDS][MODEL_PARTS];
} model;

static size_t draw(unsigned *seed, size_t bound) {
    return (size_t)rand_r(seed) % bound;
}

static storage_change draw_change(model *rows, unsigned *seed) {
    static const size_t sizes[] = {NO_PAYLOAD, 0, 951, 952, 953, 3000, 263096, 263097};
    size_t channel = draw(seed, MODEL_CHANNELS), id = draw(seed, MODEL_IDS),
           part = draw(seed, MODEL_PARTS), action = draw(seed, 30);
    storage_key key = {channel, STORAGE_BATCH, id, part};
    if (action == 0) {
        memset(rows->present[channel], 0, sizeof rows->present[channel]);
        return erase((storage_key){channel, STORAGE_ANY, 0, 0}, 0);
    }
    if (action < 8) {
        size_t until = id + draw(seed, 5);
        for (; id < MIN(until, MODEL_IDS); id++)
            memset(rows->present[channel][id], 0, sizeof rows->present[channel][id]);
        return erase(key, until);
    }
    rows->present[channel][id][part] = true;
    rows->sizes[channel][id][part] = sizes[draw(seed, COUNT_OF(sizes) - (action % 3 ? 2 : 0))];
    return put(key, rows->sizes[channel][id][part]);
}

static void assert_as_modelled(backend *on, const model *rows, size_t channel) {
    storage_job job = read_channel(on, channel);
    size_t count = 0;
    for (size_t id = 0; id < MODEL_IDS; id++) {
        for (size_t part = 0; part < MODEL_PARTS; part++) {
            if (!rows->present[channel][id][part]) continue;
            assert_true(count < job.row_count);
            assert_row(&job.rows[count++], (storage_key){channel, STORAGE_BATCH, id, part},
                       rows->sizes[channel][id][part]);
        }
    }
    assert_int_equal(job.row_count, count);
    release_rows(&job);
}

static void overlapping_changes_end_as_if_made_one_by_one(void **state) {
    backend *on = *state;
    model rows = {0};
    unsigned seed = 8;
    for (int round = 0; round < 24; round++) {
        storage_change changes[20];
        size_t count = 1 + draw(&seed, COUNT_OF(changes));
        for (size_t i = 0; i < count; i++) changes[i] = draw_change(&rows, &seed);
        assert_int_equal(write_changes(on, changes, count), NCS_OK);
        if (on->reopen && round % 8 == 7) on->reopen(on);
        for (size_t i = 0; i < MODEL_CHANNELS; i++) assert_as_modelled(on, &rows, i);
    }
    assert_int_equal(WRITE(on, erase(batch_key(0, 0), ALL_IDS), erase(batch_key(1, 0), ALL_IDS)),
                     NCS_OK);
    settle(on);
    assert_int_equal(on->used, 0);
}

static void a_row_may_be_larger_than_any_write(void **state) {
    assert_int_equal(write_batches(*state, 1, 2, 3 * MIB), NCS_OK);
    assert_batches(*state, 1, 2, 3 * MIB);
}

static void rows_written_into_a_large_erasure_stay(void **state) {
    const storage_change erasures[] = {erase(batch_key(1, 0), ALL_IDS),
                                       erase((storage_key){1, STORAGE_ANY, 0, 0}, 0)};
    for (size_t i = 0; i < COUNT_OF(erasures); i++) {
        assert_int_equal(write_batches(*state, 0, 1300, 10), NCS_OK);
        assert_int_equal(WRITE(*state, erasures[i], put(batch_key(1, 1200), 20)), NCS_OK);
        assert_batches(*state, 1200, 1201, 20);
    }
}

static void each_channels_bytes_are_known_and_add_up(void **state) {
    backend *on = *state;
    assert_int_equal(write_batches(on, 0, 200, 9000), NCS_OK);
    assert_int_equal(WRITE(on, put(batch_key(2, 0), MIB), put(batch_key(2, 0), BATCH_SIZE),
                           put((storage_key){3, STORAGE_CHANNEL, 0, 0}, NO_PAYLOAD)),
                     NCS_OK);
    uint64_t first = used_by(on, 1), second = used_by(on, 2), used = on->used;
    assert_in_range(second, BATCH_SIZE, BATCH_SIZE + 16 * KIB);
    assert_in_range(used_by(on, 3), VALUE_SIZE, 300);
    assert_in_range(first + second, used - used / 20, used + used / 20);
    if (on->reopen) on->reopen(on);
    assert_int_equal(used_by(on, 1), first);
    assert_int_equal(WRITE(on, erase(batch_key(1, 0), 100), erase((storage_key){.channel = 2}, 0)),
                     NCS_OK);
    assert_int_equal(used_by(on, 1), first / 2);
    assert_int_equal(used_by(on, 2), 0);
}

static void a_large_erasure_is_whole_at_once_and_frees_its_space_later(void **state) {
    backend *on = *state;
    assert_int_equal(write_batches(on, 0, 1500, 1100), NCS_OK);
    assert_int_equal(WRITE(on, erase((storage_key){.channel = 1}, 0)), NCS_OK);
    if (on->reopen) on->reopen(on);
    assert_batches(on, 0, 0, 0);
    settle(on);
    assert_int_equal(on->used, 0);
    assert_int_equal(used_by(on, 1), 0);
}

static void many_last_events_are_erased_in_slices(void **state) {
    enum { ROWS = 2500 };
    static storage_change changes[ROWS];
    backend *on = *state;
    size_t rows = on->storage->write_batches ? ROWS / 5 : ROWS;
    const storage_key again = {1, STORAGE_LAST, rows - 2, 0};
    const storage_change erasures[] = {erase((storage_key){1, STORAGE_LAST, 0, 0}, ROWS),
                                       erase((storage_key){.channel = 1}, 0)};
    for (size_t round = 0; on->reopen && round < COUNT_OF(erasures); round++) {
        for (size_t i = 0; i < rows; i++)
            changes[i] = put((storage_key){1, STORAGE_LAST, i, 0}, 30);
        assert_int_equal(write_changes(on, changes, rows), NCS_OK);
        uint64_t before = on->used;
        assert_int_equal(WRITE(on, erasures[round], put(again, 30)), NCS_OK);
        assert_true(on->used > before / 4);
        for (int visits = 0; visits < 2; visits++) {
            on->reopen(on);
            tour left = {&again, 1, 0};
            assert_int_equal(on->visit(on, check_stop, &left), NCS_OK);
            assert_int_equal(left.seen, 1);
            settle(on);
        }
        assert_int_equal(WRITE(on, erase(again, again.id + 1)), NCS_OK);
        assert_int_equal(used_by(on, 1), 0);
    }
}

/* One channel's rows, many and mostly small, as their payloads' sizes. 0 is no row. */
enum { LONG_IDS = 6000 };
typedef size_t long_model[LONG_IDS][MODEL_PARTS];

static size_t draw_long_changes(long_model rows, size_t ids, unsigned *seed, storage_change *out) {
    size_t action = draw(seed, 10), count = 0, from = draw(seed, ids);
    size_t length = 1 + draw(seed, action % 2 ? 8 : ids / 2), until = MIN(from + length, ids);
    if (action < 4) {
        memset(rows[from], 0, (until - from) * sizeof rows[0]);
        *out = erase(batch_key(1, from), until);
        return 1;
    }
    for (size_t id = from; id < until; id += 1 + (draw(seed, 4) == 0)) {
        size_t part = draw(seed, 30) == 0;
        rows[id][part] = draw(seed, 50) ? 1 + draw(seed, 200) : 1500;
        out[count++] = put(part_key(id, part), rows[id][part]);
    }
    return count;
}

static void assert_read_as_modelled(backend *on, long_model rows, size_t from, size_t until,
                                    size_t max_ids) {
    storage_job job = read_batches(on, batch_key(1, from), until, max_ids, SIZE_MAX);
    size_t count = 0, ids = 0, id = from;
    for (; id < until; id++) {
        if ((rows[id][0] || rows[id][1]) && ids++ == max_ids) break;
        for (size_t part = 0; part < MODEL_PARTS; part++) {
            if (!rows[id][part]) continue;
            assert_true(count < job.row_count);
            assert_row(&job.rows[count++], part_key(id, part), rows[id][part]);
        }
    }
    assert_int_equal(job.row_count, count);
    assert_int_equal(job.complete, id == until);
    release_rows(&job);
}

/* This is long enough for a storage to pack rows and to erase in slices. NCS_SEED varies it. */
static void long_runs_of_changes_end_as_in_a_plain_model(void **state) {
    enum { ROUNDS = 24, STEPS = 3 };
    static long_model rows;
    static storage_change changes[STEPS * LONG_IDS];
    backend *on = *state;
    /* A storage that prefers short writes is slower, and starts slicing sooner. */
    size_t ids = on->storage->write_batches ? LONG_IDS / 6 : LONG_IDS;
    const char *chosen = getenv("NCS_SEED");
    unsigned seed = chosen ? (unsigned)strtoul(chosen, NULL, 10) : 16;
    memset(rows, 0, sizeof rows);
    for (int round = 0; round < ROUNDS; round++) {
        size_t count = 0;
        for (int i = 0; i < STEPS; i++)
            count += draw_long_changes(rows, ids, &seed, changes + count);
        assert_int_equal(write_changes(on, changes, count), NCS_OK);
        if (round % 8 == 3) settle(on);
        if (on->reopen && round % 7 == 6) on->reopen(on);
        size_t from = draw(&seed, ids);
        assert_read_as_modelled(on, rows, from, from + draw(&seed, ids - from),
                                1 + draw(&seed, 500));
        assert_read_as_modelled(on, rows, 0, ids, SIZE_MAX);
    }
    assert_int_equal(WRITE(on, erase(batch_key(1, 0), ALL_IDS)), NCS_OK);
    settle(on);
    assert_int_equal(on->used, 0);
    assert_int_equal(used_by(on, 1), 0);
}

int contract_run(const char *name, CMFixtureFunction setup, CMFixtureFunction teardown) {
#define TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)
    const struct CMUnitTest tests[] = {
        TEST(rows_come_back_as_written_in_key_order),
        TEST(an_empty_value_is_a_value),
        TEST(changes_are_made_in_order),
        TEST(erasing_takes_all_parts_of_just_its_ids),
        TEST(a_read_stops_at_its_limits_but_never_inside_an_id),
        TEST(a_visit_shows_all_but_batches_and_erased_channels),
        TEST(jobs_are_done_and_handed_back_in_order),
        TEST(the_bytes_used_follow_the_rows),
        TEST(overlapping_changes_end_as_if_made_one_by_one),
        TEST(a_row_may_be_larger_than_any_write),
        TEST(rows_written_into_a_large_erasure_stay),
        TEST(each_channels_bytes_are_known_and_add_up),
        TEST(a_large_erasure_is_whole_at_once_and_frees_its_space_later),
        TEST(many_last_events_are_erased_in_slices),
        TEST(long_runs_of_changes_end_as_in_a_plain_model),
    };
    return cmocka_run_group_tests_name(name, tests, NULL, NULL);
}
