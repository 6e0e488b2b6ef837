/* Reading fields straight from bytes, in each of the ways protobuf allows them to be laid out. */
#include "tests/unit/schemas/fixture.h"

#include "schemas/body.h"
#include "tests/unit/body_count.h"

static const model_field *field_of(const body_view *view, const char *name) {
    const model_field *field = model_field_named(view->message, name);
    assert_non_null(field);
    return field;
}

static body_result try_get(const body_view *view, const char *name) {
    body_value value;
    return body_get(view, field_of(view, name), &value);
}

static body_value get(const body_view *view, const char *name) {
    body_value value = {0};
    assert_int_equal(body_get(view, field_of(view, name), &value), BODY_FOUND);
    return value;
}

static void enter(body_view *view, const char *name) {
    assert_int_equal(body_enter(view, field_of(view, name)), BODY_FOUND);
}

static size_t count(const body_view *view, const char *name) {
    size_t total = 0;
    assert_int_equal(body_count(view, field_of(view, name), &total), BODY_FOUND);
    return total;
}

/* The elements, each below 10, read as one decimal number. */
static int64_t digits(const body_view *view, const char *name) {
    body_list list;
    body_list_open(&list, view, field_of(view, name));
    body_value element;
    body_result result;
    int64_t number = 0;
    while ((result = body_list_next(&list, &element)) == BODY_FOUND)
        number = number * 10 + element.integer;
    assert_int_equal(result, BODY_MISSING);
    return number;
}

static int make_types(void **state) {
    *state = type_of_descriptor(&sample__everything__descriptor);
    return 0;
}

static int free_types(void **state) {
    ncs_type *type = *state;
    ncs_type_release(&type);
    return 0;
}

/* A view of the message that is the type of this field of sample.Everything. */
static body_view view_of(void **state, const char *field, const uint8_t *bytes, size_t size) {
    body_view view;
    body_open(&view, model_field_named(type_root(*state), field)->message, bytes, size);
    return view;
}

static void scalars_read_as_generated_code_wrote_them(void **state) {
    Sample__Scalars scalars = SAMPLE__SCALARS__INIT;
    scalars.f64 = -0.25;
    scalars.f32 = 3.5F;
    scalars.i32 = scalars.s32 = scalars.sx32 = INT32_MIN;
    scalars.i64 = scalars.s64 = scalars.sx64 = INT64_MIN;
    scalars.u32 = scalars.x32 = UINT32_MAX;
    scalars.u64 = scalars.x64 = UINT64_MAX;
    scalars.flag = true;
    scalars.text = "cryo";
    scalars.mode = SAMPLE__MODE__FAULT;
    uint8_t bytes[256];
    body_view view = view_of(state, "scalars", bytes, sample__scalars__pack(&scalars, bytes));
    assert_true(get(&view, "f64").real == -0.25 && get(&view, "f32").real == 3.5);
    for (size_t i = 2; i < 12; i++) {
        const model_field *field = &view.message->fields[i];
        bool wide = model_traits(field->type)->wide;
        if (field->holds == HOLDS_INTEGER)
            assert_int_equal(get(&view, field->name).integer, wide ? INT64_MIN : INT32_MIN);
        else
            assert_int_equal(get(&view, field->name).natural, wide ? UINT64_MAX : UINT32_MAX);
    }
    assert_int_equal(get(&view, "flag").natural, 1);
    assert_int_equal(get(&view, "mode").integer, -2);
    assert_int_equal(get(&view, "text").bytes.size, 4);
    assert_memory_equal(get(&view, "text").bytes.data, "cryo", 4);
}

static void an_absent_field_is_zero_unless_it_has_presence(void **state) {
    body_view view = view_of(state, "readings", NULL, 0);
    assert_int_equal(get(&view, "device_name").bytes.size, 0);
    assert_int_equal(count(&view, "samples"), 0);
    assert_int_equal(try_get(&view, "most"), BODY_MISSING);
    assert_int_equal(body_enter(&view, field_of(&view, "pos")), BODY_MISSING);
}

static void the_last_scalar_wins_and_unknown_records_are_passed_over(void **state) {
    /* i32 = 1, i32 = 2, a group holding a group and i32 = 9, field 99, and i32 as a string. */
    body_view view = view_of(
        state, "scalars", BYTES("\x18\x01\x18\x02\x1b\x0b\x0c\x18\x09\x1c\x98\x06\x07\x1a\x01x"));
    assert_int_equal(get(&view, "i32").integer, 2);
}

static void a_list_may_mix_packed_and_single_elements(void **state) {
    body_view view = view_of(state, "tree", BYTES("\x10\x01\x12\x02\x02\x03\x12\x00\x10\x04"));
    assert_int_equal(digits(&view, "values"), 1234);
    assert_int_equal(count(&view, "values"), 4);
}

