/* The limit on the work that filters do on one event. */
#include "schemas/frame.h" /* before cmocka, which has its own fail() */

#include "tests/unit/filter/fixture.h"

#include <stdlib.h>

enum { NUMBER = 1, TEXT, LIST, MAP, INNER, SMALL, WORDS, UNKNOWN = 15 };

static int set_up_empty(void **state) {
    specimen *event = malloc(sizeof *event);
    *state = event;
    if (!event) return -1;
    *event = specimen_of_source(
        PROTO3 "message M { int32 n = 1; string text = 2; repeated int32 list = 3;"
               "  map<int32, bool> map = 4; M inner = 5; float small = 6;"
               "  map<string, bool> words = 7; Mode mode = 8; } enum Mode { OFF = 0; ON = 1; }",
        "M");
    return 0;
}

static void put_fields(buffer *out, uint32_t number, size_t count) {
    for (size_t i = 0; i < count; i++) {
        record_put_tag(out, number, RECORD_VARINT);
        record_put_number(out, RECORD_VARINT, 1);
    }
}

static void put_bytes(buffer *out, uint32_t number, int byte, size_t count) {
    size_t begun = record_begin(out, number);
    uint8_t *room = buffer_extend(out, count);
    assert_non_null(room);
    memset(room, byte, count);
    record_end(out, begun);
}

static void put_shuffled_map(buffer *out, uint64_t keys) {
    for (uint64_t i = 0; i < keys; i++) {
        size_t entry = record_begin(out, MAP);
        record_put_tag(out, 1, RECORD_VARINT);
        record_put_number(out, RECORD_VARINT, i * 7919 % keys);
        record_end(out, entry);
    }
}

/* The caller frees it. */
static char *joined_by_or(const char *term, size_t count) {
    buffer out = {0};
    for (size_t i = 0; i < count; i++) buffer_printf(&out, "%s%s", i ? " or " : "", term);
    char *text = NULL;
    assert_int_equal(buffer_finish(&out, &text, NULL), NCS_OK);
    return text;
}

/* The term is false. One of it is within the limit, and `count` are not. */
static void assert_bounded(const specimen *event, const char *term, size_t count) {
    assert_result(event, term, "no match");
    char *text = joined_by_or(term, count);
    verdict got = judge(event, text);
    free(text);
    if (!strstr(got.message, "the filter passed its limit of work on one event"))
        fail_msg("%zu of %s: %s. %s", count, term, got.result, got.message);
    assert_string_equal(got.result, "failure");
}

static void counting_keys_is_bounded(void **state) {
    specimen *event = *state;
    put_shuffled_map(&event->body, 131000);
    assert_matches(event, "$map._length > 0 and $map._length == 131000 and 7 in $map");
    assert_bounded(event, "$map._length == 0", 300);
}

static void searching_lists_and_maps_is_bounded(void **state) {
    specimen *event = *state;
    put_bytes(&event->body, LIST, 1, MIB);
    assert_bounded(event, "2 in $list", 300);
    assert_bounded(event, "$list[1000000] == 2", 300);
    buffer_free(&event->body);
    put_shuffled_map(&event->body, 100000);
    assert_bounded(event, "-1 in $map", 300);
    assert_bounded(event, "$map(1)", 300);
}

static void passing_over_fields_is_bounded(void **state) {
    specimen *event = *state;
    put_fields(&event->body, UNKNOWN, 100000);
    assert_bounded(event, "$n == 1", 600);
    assert_bounded(event, "exist $inner", 400);
    assert_bounded(event, "not exist $n", 400);
    assert_bounded(event, "$mode == ON", 400);
}

static void fields_count_wherever_they_lie(void **state) {
    specimen *event = *state;
    record_put_tag(&event->body, UNKNOWN, RECORD_GROUP);
    put_fields(&event->body, UNKNOWN, 100000);
    record_put_tag(&event->body, UNKNOWN, RECORD_GROUP_END);
    assert_bounded(event, "$n == 1", 600);
    event->body.size--; /* the group never ends */
    assert_bounded(event, "exist $n", 600);

    static const struct {
        uint32_t number;
        const char *term;
    } places[] = {{MAP, "2 in $map"}, {INNER, "$inner.n == 1"}};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        buffer_free(&event->body);
        size_t begun = record_begin(&event->body, places[i].number);
        put_fields(&event->body, UNKNOWN, 100000);
        record_end(&event->body, begun);
        assert_bounded(event, places[i].term, 400);
    }
}

