/* Which changes to a schema can share a channel with the schema before them. */
#include "tests/unit/schemas/fixture.h"

#include <stdio.h>

#include "schemas/schema.pb-c.h"
#include "tests/unit/schemas/defaults.pb-c.h"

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
          PROTO2 "message M { oneof o { int32 a = 1; } optional int32 b = 2;"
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

static void required_conflicts_with_a_field_that_may_be_left_out(void **state) {
    (void)state;
    const char *required = PROTO2 "message M { required int32 a = 1 [default = 1]; }";
    const char *others[] = {PROTO3 "message M { int32 a = 1; }",
                            PROTO3 "message M { optional int32 a = 1; }",
                            PROTO2 "message M { optional int32 a = 1; }",
                            PROTO2 "message M { oneof o { int32 a = 1; } }"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        check(required, others[i],
              "field a is required by the schema offered, and the other may leave it out");
        check_reading(required, others[i], NULL);
        check_reading(others[i], required, "field a is required by the schema expected");
    }
    check(PROTO2 "message M { required M m = 1; }", PROTO3 "message M { M m = 1; }",
          "may leave it out");
    check(required, PROTO2 "message M { required int32 a = 1 [default = 2]; }", NULL);
}

static void differing_defaults_conflict(void **state) {
    (void)state;
    const char *five = PROTO2 "message M { optional double gain = 1 [default = 5]; }";
    const char *plain = PROTO3 "message M { double gain = 1; }";
    check(five, plain, "field gain is offered with the default 5 but in use with the default 0");
    check_reading(plain, five, "is written with the default 0 but expected with the default 5");
    check_reading(five, plain, "is written with the default 5 but expected with the default 0");
    check(five, PROTO2 "message M { optional double gain = 1 [default = 5.0000001]; }",
          "5.0000001");
    check(five, PROTO2 "message M { optional double gain = 1 [default = nan]; }", "default nan");
    check(five, PROTO2 "message M { oneof o { double gain = 1; } }", "default 0");
    check(PROTO2 "message M { optional bool b = 1 [default = true]; }",
          PROTO3 "message M { bool b = 1; }", "true but in use with the default false");
    check(PROTO2 "message M { optional uint64 n = 1 [default = 18446744073709551615]; }",
          PROTO2 "message M { optional uint64 n = 1 [default = 18446744073709551614]; }",
          "field n");
    check(PROTO2 "message M { optional string s = 1 [default = 'a']; }",
          PROTO3 "message M { string s = 1; }", "\"a\" but in use with the default \"\"");
    check(PROTO2 "message M { optional bytes b = 1 [default = '\\0']; }",
          PROTO3 "message M { bytes b = 1; }", "field b");
    check(PROTO2
          "message M { map<int32, P> m = 1; } message P { optional int32 a = 1 [default = -1]; }",
          PROTO3 "message M { map<int32, P> m = 1; } message P { int32 a = 1; }",
          "field m.value.a");
}

static void equal_defaults_are_accepted(void **state) {
    (void)state;
    check(PROTO2 "enum E { B = 1; A = 0; } message M { optional double d = 1 [default = -0.0];"
                 "optional int32 i = 2 [default = 0]; optional bool b = 3 [default = false];"
                 "optional string s = 4 [default = '']; optional E e = 5 [default = A];"
                 "optional int32 added = 6 [default = 5]; }",
          PROTO3 "enum E { A = 0; B = 1; } message M { double d = 1; int32 i = 2; bool b = 3;"
                 "string s = 4; E e = 5; }",
          NULL);
    check(PROTO2 "enum E { A = 1; B = 2; } message M { optional E e = 1 [default = B]; }",
          PROTO2 "enum E { RENAMED = 2; A = 1; } message M { optional E e = 1; }", NULL);
    check(PROTO2 "enum E { A = 0; N = -1; } message M { map<int32, E> m = 1; optional E e = 2; }",
          PROTO3 "enum E { A = 0; N = -1; } message M { map<int32, E> m = 1; E e = 2; }", NULL);
}

static void an_enum_defaults_to_its_first_label(void **state) {
    (void)state;
    const char *b_first = PROTO2 "enum E { B = 1; A = 0; } message M { optional E e = 1; }";
    check(b_first, PROTO3 "enum E { A = 0; B = 1; } message M { E e = 1; }",
          "field e is offered with the default B but in use with the default 0");
    check(b_first, PROTO2 "enum E { A = 0; B = 1; } message M { optional E e = 1; }", "default A");
    check(b_first, PROTO2 "enum E { A = 0; B = 1; } message M { oneof o { E e = 1; } }",
          "default A");
    check(PROTO2 "enum E { B = 1; A = 0; } message M { repeated E e = 1; }",
          PROTO3 "enum E { A = 0; B = 1; } message M { repeated E e = 1; }", NULL);
}

