/* Which changes to a schema can share a channel with the schema before them. */
#include "tests/unit/schemas/fixture.h"

/* With no `reason`, the two are compatible. Either way the order does not change the verdict. */
static void check(const char *offered_source, const char *in_use_source, const char *reason) {
    ncs_type *offered = type_of_source(offered_source, "M");
    ncs_type *in_use = type_of_source(in_use_source, "M");
    assert_int_equal(type_check_compatible(in_use, offered), reason ? NCS_CONFLICT : NCS_OK);
    bool readable = !type_check_readable(offered, in_use) && !type_check_readable(in_use, offered);
    assert_int_equal(readable, !reason);
    ncs_status status = type_check_compatible(offered, in_use);
    if (reason)
        assert_fails(status, NCS_CONFLICT, reason);
    else
        assert_int_equal(status, NCS_OK);
    ncs_type_release(&offered);
    ncs_type_release(&in_use);
}

/* With no `reason`, the reader can read what was written. */
static void check_reading(const char *written_source, const char *reader_source,
                          const char *reason) {
    ncs_type *written = type_of_source(written_source, "M");
    ncs_type *reader = type_of_source(reader_source, "M");
    ncs_status status = type_check_readable(written, reader);
    if (reason)
        assert_fails(status, NCS_CONFLICT, reason);
    else
        assert_int_equal(status, NCS_OK);
    ncs_type_release(&written);
    ncs_type_release(&reader);
}

static void evolution_that_no_reader_notices_is_accepted(void **state) {
    (void)state;
    check(PROTO3 "message M { int32 a = 1; bool added = 3; }",
          PROTO3 "message M { int32 a = 1; string removed = 2; }", NULL);
    check(PROTO3 "message M { optional int32 a = 1; int32 renamed = 2; repeated int32 r = 3; }",
          PROTO2 "message M { oneof o { int32 a = 1; } required int32 b = 2;"
                 "repeated int32 r = 3; }",
          NULL);
    check(PROTO3 "enum E { A = 0; C = 2; } message P { E e = 1; } message M { P p = 1; }",
          PROTO3 "enum F { A = 0; B = 1; } message Q { F e = 1; } message M { Q p = 1; }", NULL);
    check(PROTO3 "message M { oneof o { int32 a = 1; int32 b = 2; int32 added = 3; } }",
          PROTO3 "message M { oneof p { int32 a = 1; int32 b = 2; } }", NULL);
}

static void another_type_or_cardinality_conflicts(void **state) {
    (void)state;
    check(PROTO3 "message M { double diff = 1; }", PROTO3 "message M { float diff = 1; }",
          "type t.M conflicts with the schema in use: field diff is offered as \"double diff = 1\" "
          "but in use as \"float diff = 1\"");
    check(PROTO3 "message M { int64 a = 1; }", PROTO3 "message M { int32 b = 1; }",
          "\"int64 a = 1\" but in use as \"int32 b = 1\"");
    check(PROTO3 "message M { repeated int32 a = 1; }", PROTO3 "message M { int32 a = 1; }",
          "\"repeated int32 a = 1\"");
    check(PROTO3 "message M { map<string, int32> m = 1; }",
          PROTO3 "message M { map<string, bool> m = 1; }", "field m.value");
}

static void renumbering_conflicts(void **state) {
    (void)state;
    check(PROTO3 "message M { int32 az = 1; int32 el = 2; }",
          PROTO3 "message M { int32 el = 1; int32 az = 2; }",
          "\"int32 az = 1\" but in use as \"int32 az = 2\"");
    check(PROTO3 "enum E { A = 0; B = 1; } message M { E e = 1; }",
          PROTO3 "enum E { A = 0; B = 2; } message M { E e = 1; }",
          "field e has the label B offered as 1 but in use as 2");
}

static void a_value_that_a_reader_would_drop_or_demand_conflicts(void **state) {
    (void)state;
    check(PROTO3 "message M { int32 a = 1; int32 b = 2; }",
          PROTO3 "message M { oneof o { int32 a = 1; int32 b = 2; } }",
          "field b shares a oneof with a only in the schema in use");
    check(PROTO2 "message M { required int32 a = 1; }", PROTO2 "message M {}",
          "field a is required by the schema offered");
}

static void nested_and_recursive_messages_are_followed(void **state) {
    (void)state;
    check(PROTO3 "message M { M next = 1; int32 a = 2; }",
          PROTO3 "message M { N next = 1; } message N { M next = 1; int32 a = 2; }", NULL);
    check(PROTO3 "message M { M next = 1; int32 a = 2; }",
          PROTO3 "message M { N next = 1; } message N { O next = 1; } message O { bool a = 2; }",
          "field next.next.a is offered as");
}

