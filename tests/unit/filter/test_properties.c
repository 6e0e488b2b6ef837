/* Seeded random filters and events, against simpler ways to get the same answers. */
#include "tests/unit/filter/fixture.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "schemas/body.h"
#include "tests/unit/body_count.h"

#define PICK(seed, choices) ((choices)[draw(seed) % COUNT_OF(choices)])

static uint64_t draw(uint64_t *seed) {
    *seed ^= *seed << 13;
    *seed ^= *seed >> 7;
    *seed ^= *seed << 17;
    return *seed;
}

static bool in_range(__int128 number) {
    return number >= INT64_MIN && number <= UINT64_MAX;
}

/* Often beside a power of two, where the edges are. */
static __int128 draw_integer(uint64_t *seed) {
    static const int powers[] = {0, 1, 31, 32, 62, 63, 64};
    for (;;) {
        __int128 number = (__int128)1 << PICK(seed, powers);
        number += (int)(draw(seed) % 5) - 2;
        uint64_t bits = draw(seed);
        if (draw(seed) % 2) number = bits >> draw(seed) % 64;
        if (draw(seed) % 2) number = -number;
        if (in_range(number)) return number;
    }
}

#define INTEGER "%s%" PRIu64
#define SPELL(number) (number) < 0 ? "-" : "", (uint64_t)((number) < 0 ? -(number) : (number))

static void integers_agree_with_wider_ones(void **state) {
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        __int128 left = draw_integer(&seed), right = draw_integer(&seed), exact = 0;
        char symbol = "+-*/"[round % 4], text[160];
        bool fails = symbol == '/' && right == 0;
        if (symbol == '*')
            fails = __builtin_mul_overflow(left, right, &exact);
        else if (!fails)
            exact = symbol == '+' ? left + right : symbol == '-' ? left - right : left / right;
        fails = fails || !in_range(exact);
        if (fails) exact = 0;
        snprintf(text, sizeof text, INTEGER " %c " INTEGER " == " INTEGER, SPELL(left), symbol,
                 SPELL(right), SPELL(exact));
        assert_result(*state, text, fails ? "failure" : "match");

        static const char *const comparisons[] = {"==", "!=", "<", "<=", ">", ">="};
        bool holds[] = {left == right, left != right,  (left < right),
                        left <= right, (left > right), left >= right};
        snprintf(text, sizeof text, INTEGER " %s " INTEGER, SPELL(left), comparisons[round % 6],
                 SPELL(right));
        assert_result(*state, text, holds[round % 6] ? "match" : "no match");
    }
}

static void put_path(buffer *out, uint64_t *seed) {
    static const char *const starts[] = {"$",
                                         "$level",
                                         "$antenna",
                                         "$diff",
                                         "$status",
                                         "$big",
                                         "$pos",
                                         "$samples",
                                         "$track",
                                         "$labels",
                                         "$.remainder_of_body",
                                         "$spare",
                                         "$script",
                                         "$curtime",
                                         "$nope",
                                         "$event_name",
                                         "$.filterable_data",
                                         "$tags"};
    static const char *const steps[] = {".az",    ".time", ".1",     ".11",      "[0]",      "[9]",
                                        "(site)", "(-1)",  "(gain)", "._length", "._type_id"};
    buffer_printf(out, "%s", PICK(seed, starts));
    while (draw(seed) % 3 == 0) buffer_printf(out, "%s", PICK(seed, steps));
}

static void put_expression(buffer *out, int room, uint64_t *seed) {
    static const char *const atoms[] = {"0", "-3", "2.5", "TRUE", "ok", "ATREF", "'ATREF'", "''"};
    static const char *const joints[] = {"or", "and", "==", "!=", "<", "~", "+", "-", "*", "/"};
    uint64_t form = draw(seed) % (room ? 8 : 3);
    if (form == 0) {
        buffer_printf(out, "%s", PICK(seed, atoms));
    } else if (form < 3) {
        buffer_printf(out, "%s", draw(seed) % 4 ? "" : "exist ");
        put_path(out, seed);
    } else {
        buffer_printf(out, "%s(", form == 3 ? "not " : "");
        put_expression(out, room - 1, seed);
        buffer_printf(out, " %s ", form == 4 ? "in" : PICK(seed, joints));
        if (form == 4)
            put_path(out, seed);
        else
            put_expression(out, room - 1, seed);
        buffer_printf(out, ")");
    }
}