static void reading_the_envelope_is_bounded(void **state) {
    specimen *event = *state;
    put_fields(&event->envelope, UNKNOWN, 100000);
    assert_bounded(event, "$n == 1", 600);
    assert_bounded(event, "$event_name > ''", 400);
}

static void searching_and_comparing_strings_is_bounded(void **state) {
    specimen *event = *state;
    put_bytes(&event->body, TEXT, 'a', MIB);
    assert_bounded(event, "'ab' ~ $text", 300);
    assert_bounded(event, "$text < $text", 300);
    buffer_free(&event->body);
    size_t entry = record_begin(&event->body, WORDS);
    put_bytes(&event->body, 1, 'a', MIB);
    record_end(&event->body, entry);
    assert_bounded(event, "$words._length == 0", 300);
}

static void printing_floats_is_bounded(void **state) {
    specimen_fill(*state, "{\"body\": {\"small\": 1e-30}}");
    assert_bounded(*state, "small*1<0", 600);
}

static void bytes_that_are_not_read_cost_nothing(void **state) {
    specimen *event = *state;
    put_bytes(&event->body, TEXT, 'a', 8 * MIB);
    char *text = joined_by_or("$n == 1", 700);
    assert_result(event, text, "no match");
    free(text);
}

/* Runs the filter as the next of a subscription's. */
static verdict take_turn(const specimen *event, const char *text, uint64_t *steps) {
    filter *compiled = NULL;
    bound_filter *bound = NULL;
    assert_int_equal(filter_compile(text, &compiled), NCS_OK);
    assert_int_equal(filter_bind(compiled, "A", event->type, &bound), NCS_OK);
    filter_event input = {event->envelope.data, event->envelope.size, event->body.data,
                          event->body.size, event->now};
    filter_fault fault = {0};
    filter_result result = filter_run_shared(bound, &input, steps, &fault);
    verdict outcome = {.result = (const char *[]){"no match", "match", "failure"}[result]};
    if (result == FILTER_FAILED)
        filter_explain(bound, &fault, outcome.message, sizeof outcome.message);
    filter_unbind(&bound);
    filter_free(&compiled);
    return outcome;
}

static void several_filters_share_twice_the_limit(void **state) {
    specimen *event = *state;
    put_bytes(&event->body, LIST, 1, 1000000);
    char *just_within = joined_by_or("2 in $list", FILTER_MAX_STEPS / 1000000 - 1);
    uint64_t steps = 0;
    size_t finished = 0;
    verdict last = {0};
    for (size_t i = 0; i < MAX_FILTERS; i++) {
        last = take_turn(event, just_within, &steps);
        finished += strcmp(last.result, "no match") == 0;
    }
    free(just_within);
    assert_int_equal(finished, 2);
    assert_int_equal(steps, 2 * FILTER_MAX_STEPS);
    assert_string_equal(last.message,
                        "column 1: the subscription's filters together passed their limit of work "
                        "on one event; use fewer or simpler filters");
}

static void one_costly_filter_fails_no_other(void **state) {
    specimen *event = *state;
    put_bytes(&event->body, LIST, 1, 1000000);
    char *costly = joined_by_or("2 in $list", 300);
    uint64_t steps = 0;
    assert_string_equal(take_turn(event, costly, &steps).result, "failure");
    assert_string_equal(take_turn(event, "$list._length == 1000000", &steps).result, "match");
    free(costly);
}

static void the_most_filters_fit_when_they_are_ordinary(void **state) {
    char *text = joined_by_or("$antenna == 'DV02' and $pos.el > 30", 20);
    uint64_t steps = 0;
    for (size_t i = 0; i < MAX_FILTERS; i++)
        assert_string_equal(take_turn(*state, text, &steps).result, "no match");
    free(text);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up_empty, tear_down_lab)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(counting_keys_is_bounded),
        TEST(searching_lists_and_maps_is_bounded),
        TEST(passing_over_fields_is_bounded),
        TEST(fields_count_wherever_they_lie),
        TEST(reading_the_envelope_is_bounded),
        TEST(searching_and_comparing_strings_is_bounded),
        TEST(printing_floats_is_bounded),
        TEST(bytes_that_are_not_read_cost_nothing),
        TEST(several_filters_share_twice_the_limit),
        TEST(one_costly_filter_fails_no_other),
        cmocka_unit_test_setup_teardown(the_most_filters_fit_when_they_are_ordinary, set_up_lab,
                                        tear_down_lab),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