static char *cycle(int length) {
    buffer source = {0};
    buffer_printf(&source, PROTO3 "message M { M0 next = 1; }");
    for (int i = 0; i < length; i++)
        buffer_printf(&source, "message M%d { M%d next = 1; }", i, (i + 1) % length);
    char *text = NULL;
    assert_int_equal(buffer_finish(&source, &text, NULL), NCS_OK);
    return text;
}

static void the_work_of_comparing_is_bounded(void **state) {
    (void)state;
    char *one = cycle(400), *other = cycle(401);
    check(one, other, "too differently to compare");
    ncs_free(one);
    ncs_free(other);
}

static void an_opaque_type_conflicts_with_nothing(void **state) {
    (void)state;
    ncs_type *type = type_of_descriptor(&sample__point__descriptor), *opaque = NULL;
    assert_int_equal(ncs_type_opaque("sample.Point", &opaque), NCS_OK);
    assert_false(type_equal(type, opaque));
    assert_int_equal(type_check_compatible(type, opaque), NCS_OK);
    assert_int_equal(type_check_compatible(opaque, type), NCS_OK);
    assert_int_equal(type_check_readable(type, opaque), NCS_OK);
    assert_int_equal(type_check_readable(opaque, type), NCS_OK);
    ncs_type_release(&type);
    ncs_type_release(&opaque);
}

static void a_conflict_may_harm_only_one_reader(void **state) {
    (void)state;
    const char *apart = PROTO3 "message M { int32 a = 1; int32 b = 2; }";
    const char *joined = PROTO3 "message M { oneof o { int32 a = 1; int32 b = 2; } }";
    check_reading(joined, apart, NULL);
    check_reading(apart, joined, "field b shares a oneof with a only in the schema expected");
    const char *with = PROTO2 "message M { optional P p = 1; } message P { required int32 a = 1; }";
    const char *without = PROTO2 "message M { optional P p = 1; } message P {}";
    check_reading(with, without, NULL);
    check_reading(without, with, "field p.a is required by the schema expected");
    check_reading(
        PROTO3 "message M { double az = 1; double el = 2; }",
        PROTO3 "message M { double el = 1; double az = 2; }",
        "type t.M was written with a schema that conflicts with the one expected: field az "
        "is written as \"double az = 1\" but expected as \"double az = 2\"");
}

static void more_fields_and_labels_make_a_version_more_complete(void **state) {
    (void)state;
    ncs_type *opaque = NULL;
    assert_int_equal(ncs_type_opaque("t.M", &opaque), NCS_OK);
    ncs_type *rising[] = {
        opaque,
        type_of_source(PROTO3 "message M {}", "M"),
        type_of_source(PROTO3 "message M { P p = 1; } message P {}", "M"),
        type_of_source(PROTO3 "message M { P p = 1; } message P { int32 a = 1; }", "M"),
        type_of_source(PROTO3 "message M { P p = 1; } message P { E e = 1; } enum E { A = 0; }",
                       "M"),
        type_of_source(
            PROTO3 "message M { P p = 1; } message P { E e = 1; } enum E { A = 0; B = 1; }", "M"),
    };
    for (size_t i = 0; i < COUNT_OF(rising); i++)
        for (size_t j = 0; j < COUNT_OF(rising); j++)
            assert_int_equal(type_is_more_complete(rising[i], rising[j]), i > j);
    ncs_type *as_many = type_of_source(PROTO3 "message M { bool x = 7; bool y = 8; }", "M");
    assert_false(type_is_more_complete(as_many, rising[3]));
    assert_false(type_is_more_complete(rising[3], as_many));
    ncs_type_release(&as_many);
    for (size_t i = 0; i < COUNT_OF(rising); i++) ncs_type_release(&rising[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(evolution_that_no_reader_notices_is_accepted),
        cmocka_unit_test(another_type_or_cardinality_conflicts),
        cmocka_unit_test(renumbering_conflicts),
        cmocka_unit_test(a_value_that_a_reader_would_drop_or_demand_conflicts),
        cmocka_unit_test(nested_and_recursive_messages_are_followed),
        cmocka_unit_test(the_work_of_comparing_is_bounded),
        cmocka_unit_test(an_opaque_type_conflicts_with_nothing),
        cmocka_unit_test(a_conflict_may_harm_only_one_reader),
        cmocka_unit_test(more_fields_and_labels_make_a_version_more_complete),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