static void the_pieces_of_a_message_merge_at_every_level(void **state) {
    /* child {values: 1, child {values: 3}}, values: 9, child {child {values: 4}, values: 2} */
    body_view view = view_of(
        state, "tree", BYTES("\n\x06\x10\x01\n\x02\x10\x03\x10\x09\n\x06\n\x02\x10\x04\x10\x02"));
    enter(&view, "child");
    assert_int_equal(digits(&view, "values"), 12);
    enter(&view, "child");
    assert_int_equal(digits(&view, "values"), 34);
}

static void a_oneof_forgets_what_came_before_another_member(void **state) {
    /* branch {values: 1}, leaf: 5, branch {values: 2}, branch {values: 3} */
    body_view view =
        view_of(state, "tree", BYTES("\x1a\x02\x10\x01\x20\x05\x1a\x02\x10\x02\x1a\x02\x10\x03"));
    assert_int_equal(try_get(&view, "leaf"), BODY_MISSING);
    enter(&view, "branch");
    assert_int_equal(digits(&view, "values"), 23);
}

static void the_last_of_equal_keys_wins(void **state) {
    /* counts: a = 1, b = 2, a = 3, and an empty entry; named_points: 1 with no value. */
    body_view view = view_of(state, "readings",
                             BYTES("\x2a\x05\n\x01\x61\x10\x01\x2a\x05\n\x01\x62\x10\x02"
                                   "\x2a\x05\x10\x03\n\x01\x61\x2a\x00\x32\x02\x08\x02"));
    assert_int_equal(count(&view, "counts"), 3);
    body_view entry = view;
    const model_field *counts = field_of(&view, "counts");
    assert_int_equal(body_enter_entry(&entry, counts, &(body_value){.bytes = {BYTES("c")}}),
                     BODY_MISSING);
    assert_int_equal(body_enter_entry(&entry, counts, &(body_value){.bytes = {BYTES("a")}}),
                     BODY_FOUND);
    assert_int_equal(get(&entry, "value").integer, 3);
    assert_int_equal(
        body_enter_entry(&view, field_of(&view, "named_points"), &(body_value){.integer = 1}),
        BODY_FOUND);
    enter(&view, "value");
    assert_int_equal(get(&view, "az").integer, 0);
}

static void a_large_map_counts_its_distinct_keys(void **state) {
    buffer body = {0};
    for (uint64_t i = 0; i < 100000; i++) {
        size_t begun = record_begin(&body, 6);
        record_put_tag(&body, 1, RECORD_VARINT);
        record_put_number(&body, RECORD_VARINT, i % 70000);
        record_end(&body, begun);
    }
    body_view view = view_of(state, "readings", body.data, body.size);
    assert_int_equal(count(&view, "named_points"), 70000);
    buffer_free(&body);
}

static void malformed_bytes_are_reported(void **state) {
    static const char *const bodies[] = {
        "\x18",
        "\x18\x80",
        "\x72\x05x",
        "\x09\x01",
        "\x15\x01",
        "\x07",
        "\x0f",
        "\x0b",
        "\x0c",
        "\x0b\x14",
        "\x80\x80\x80\x80\x10\x01",
        "\x18\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
        "\x72\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
    };
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        body_view view = view_of(state, "scalars", (const uint8_t *)bodies[i], strlen(bodies[i]));
        assert_int_equal(try_get(&view, "i32"), BODY_MALFORMED);
    }
}

static void a_view_goes_no_deeper_than_64_levels(void **state) {
    for (int pieces = 1; pieces <= 2; pieces++) {
        buffer tree = nested_tree(TYPE_MAX_DEPTH + 1), body = {0};
        for (int i = 0; i < pieces; i++) buffer_append(&body, tree.data, tree.size);
        body_view view = view_of(state, "tree", body.data, body.size);
        for (int level = 1; level < TYPE_MAX_DEPTH; level++) enter(&view, "child");
        assert_int_equal(body_enter(&view, field_of(&view, "child")), BODY_MALFORMED);
        buffer_free(&tree);
        buffer_free(&body);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scalars_read_as_generated_code_wrote_them),
        cmocka_unit_test(an_absent_field_is_zero_unless_it_has_presence),
        cmocka_unit_test(the_last_scalar_wins_and_unknown_records_are_passed_over),
        cmocka_unit_test(a_list_may_mix_packed_and_single_elements),
        cmocka_unit_test(the_pieces_of_a_message_merge_at_every_level),
        cmocka_unit_test(a_oneof_forgets_what_came_before_another_member),
        cmocka_unit_test(the_last_of_equal_keys_wins),
        cmocka_unit_test(a_large_map_counts_its_distinct_keys),
        cmocka_unit_test(malformed_bytes_are_reported),
        cmocka_unit_test(a_view_goes_no_deeper_than_64_levels),
    };
    return cmocka_run_group_tests(tests, make_types, free_types);
}
