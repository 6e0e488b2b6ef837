/* The size and depth of filters, and their use of the stack and the heap. */
#include "tests/unit/filter/fixture.h"

#include <pthread.h>
#include <stdlib.h>

#include "ncservice/filter/length.h"
#include "tests/unit/scarcity.h"

/* `middle` between `count` copies of each of the others. The caller frees it. */
static char *surround(const char *before, const char *middle, const char *after, size_t count) {
    buffer out = {0};
    for (size_t i = 0; i <= 2 * count; i++)
        buffer_printf(&out, "%s", i < count ? before : i == count ? middle : after);
    char *text = NULL;
    assert_int_equal(buffer_finish(&out, &text, NULL), NCS_OK);
    return text;
}

static void assert_too_large(char *text, const char *message) {
    filter *compiled = NULL;
    assert_int_equal(filter_compile(text, &compiled), NCS_TOO_LARGE);
    assert_string_equal(ncs_last_error(), message);
    free(text);
}

typedef struct errand {
    const specimen *event;
    const char *text;
    filter_result result;
    size_t allocations;
} errand;

static void *run_errand(void *argument) {
    errand *job = argument;
    const specimen *given = job->event;
    filter_event event = {given->envelope.data, given->envelope.size, given->body.data,
                          given->body.size, given->now};
    filter *compiled = NULL;
    bound_filter *bound = NULL;
    if (!filter_compile(job->text, &compiled) && !filter_bind(compiled, "A", given->type, &bound)) {
        size_t before = scarcity.count;
        job->result = filter_run(bound, &event, &(filter_fault){0});
        job->allocations = scarcity.count - before;
    }
    filter_unbind(&bound);
    filter_free(&compiled);
    return NULL;
}

/* This leaves room for the larger frames of a sanitized build. ThreadSanitizer also keeps most of a
 * megabyte of its own state in each thread's stack. */
#ifdef __SANITIZE_THREAD__
#define SMALL_STACK (512 * KIB + MIB)
#else
#define SMALL_STACK (512 * KIB)
#endif