/* Changes a few bytes, or cuts the end off. */
static void damage(buffer *bytes, uint64_t *seed) {
    for (uint64_t left = draw(seed) % 3 + 1; left > 0 && bytes->size; left--) {
        size_t at = draw(seed) % bytes->size, sort = draw(seed) % 8;
        if (sort == 0)
            bytes->size = at;
        else if (sort < 4)
            bytes->data[at] = bytes->data[draw(seed) % bytes->size];
        else
            bytes->data[at] ^= (uint8_t)(1 << draw(seed) % 8);
    }
}

/* Shares the type. */
static specimen copy_of(const specimen *original) {
    specimen copy = {.type = ncs_type_retain(original->type)};
    buffer_append(&copy.envelope, original->envelope.data, original->envelope.size);
    buffer_append(&copy.body, original->body.data, original->body.size);
    return copy;
}

static void any_filter_on_any_event_has_a_result_or_a_reason(void **state) {
    static const char *const results[] = {"match", "no match", "failure", "refused"};
    size_t seen[COUNT_OF(results)] = {0};
    uint64_t seed = 2;
    for (int round = 0; round < 40000; round++) {
        buffer source = {0};
        specimen event = copy_of(*state);
        put_expression(&source, round % 4, &seed);
        if (draw(&seed) % 3 == 0) damage(&source, &seed);
        if (draw(&seed) % 3 == 0) damage(&event.envelope, &seed);
        if (draw(&seed) % 3 == 0) damage(&event.body, &seed);
        char *text = NULL;
        assert_int_equal(buffer_finish(&source, &text, NULL), NCS_OK);
        verdict got = judge(&event, text);
        for (size_t i = 0; i < COUNT_OF(results); i++) {
            if (strcmp(got.result, results[i]) != 0) continue;
            seen[i]++;
            assert_int_equal(strstr(got.message, "column ") != NULL, i >= 2);
        }
        assert_true(text_is_utf8(got.message, strlen(got.message)));
        free(text);
        specimen_free(&event);
    }
    for (size_t i = 0; i < COUNT_OF(results); i++) assert_true(seen[i] > 500);
}

static void a_field_of_a_damaged_body_is_what_body_get_reads(void **state) {
    static const char *const names[] = {"count", "offset", "spare", "zero"};
    uint64_t seed = 3;
    for (int round = 0; round < 20000; round++) {
        specimen event = copy_of(*state);
        damage(&event.body, &seed);
        const char *name = PICK(&seed, names);
        const model_message *root = type_root(event.type);
        body_view view;
        body_value value = {0};
        body_open(&view, root, event.body.data, event.body.size);
        body_result result = body_get(&view, model_field_named(root, name), &value);
        char text[64];
        snprintf(text, sizeof text, "$%s == %" PRId64, name, value.integer);
        assert_result(&event, text, result == BODY_FOUND ? "match" : "failure");
        specimen_free(&event);
    }
}

static void a_map_s_length_is_what_body_count_finds(void **state) {
    const specimen *lab = *state;
    const model_message *root = type_root(lab->type);
    const model_field *labels = model_field_named(root, "labels");
    uint64_t seed = 4;
    for (int round = 0; round < 400; round++) {
        specimen event = {.type = ncs_type_retain(lab->type)};
        uint64_t scale = UINT64_C(2) << round % 14, spread = draw(&seed) % (2 * scale) + 1;
        for (uint64_t left = draw(&seed) % scale; left > 0; left--) {
            size_t entry = record_begin(&event.body, labels->number);
            size_t key = record_begin(&event.body, 1);
            buffer_printf(&event.body, "%.0" PRIu64, draw(&seed) % spread);
            record_end(&event.body, key);
            record_end(&event.body, entry);
        }
        body_view view;
        size_t count = 0;
        body_open(&view, root, event.body.data, event.body.size);
        assert_int_equal(body_count(&view, labels, &count), BODY_FOUND);
        char text[64];
        snprintf(text, sizeof text, "$labels._length == %zu", count);
        assert_matches(&event, text);
        specimen_free(&event);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_agree_with_wider_ones),
        cmocka_unit_test(any_filter_on_any_event_has_a_result_or_a_reason),
        cmocka_unit_test(a_field_of_a_damaged_body_is_what_body_get_reads),
        cmocka_unit_test(a_map_s_length_is_what_body_count_finds),
    };
    return cmocka_run_group_tests(tests, set_up_lab, tear_down_lab);
}
