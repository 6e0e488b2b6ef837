/* Filters on events that the tables' one event cannot stand for. */
#include "tests/unit/filter/fixture.h"

static void a_variable_is_the_first_found(void **state) {
    (void)state;
    specimen event = specimen_of_source(
        PROTO3 "message M { int32 a = 1; int32 b = 2; int32 c = 3; int32 type_name = 4;"
               "  int32 curtime = 5; M header = 6; repeated int32 list = 7; M inner = 8; }",
        "M");
    specimen_fill(&event,
                  "{\"header\": {\"a\": 1, \"event_name\": 1, \"wind speed\": -2.5},"
                  " \"data\": {\"a\": 2, \"b\": 2, \"list\": 2, \"inner\": 2, \"c\": null},"
                  " \"body\": {\"a\": 3, \"b\": 3, \"c\": 3, \"type_name\": 3,"
                  "  \"curtime\": 3, \"header\": {\"a\": 4}, \"list\": [3], \"inner\": {}}}");
    assert_matches(&event, "$a == 1 and $b == 2 and $c == 3");
    assert_matches(&event, "$event_name == '' and $type_name == 't.M' and exist $curtime.time");
    assert_matches(&event, "$.header.variable_header(a) == 1 and $.filterable_data(a) == 2");
    assert_matches(&event, "$.remainder_of_body.a == 3 and $.remainder_of_body.type_name == 3");
    assert_matches(&event, "$.header.variable_header('wind speed') == -2.5");
    assert_matches(&event, "$.header.a == 4 and not exist $.header.variable_header(b)");
    assert_matches(&event, "not exist $inner.a and exist $.remainder_of_body.inner.a");
    assert_result(&event, "3 in $list", "failure");

    SET_BYTES(&event.envelope, "\x1a\x05\x0a\x01\x61\x18\x04"   /* data a = 2 */
                               "\x12\x05\x18\x02\x0a\x01\x61"); /* header a = 1, name last */
    assert_matches(&event, "$a == 1 and $.filterable_data(a) == 2");
    specimen_free(&event);
}

static void times_are_integers(void **state) {
    (void)state;
    specimen event = specimen_of_source(PROTO3 "message M {}", "M");
    specimen_fill(&event, "{\"header\": {\"Priority\": -3, \"Timeout\": 500000000,"
                          " \"StopTime\": 1700000000000000100}}");
    assert_matches(&event, "$Priority == -3 and $Timeout == 500000000 and not exist $StartTime");
    assert_matches(&event, "$StopTime - ($curtime.time - 122192928000000000) * 100 == 100");
    event.now = 199;
    assert_matches(&event, "$curtime.time == 122192928000000001");
    event.now = -1;
    assert_matches(&event, "$curtime.time == 122192927999999999");
    specimen_free(&event);
}

static void a_bare_name_is_a_label_only_beside_its_enum(void **state) {
    (void)state;
    specimen event = specimen_of_source(
        PROTO3 "enum E { option allow_alias = true; OFF = 0; ON = 1; LIT = 1; BAD = -1; in = 2; }"
               "enum F { NONE = 0; } message M { E e = 1; E twin = 2; F f = 3; repeated E all = 4;"
               "  map<string, E> named = 5; string word = 6; optional E maybe = 7; }",
        "M");
    specimen_fill(&event, "{\"data\": {\"ON\": 7, \"NONE\": 1}, \"body\": {\"e\": \"ON\","
                          " \"twin\": 9, \"all\": [\"BAD\", \"ON\"], \"named\": {\"a\": \"in\"},"
                          " \"word\": \"ON\"}}");
    assert_matches(&event, "$e == ON and ON == 7 and $e == LIT and $e == NONE and $f == NONE");
    assert_matches(&event, "$twin > $e and $twin == 9 and $all[0] == BAD and $all[0] < OFF");
    assert_matches(&event, "ON in $all and 'BAD' in all and $e in $all and not (OFF in $all)");
    assert_matches(&event, "$named(a) == \\in and $all[0]._type_id == 'E'");
    assert_matches(&event, "not exist $all._type_id and not exist $maybe._type_id");
    assert_explains(&event, "$e == $f", "column 4: cannot compare enums of different types");
    assert_explains(&event, "$f in $all", "column 4: cannot compare enums of different types");
    assert_explains(&event, "$e == $word", "column 4: cannot compare an enum with a string");
    assert_explains(&event, "'OF' in $all",
                    "column 1: t.E has no label \"OF\"; did you mean \"OFF\"?");
    assert_explains(&event, "OFF == $maybe", "column 8: $maybe is not set; test for it with exist");

    specimen_fill(&event, "{\"data\": {\"e\": \"ON\", \"OFF\": \"ON\"}}");
    assert_matches(&event, "$e == 'ON' and $e == OFF and OFF == $e");
    specimen_free(&event);
}