/* A copy in which the first field has another default, or none for "". */
static ncs_type *with_default(const ncs_type *type, const char *literal) {
    size_t size = 0;
    const uint8_t *bytes = type_schema(type, &size);
    Ncs__Schema *schema = ncs__schema__unpack(NULL, size, bytes);
    assert_non_null(schema);
    Ncs__Schema__Field *field = schema->messages[0]->fields[0];
    char *own = field->default_literal;
    field->default_literal = (char *)literal;
    buffer packed = {0};
    ncs__schema__pack(schema, buffer_extend(&packed, ncs__schema__get_packed_size(schema)));
    field->default_literal = own;
    ncs__schema__free_unpacked(schema, NULL);
    ncs_type *copy = NULL;
    assert_int_equal(type_decode(ncs_type_name(type), packed.data, packed.size, &copy), NCS_OK);
    buffer_free(&packed);
    return copy;
}

static void defaults_compare_by_value(void **state) {
    (void)state;
    static const struct {
        const char *type, *one, *other;
        ncs_status verdict;
    } cases[] = {
        {"double", "5", "0.5e1", NCS_OK},
        {"double", "nan", "-nan", NCS_OK},
        {"double", "inf", "-inf", NCS_CONFLICT},
        {"double", "5", "5x", NCS_CONFLICT},
        {"float", "0.1", "0.100000001", NCS_OK},
        {"float", "0.1234567", "0.1234568", NCS_CONFLICT},
        {"int32", "-16", "-0x10", NCS_OK},
        {"int32", "16", "-16", NCS_CONFLICT},
        {"bytes", "\"\\n'A\\377\"", "\"\\012\\'\\x41\\xFF\"", NCS_OK},
        {"bytes", "\"a\"", "\"ab\"", NCS_CONFLICT},
        {"bytes", "\"\\", "\"a\\\"", NCS_CONFLICT},
        {"string", "\"\\0a\"", "\"\\0b\"", NCS_CONFLICT},
        {"E", "B", "NO_SUCH_LABEL", NCS_CONFLICT},
        /* A schema that does not tell which label comes first. */
        {"E", "", "A", NCS_OK},
        {"E", "", "B", NCS_OK},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char source[200];
        snprintf(source, sizeof source,
                 PROTO2 "enum E { B = 2; A = 1; } message M { optional %s f = 1; }", cases[i].type);
        ncs_type *type = type_of_source(source, "M");
        ncs_type *one = with_default(type, cases[i].one),
                 *other = with_default(type, cases[i].other);
        assert_int_equal(type_check_compatible(one, other), cases[i].verdict);
        assert_int_equal(type_check_compatible(other, one), cases[i].verdict);
        ncs_type_release(&type);
        ncs_type_release(&one);
        ncs_type_release(&other);
    }
}

static void an_untold_first_label_is_not_zero_if_no_label_is(void **state) {
    (void)state;
    ncs_type *told =
        type_of_source(PROTO2 "enum E { A = 1; } message M { optional E e = 1; }", "M");
    ncs_type *untold = with_default(told, "");
    ncs_type *plain = type_of_source(PROTO3 "enum E { Z = 0; A = 1; } message M { E e = 1; }", "M");
    assert_fails(type_check_readable(plain, untold), NCS_CONFLICT,
                 "the default of its first label");
    ncs_type_release(&told);
    ncs_type_release(&untold);
    ncs_type_release(&plain);
}

static void generated_code_has_the_defaults_of_its_source(void **state) {
    (void)state;
    ncs_type *generated = type_of_descriptor(&defaults__awkward__descriptor);
    ncs_type *compiled = type_of_source(PROTO2 "import public 'defaults.proto';", "Awkward");
    assert_int_equal(type_check_compatible(generated, compiled), NCS_OK);
    assert_int_equal(type_check_compatible(compiled, generated), NCS_OK);
    ncs_type *plain = type_of_source(PROTO3 "enum E { NONE = 0; } message M { E level = 1; }", "M");
    assert_fails(type_check_readable(plain, generated), NCS_CONFLICT,
                 "expected with the default HIGH");
    ncs_type_release(&generated);
    ncs_type_release(&compiled);
    ncs_type_release(&plain);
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
        cmocka_unit_test(required_conflicts_with_a_field_that_may_be_left_out),
        cmocka_unit_test(differing_defaults_conflict),
        cmocka_unit_test(equal_defaults_are_accepted),
        cmocka_unit_test(an_enum_defaults_to_its_first_label),
        cmocka_unit_test(defaults_compare_by_value),
        cmocka_unit_test(an_untold_first_label_is_not_zero_if_no_label_is),
        cmocka_unit_test(generated_code_has_the_defaults_of_its_source),
        cmocka_unit_test(nested_and_recursive_messages_are_followed),
        cmocka_unit_test(the_work_of_comparing_is_bounded),
        cmocka_unit_test(an_opaque_type_conflicts_with_nothing),
        cmocka_unit_test(a_conflict_may_harm_only_one_reader),
        cmocka_unit_test(more_fields_and_labels_make_a_version_more_complete),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
