/* The cache of heads agrees with a plain array of what it was told. */
#include "ncservice/etcd/head_cache.h"
#include "tests/unit/store/jobs.h"

enum { KEYS = 24, UNKNOWN = 0, NO_ROW = 1 };

static size_t below(size_t limit) {
    static uint64_t state;
    state = state * UINT64_C(6364136223846793005) + 1;
    return (size_t)(state >> 33) % limit;
}

static key_span parts(size_t from, size_t until) {
    return (key_span){{1, STORAGE_BATCH, 0, from}, {1, STORAGE_BATCH, 0, until}};
}

static void check_scan(const head_cache *cache, const size_t *model, size_t from, size_t until,
                       size_t limit) {
    size_t at = from, found[KEYS] = {0}, count = 0;
    for (; at < until && model[at] != UNKNOWN && (model[at] == NO_ROW || count < limit); at++)
        if (model[at] != NO_ROW) found[count++] = at;
    scan rows = {.rest = parts(from, until)};
    bool is_known = at == until || model[at] != UNKNOWN;
    assert_int_equal(head_cache_scan(cache, &rows, limit), is_known);
    assert_int_equal(rows.rest.from.part, is_known ? at : from);
    assert_int_equal(rows.count, is_known ? count : 0);
    for (size_t i = 0; i < rows.count; i++) {
        assert_int_equal(rows.heads[i].key.part, found[i]);
        assert_int_equal(rows.heads[i].record_size, model[found[i]]);
    }
    scan_free(&rows);
}

static void a_scan_gives_what_was_set_last(void **state) {
    (void)state;
    for (int round = 0; round < 300; round++) {
        head_cache cache = {0};
        size_t model[KEYS] = {UNKNOWN};
        for (size_t size = NO_ROW + 1; size < 40; size++) {
            bool is_row = below(2);
            size_t from = below(KEYS), until = from + 1 + (is_row ? 0 : below(MIN(KEYS - from, 6)));
            head_cache_set(&cache, (known_span){parts(from, until), is_row, size});
            while (from < until) model[from++] = is_row ? size : NO_ROW;
            for (from = 0; from < KEYS; from++)
                check_scan(&cache, model, from, from + 1 + below(KEYS - from), 1 + below(5));
        }
        head_cache_clear(&cache);
    }
}

static void a_full_cache_forgets(void **state) {
    (void)state;
    head_cache cache = {0};
    for (size_t i = 0; i < 5000; i++)
        head_cache_set(&cache, (known_span){parts(i, i + 1), true, 100});
    scan first = {.rest = parts(0, 1)}, last = {.rest = parts(4999, 5000)};
    assert_false(head_cache_scan(&cache, &first, 1));
    assert_true(head_cache_scan(&cache, &last, 1));
    scan_free(&last);
    head_cache_clear(&cache);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_scan_gives_what_was_set_last),
        cmocka_unit_test(a_full_cache_forgets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