static void every_scalar_type_is_read(void **state) {
    (void)state;
    specimen event = specimen_of_source(
        PROTO3 "message M { double a = 1; float b = 2; int32 c = 3; int64 d = 4; uint32 e = 5;"
               "  sint64 f = 6; fixed32 g = 7; fixed64 h = 8; sfixed32 i = 9; sfixed64 j = 10;"
               "  bytes far_away = 536870911; bool k = 11; string l = 12; }",
        "M");
    assert_matches(&event, "a == 0 and c == 0 and far_away == '' and not k and l == ''");
    specimen_fill(&event, "{\"body\": {\"a\": \"NaN\", \"b\": 0.1, \"c\": -2147483648,"
                          " \"d\": \"-9223372036854775808\", \"e\": 4294967295, \"f\": -5,"
                          " \"g\": 4294967295, \"h\": \"18446744073709551615\", \"i\": -1,"
                          " \"j\": -2, \"far_away\": \"YQD/Yg==\"}}");
    assert_matches(&event, "a != a and not (a == a or a < 0 or a >= 0)");
    assert_matches(&event, "b == 0.1 and b < 0.100000001490116119384765625");
    assert_matches(&event, "c == -2147483648 and d == -9223372036854775808 and f == -5");
    assert_matches(&event, "e == 4294967295 and g == e and h == 18446744073709551615");
    assert_matches(&event, "i == -1 and j == -2 and $.12 == far_away and not exist farAway");
    assert_matches(&event, "'\xff\x62' ~ far_away and far_away > 'a' and far_away < 'a\x01'");
    specimen_free(&event);
}

static void maps_take_keys_of_their_own_type(void **state) {
    (void)state;
    specimen event = specimen_of_source(
        PROTO3 "message M { map<sint64, string> s = 1; map<uint64, M> u = 2;"
               "  map<bool, int32> b = 3; map<string, int32> t = 4; repeated int32 list = 5; }",
        "M");
    assert_matches(&event, "exist s and $s._length == 0 and $list._length == 0 and not (1 in s)");
    assert_result(&event, "'a' in list", "failure");
    specimen_fill(&event, "{\"body\": {\"s\": {\"-1\": \"a\", \"0\": \"\"}, \"b\": {\"true\": 4},"
                          " \"u\": {\"18446744073709551615\": {\"t\": {\"a b\": 1, \"or\": 0}}},"
                          " \"t\": {\"1\": 1, \"\": 2}}}");
    assert_matches(&event, "$s(-1) == 'a' and $s(0) == '' and $s(+0) == '' and $t('') == 2");
    assert_matches(&event, "not (exist $s(18446744073709551615) or exist $u(-1) or exist $s('0'))");
    assert_matches(&event, "$u(18446744073709551615).t('a b') == 1");
    assert_matches(&event, "$u(18446744073709551615).t(or) == 0");
    assert_matches(&event, "$b(true) == 4 and $b(1) == 4 and not (exist $b(FALSE) or exist $b(x))");
    assert_matches(&event, "$t('1') == 1 and not exist $t(1)");
    assert_matches(&event, "-1 in s and -1.0 in s and TRUE in b and not (-1 in u)");
    SET_BYTES(&event.body, "\x12\x00"); /* an entry with neither key nor value */
    assert_matches(&event, "exist $u(0) and $u(0).list._length == 0");
    specimen_free(&event);
}

static void an_unset_proto2_field_is_missing_despite_its_default(void **state) {
    (void)state;
    specimen event = specimen_of_source("syntax = 'proto2'; message M { optional int32 a = 1 "
                                        "[default = 5]; optional int32 b = 2; }",
                                        "M");
    specimen_fill(&event, "{\"body\": {\"b\": 0}}");
    assert_matches(&event, "not exist a and b == 0 and $._type_id == 'M'");
    specimen_free(&event);
}