static void assert_frugal(const specimen *event, const char *text, filter_result result) {
    errand job = {event, text, FILTER_NO_MATCH, SIZE_MAX};
    pthread_attr_t small;
    pthread_t thread;
    assert_int_equal(pthread_attr_init(&small), 0);
    assert_int_equal(pthread_attr_setstacksize(&small, SMALL_STACK), 0);
    assert_int_equal(pthread_create(&thread, &small, run_errand, &job), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    pthread_attr_destroy(&small);
    assert_int_equal(job.allocations, 0);
    assert_int_equal(job.result, result);
}

static void assert_matches_and_free(const specimen *event, char *text) {
    assert_frugal(event, text, FILTER_MATCH);
    free(text);
}

static void a_filter_may_have_8_kib(void **state) {
    assert_matches_and_free(*state, surround(" ", "TRUE", "", 8188));
    assert_too_large(surround(" ", "TRUE", "", 8189),
                     "the filter has 8193 bytes, and the limit is 8192 (8 KiB)");
}

static void a_filter_may_nest_64_levels(void **state) {
    assert_matches_and_free(*state, surround("(", "TRUE", ")", 64));
    assert_matches_and_free(*state, surround("not (", "TRUE", ")", 64));
    assert_matches_and_free(*state, surround("FALSE or ok and 0 < 1 + 1 * not (", "ok", ")", 64));
    assert_too_large(surround("(", "TRUE", ")", 65),
                     "column 65: the filter nests past the limit of 64 levels");
    assert_too_large(surround("(", "", "", 8000),
                     "column 65: the filter nests past the limit of 64 levels");
}

static void a_long_chain_is_not_nesting(void **state) {
    assert_matches_and_free(*state, surround("1+", "0 == 4000", "", 4000));
    assert_matches_and_free(*state, surround("1*", "1 == 1", "", 4000));
    assert_matches_and_free(*state, surround("1<0or ", "ok", "", 1300));
    assert_matches_and_free(*state, surround("(ok)and", "(ok)", "", 1100));
}

static void a_path_may_go_64_levels_into_a_body(void **state) {
    (void)state;
    specimen event = specimen_of_source(PROTO3 "message M { M m = 1; }", "M");
    size_t begun[70];
    for (size_t i = 0; i < COUNT_OF(begun); i++) begun[i] = record_begin(&event.body, 1);
    for (size_t i = COUNT_OF(begun); i > 0; i--) record_end(&event.body, begun[i - 1]);
    assert_matches_and_free(&event, surround("", "exist $", ".m", 63));
    assert_matches_and_free(&event, surround("", "not exist $", ".m", 64));
    assert_matches_and_free(&event, surround("", "not exist $", ".m", 4000));
    specimen_free(&event);
}

static void a_run_allocates_nothing(void **state) {
    assert_frugal(*state,
                  "$event_name ~ 'scan-7' and $level * $diff > 1 and $status == ATREF and "
                  "'cryo' in tags and $track[1].az == 3 and $labels(site) == 'AOS'",
                  FILTER_MATCH);
    assert_frugal(*state, "$dif == 1", FILTER_FAILED);
}

static void a_huge_map_is_counted_without_the_heap(void **state) {
    (void)state;
    enum { KEYS = 100000 };
    specimen event = specimen_of_source(
        PROTO3 "message M { map<string, bool> words = 1; map<int32, bool> numbers = 2; }", "M");
    for (int64_t i = 0; i < KEYS + KEYS / 10; i++) {
        int64_t key = i * 7919 % KEYS - 5;
        size_t entry = record_begin(&event.body, 1), word = record_begin(&event.body, 1);
        if (key) buffer_printf(&event.body, "key %lld", (long long)key);
        record_end(&event.body, word);
        record_end(&event.body, entry);
        entry = record_begin(&event.body, 2);
        record_put_tag(&event.body, 1, RECORD_VARINT);
        record_put_number(&event.body, RECORD_VARINT, (uint64_t)key);
        record_end(&event.body, entry);
    }
    assert_frugal(&event, "$words._length == 100000 and $numbers._length == 100000", FILTER_MATCH);
    specimen_free(&event);
}

static void any_allocation_may_fail(void **state) {
    const specimen *lab = *state;
    static const char *const texts[] = {"",
                                        "not ($labels('a') == b or exist $pos.az) and -1.5 in c"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        size_t failures = 0;
        for (ncs_status status = NCS_NO_MEMORY; status; failures += status != NCS_OK) {
            filter *compiled = NULL;
            bound_filter *bound = NULL;
            scarcity.count = 0;
            scarcity.failing = failures + 1;
            status = filter_compile(texts[i], &compiled);
            if (!status) status = filter_bind(compiled, "ALMA", lab->type, &bound);
            scarcity.failing = 0;
            assert_int_equal(status, scarcity.count > failures ? NCS_NO_MEMORY : NCS_OK);
            assert_int_equal(bound == NULL, status != NCS_OK);
            filter_unbind(&bound);
            filter_free(&compiled);
        }
        assert_true(failures >= 5);
    }
}

static void a_larger_map_takes_the_heap_if_there_is_any(void **state) {
    (void)state;
    enum { KEYS = 140000 };
    specimen event = specimen_of_source(PROTO3 "message M { map<int32, bool> numbers = 1; }", "M");
    for (uint64_t i = 0; i < KEYS + KEYS / 10; i++) {
        size_t entry = record_begin(&event.body, 1);
        record_put_tag(&event.body, 1, RECORD_VARINT);
        record_put_number(&event.body, RECORD_VARINT, i * 7919 % KEYS);
        record_end(&event.body, entry);
    }
    const model_message *root = type_root(event.type);
    body_view view;
    body_open(&view, root, event.body.data, event.body.size);
    for (size_t failing = 0; failing <= 1; failing++) {
        uint64_t count = 0;
        scarcity.count = 0;
        scarcity.failing = failing;
        assert_true(filter_count(&view, &root->fields[0], &count));
        scarcity.failing = 0;
        assert_int_equal(scarcity.count, 1);
        assert_int_equal(count, KEYS);
    }
    specimen_free(&event);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_filter_may_have_8_kib),
        cmocka_unit_test(a_filter_may_nest_64_levels),
        cmocka_unit_test(a_long_chain_is_not_nesting),
        cmocka_unit_test(a_path_may_go_64_levels_into_a_body),
        cmocka_unit_test(a_run_allocates_nothing),
        cmocka_unit_test(a_huge_map_is_counted_without_the_heap),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(a_larger_map_takes_the_heap_if_there_is_any),
    };
    return cmocka_run_group_tests(tests, set_up_lab, tear_down_lab);
}