static void bodies_have_protobuf_s_meaning(void **state) {
    (void)state;
    specimen event = specimen_of_source(
        PROTO3 "message M { int32 a = 1; int32 b = 2; M m = 3; repeated int32 list = 4;"
               "  oneof o { int32 x = 5; int32 y = 6; } map<int32, int32> t = 7; }",
        "M");
    SET_BYTES(&event.body, "\x08\x01\x08\x02\x7b\x08\x09\x7c\x0d\0\0\0\0" /* a, a, group, misfit */
                           "\x1a\x04\x08\x03\x20\x07\x1a\x04\x10\x04\x20\x08" /* m in two pieces */
                           "\x20\x01\x22\x02\x02\x03\x28\x01\x30\x00"         /* list, x, y */
                           "\x3a\x04\x08\x01\x10\x01\x3a\x04\x08\x01\x10\x02");
    assert_matches(&event, "a == 2 and $m.a == 3 and $m.b == 4 and $m.list[1] == 8");
    assert_matches(&event, "$list._length == 3 and $list[2] == 3 and not exist x and y == 0");
    assert_matches(&event, "$t._length == 1 and $t(1) == 2");
    specimen_free(&event);
}

static void malformed_bytes_fail_only_what_reads_them(void **state) {
    (void)state;
    specimen event = specimen_of_lab();
    event.body.size--;
    static const char *const readers[] = {"$diff", "$pos.az", "$tags._length", "0 in $samples"};
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        assert_non_null(strstr(judge(&event, readers[i]).message, "not a valid lab.Reading"));
    assert_matches(&event, "$level == 3 and not exist $diff");
    event.envelope.size--;
    assert_explains(&event, "$level", "column 1: the event's name, header or data is malformed");
    assert_result(&event, "$event_name == 'scan-7'", "failure");
    assert_matches(&event, "$domain_name == 'ALMA' and not exist $level");
    specimen_free(&event);
}

static void an_opaque_type_has_a_name_but_no_fields(void **state) {
    (void)state;
    specimen event = {0};
    assert_int_equal(ncs_type_opaque("raw.Frame", &event.type), NCS_OK);
    specimen_fill(&event, "{\"data\": {\"a\": 1}}");
    SET_BYTES(&event.body, "\xff");
    assert_matches(&event, "a == 1 and $type_name == 'raw.Frame' and not exist $.0");
    assert_matches(&event, "$._type_id == 'Frame' and $.remainder_of_body._repos_id == type_name");
    assert_explains(&event, "$b",
                    "column 1: neither the header nor the data has \"b\", and raw.Frame has no "
                    "schema");
    assert_explains(&event, "$.remainder_of_body.a", "column 20: raw.Frame has no schema");
    specimen_free(&event);
}

static void one_filter_reads_each_version_by_its_own_schema(void **state) {
    (void)state;
    specimen versions[] = {
        specimen_of_source(PROTO3 "message M { int32 gain = 1; }", "M"),
        specimen_of_source(PROTO3 "message M { int32 old = 1; float gain = 2; bool on = 3; }", "M"),
    };
    specimen_fill(&versions[0], "{\"body\": {\"gain\": 7}}");
    specimen_fill(&versions[1], "{\"body\": {\"old\": 1, \"gain\": 7, \"on\": true}}");
    filter *compiled = NULL;
    assert_int_equal(filter_compile("$gain == 7 and ($domain_name == 'A' or $on)", &compiled), 0);
    static const filter_result results[] = {FILTER_MATCH, FILTER_MATCH, FILTER_FAILED,
                                            FILTER_MATCH};
    bound_filter *bound[COUNT_OF(results)];
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        char domain[] = {i < 2 ? 'A' : 'B', '\0'};
        assert_int_equal(filter_bind(compiled, domain, versions[i % 2].type, &bound[i]), NCS_OK);
    }
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        const buffer *body = &versions[i % 2].body;
        filter_event event = {.body = body->data, .body_size = body->size};
        assert_int_equal(filter_run(bound[i], &event, &(filter_fault){0}), results[i]);
        filter_unbind(&bound[i]);
        assert_null(bound[i]);
    }
    filter_free(&compiled);
    assert_null(compiled);
    specimen_free(&versions[0]);
    specimen_free(&versions[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_variable_is_the_first_found),
        cmocka_unit_test(times_are_integers),
        cmocka_unit_test(a_bare_name_is_a_label_only_beside_its_enum),
        cmocka_unit_test(every_scalar_type_is_read),
        cmocka_unit_test(maps_take_keys_of_their_own_type),
        cmocka_unit_test(an_unset_proto2_field_is_missing_despite_its_default),
        cmocka_unit_test(bodies_have_protobuf_s_meaning),
        cmocka_unit_test(malformed_bytes_fail_only_what_reads_them),
        cmocka_unit_test(an_opaque_type_has_a_name_but_no_fields),
        cmocka_unit_test(one_filter_reads_each_version_by_its_own_schema),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
