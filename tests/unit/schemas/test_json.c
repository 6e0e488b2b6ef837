/* Bodies to JSON and back. The JSON here has ' for ", to be readable. */
#include "tests/unit/schemas/fixture.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

#include "schemas/json_text.h"

typedef struct json_text {
    char text[1024];
} json_text;

static json_text quoted(const char *json) {
    json_text out;
    snprintf(out.text, sizeof out.text, "%s", json);
    for (char *next = out.text; (next = strchr(next, '\'')) != NULL;) *next = '"';
    return out;
}

/* That `json` is accepted, and the body then prints with `part` in it. */
static void assert_reads(const ncs_type *type, const char *json, const char *part) {
    buffer body = body_of_json(type, quoted(json).text);
    char *printed = NULL;
    assert_int_equal(ncs_body_to_json(type, body.data, body.size, &printed), NCS_OK);
    assert_contains(printed, quoted(part).text);
    ncs_free(printed);
    buffer_free(&body);
}

static void assert_kept(const ncs_type *type, const char *json) {
    assert_reads(type, json, json);
}

static void assert_refused(const ncs_type *type, const char *json, const char *reason) {
    void *body = NULL;
    size_t size = 0;
    assert_fails(ncs_body_from_json(type, quoted(json).text, strlen(json), &body, &size),
                 NCS_INVALID, quoted(reason).text);
    assert_null(body);
}

static void assert_written(buffer *out, const char *expected) {
    buffer_append(out, "", 1);
    assert_string_equal(out->data, expected);
    buffer_free(out);
}

static void numbers_print_in_their_fewest_digits(void **state) {
    (void)state;
    static const double doubles[] = {0.1, 2, -0.0, 0.1 + 0.2, 1e21, 5e-324, DBL_MAX, NAN};
    static const float floats[] = {3.7F, 1e6F, 16777216, 1e-45F, FLT_MAX, -INFINITY};
    buffer out = {0};
    for (size_t i = 0; i < COUNT_OF(doubles); i++) {
        json_put_double(&out, doubles[i]);
        json_put_raw(&out, " ");
    }
    assert_written(&out, "0.1 2.0 -0.0 0.30000000000000004 1e+21 5e-324 1.7976931348623157e+308 "
                         "\"NaN\" ");
    for (size_t i = 0; i < COUNT_OF(floats); i++) {
        json_put_float(&out, floats[i]);
        json_put_raw(&out, " ");
    }
    assert_written(&out, "3.7 1000000.0 16777216.0 1e-45 3.4028235e+38 \"-Infinity\" ");
}

static void strings_print_as_inert_utf8(void **state) {
    (void)state;
    static const char text[] = "a\0\"\\\n\x1b\x7f\xc2\x9b\xe2\x80\xa8°\xff\xed\xa0\x80z\xc3";
    buffer out = {0};
    json_put_string(&out, text, sizeof text - 1);
    assert_written(&out, "\"a\\u0000\\\"\\\\\\n\\u001b\\u007f\\u009b\\u2028°"
                         "\uFFFD\uFFFD\uFFFD\uFFFDz\uFFFD\"");
}

static void every_scalar_keeps_its_extremes(void **state) {
    (void)state;
    ncs_type *type = type_of_descriptor(&sample__scalars__descriptor);
    assert_prints(type, NULL, 0,
                  quoted("{'f64':0.0,'f32':0.0,'i32':0,'i64':'0','u32':0,'u64':'0','s32':0,"
                         "'s64':'0','x32':0,'x64':'0','sx32':0,'sx64':'0','flag':false,'text':'',"
                         "'blob':'','mode':'IDLE'}")
                      .text);
    assert_kept(type, "{'f64':'Infinity','f32':3.4028235e+38,'i32':-2147483648,"
                      "'i64':'-9223372036854775808','u32':4294967295,'u64':'18446744073709551615',"
                      "'s32':-2147483648,'s64':'-9223372036854775808','x32':4294967295,"
                      "'x64':'18446744073709551615','sx32':2147483647,'sx64':'9223372036854775807',"
                      "'flag':true,'text':'a\\u0000°','blob':'+/8=','mode':'FAULT'}");
    ncs_type_release(&type);
}

static void other_spellings_of_a_value_are_accepted(void **state) {
    (void)state;
    ncs_type *type = type_of_descriptor(&sample__scalars__descriptor);
    assert_reads(type, "\xef\xbb\xbf {'i32': '-7'}\r\n", "'i32':-7,");
    assert_reads(type, "{'i32': 1e3}", "'i32':1000,");
    assert_reads(type, "{'i32': null}", "'i32':0,");
    assert_reads(type, "{'i64': 9007199254740993}", "'i64':'9007199254740993'");
    assert_reads(type, "{'f64': '100000000000000000000'}", "'f64':1e+20,");
    assert_reads(type, "{'f32': '3.7'}", "'f32':3.7,");
    assert_reads(type, "{'blob': '-_8'}", "'blob':'+/8='");
    assert_reads(type, "{'mode': 'FOLLOWING'}", "'mode':'TRACKING'");
    assert_reads(type, "{'mode': 7}", "'mode':7");
    ncs_type_release(&type);
}

static void a_wrong_value_is_refused_with_what_would_do(void **state) {
    (void)state;
    ncs_type *type = type_of_descriptor(&sample__scalars__descriptor);
    assert_refused(type, "{'i32': 2147483648}", "to 2147483647, not 2147483648");
    assert_refused(type, "{'i32': 1.5}", "field i32: expected an integer");
    assert_refused(type, "{'i32': ' 1'}", "not ' 1'");
    assert_refused(type, "{'u32': -1}", "from 0 to 4294967295");
    assert_refused(type, "{'u64': '18446744073709551616'}", "from 0 to 18446744073709551615");
    assert_refused(type, "{'u64': 18446744073709551616}",
                   "to 18446744073709551615, not 18446744073709551616");
    assert_refused(type, "{'i64': -9223372036854775809}", "807, not -9223372036854775809");
    assert_refused(type, "{'text': 18446744073709551615}", "expected a string");
    assert_refused(type, "{'u64': 18446744073709551615, x}", "column 31");
    void *body = NULL;
    size_t size = 0;
    static const char with_nul[] = "18446744073709551615\0";
    assert_fails(ncs_body_from_json(type, with_nul, sizeof with_nul - 1, &body, &size), NCS_INVALID,
                 "malformed JSON");
    assert_refused(type, "{'i64': 9007199254740993.0}", "in quotes");
    assert_refused(type, "{'f32': 1e39}", "expected a float");
    assert_refused(type, "{'f64': true}", "expected a number, not true");
    assert_refused(type, "{'flag': 'true'}", "expected true or false");
    assert_refused(type, "{'text': 1}", "expected a string, not 1");
    assert_refused(type, "{'blob': 'a b='}", "base64");
    assert_refused(type, "{'blob': 'abcde'}", "base64");
    assert_refused(type, "{'mode': 'idle'}",
                   "(FAULT, IDLE, TRACKING, FOLLOWING), not 'idle'; did you mean 'IDLE'?");
    ncs_type_release(&type);
}

static void malformed_json_is_refused_with_its_place(void **state) {
    (void)state;
    ncs_type *type = type_of_descriptor(&sample__point__descriptor);
    assert_refused(type, "{'az': 1,}", "malformed JSON at column 10");
    assert_refused(type, "{\n'az' 1}", "at line 2, column 6");
    assert_refused(type, "{'az': 1, 'az': 2}", "duplicate");
    assert_refused(type, "{} {}", "malformed JSON");
    assert_refused(type, "", "malformed JSON");
    assert_refused(type, "[]", "the body: expected an object, not a list");
    ncs_type_release(&type);
}

static void a_wrong_field_is_refused_with_its_path(void **state) {
    (void)state;
    ncs_type *type = type_of_descriptor(&sample__reading__descriptor);
    assert_refused(type, "{'track': [{}, {'ell': 1}]}",
                   "unknown field 'track[1].ell' in sample.Point; did you mean 'el'?");
    assert_refused(type, "{'pos': {'height': 1}}", "in sample.Point, which has az, el");
    assert_refused(type, "{'namedPoints': {'-4': {'az': []}}}", "field named_points['-4'].az:");
    assert_refused(type, "{'named_points': {'04': {}}}", "no leading zeros");
    assert_refused(type, "{'counts': {'a': null}}", "field counts['a']: expected an integer");
    assert_refused(type, "{'samples': 1}", "field samples: expected a list");
    assert_refused(type, "{'samples': [null]}", "field samples[0]");
    assert_refused(type, "{'deviceName': '', 'device_name': ''}", "device_name is given twice");
    assert_refused(type, "{'operator': '', 'origin': {}}", "origin shares a oneof with operator");
    ncs_type_release(&type);
}

static void json_gives_the_bytes_that_generated_code_does(void **state) {
    (void)state;
    ncs_type *type = type_of_descriptor(&sample__reading__descriptor);
    buffer body = body_of_json(
        type, quoted("{'most': 0, 'samples': [1, -1], 'pos': {'az': 0}, 'deviceName': 'DV01',"
                     "'operator': null, 'origin': {'el': 300}}")
                  .text);
    Sample__Point pos = SAMPLE__POINT__INIT, origin = SAMPLE__POINT__INIT;
    origin.el = 300;
    Sample__Reading reading = SAMPLE__READING__INIT;
    reading.device_name = "DV01";
    reading.pos = &pos;
    reading.samples = (int32_t[]){1, -1};
    reading.n_samples = 2;
    reading.limit_case = SAMPLE__READING__LIMIT_MOST;
    reading.source_case = SAMPLE__READING__SOURCE_ORIGIN;
    reading.origin = &origin;
    uint8_t bytes[128];
    assert_int_equal(body.size, sample__reading__pack(&reading, bytes));
    assert_memory_equal(body.data, bytes, body.size);
    buffer_free(&body);
    ncs_type_release(&type);
}

static void maps_print_sorted_by_key(void **state) {
    (void)state;
    ncs_type *type = type_of_descriptor(&sample__everything__descriptor);
    assert_reads(type, "{'switches': {'true': 1, 'false': 0}, 'notes': {'10': 'b', '9': ''}}",
                 "'switches':{'false':'IDLE','true':'TRACKING'},'notes':{'9':'','10':'b'}");
    ncs_type_release(&type);
}

static void a_field_with_presence_prints_only_when_set(void **state) {
    (void)state;
    ncs_type *type =
        type_of_source(PROTO3 "message M { optional int32 a_b = 1 [json_name = 'Z']; }", "M");
    assert_kept(type, "{}");
    assert_reads(type, "{'Z': 0}", "{'a_b':0}");
    assert_reads(type, "{'aB': 0}", "{'a_b':0}");
    ncs_type_release(&type);
    type = type_of_descriptor(&legacy__order__descriptor);
    assert_kept(type, "{'id':0,'loose':[1,2],'tight':[],'counts':{}}");
    assert_refused(type, "{'note': 'x'}", "field id is required");
    ncs_type_release(&type);
}

static void an_any_shows_a_payload_whose_schema_is_at_hand(void **state) {
    (void)state;
    ncs_type *type =
        type_of_source(PROTO3 "import 'google/protobuf/any.proto';"
                              "message M { google.protobuf.Any a = 1; repeated uint64 n = 2; }",
                       "M");
    assert_kept(type, "{'a':{},'n':[]}");
    assert_kept(type,
                "{'a':{'@type':'x/t.M','a':{'@type':'x/google.protobuf.Empty'},'n':['1']},'n':[]}");
    assert_kept(type,
                "{'a':{'@type':'x/google.protobuf.Struct','value':{'k':[null,true]}},'n':[]}");
    assert_reads(type, "{'a':{'n':[18446744073709551615],'@type':'x/t.M'}}",
                 "['18446744073709551615']");
    assert_reads(type, "{'a':{'type_url':'x/t.M','value':'EAE='}}", "{'@type':'x/t.M','n':['1']}");
    /* An unknown field, and a list that is cut short. */
    assert_kept(type, "{'a':{'type_url':'x/t.M','value':'GAE='},'n':[]}");
    assert_kept(type, "{'a':{'type_url':'x/t.M','value':'EgGA'},'n':[]}");
    assert_refused(type, "{'a':{'@type':'x/M'}}", "field a.@type: no schema at hand defines 'x/M'");
    assert_refused(type, "{'a':{'@type':1}}", "field a.@type: expected a string");
    assert_refused(type, "{'a':{'n':[]}}", "type with '@type'");
    assert_refused(type, "{'a':{'@type':'x/t.M','m':1}}", "unknown field 'a.m' in t.M");
    assert_refused(type, "{'a':{'@type':'x/google.protobuf.Duration'}}", "field a.value must hold");
    ncs_type_release(&type);
}

static void well_known_types_have_their_own_forms(void **state) {
    (void)state;
    ncs_type *type = type_with_known_fields();
    assert_kept(type, "{'at':'0001-01-01T00:00:00Z','took':'-0.000001s','mask':'a.fooBar,b',"
                      "'count':'0','word':'','object':{'a':[1.5,null,{'b':true}],'c':'d'},"
                      "'value':null,'list':[],'nothing':{},'any':{'type_url':'u','value':'AQ=='}}");
    assert_kept(type, "{'at':'9999-12-31T23:59:59.999999999Z','took':'315576000000s','mask':''}");
    assert_reads(type, "{'at': '1970-01-01T00:00:00.5+01:30'}", "'1969-12-31T22:30:00.500Z'");
    assert_reads(type, "{'count': null, 'took': '1.50s'}", "{'took':'1.500s'}");
    /* A null is one whatever number stands for it. */
    assert_prints(type, BYTES("\x3a\x02\x08\x03"), "{\"value\":null}");
    assert_refused(type, "{'at': '2026-02-30T00:00:00Z'}", "field at: expected an RFC 3339 time");
    assert_refused(type, "{'at': '2026-02-03T00:00:00'}", "RFC 3339");
    /* Forms that a flag or a header may have, but protobuf's JSON may not. */
    assert_refused(type, "{'at': '2026-02-03 00:00:00Z'}", "RFC 3339");
    assert_refused(type, "{'at': '2026-2-3T00:00:00Z'}", "RFC 3339");
    assert_refused(type, "{'at': '2026-02-03T00:00:60Z'}", "RFC 3339");
    assert_refused(type, "{'at': '2026-02-03T00:00:00+0100'}", "RFC 3339");
    assert_refused(type, "{'at': '2026-02-03T00:00:00.0123456789Z'}", "RFC 3339");
    assert_refused(type, "{'took': '5ms'}", "a duration in seconds");
    assert_refused(type, "{'took': '0.0000000001s'}", "a duration in seconds");
    assert_refused(type, "{'mask': 'a_b'}", "lowerCamelCase");
    assert_refused(type, "{'mask': 'a,'}", "lowerCamelCase");
    ncs_type_release(&type);
}

static void a_well_known_value_with_no_string_prints_as_a_message(void **state) {
    (void)state;
    ncs_type *type = type_with_known_fields();
    assert_kept(type, "{'at':{'seconds':'253402300800','nanos':0},"
                      "'took':{'seconds':'1','nanos':-1},'mask':{'paths':['A']}}");
    ncs_type_release(&type);
    type = type_of_source("syntax = 'proto3'; package google.protobuf;"
                          "message Timestamp { string seconds = 1; }",
                          "Timestamp");
    assert_kept(type, "{'seconds':'x'}");
    ncs_type_release(&type);
    type = type_of_source("syntax = 'proto3'; package google.protobuf; enum E { A = 0; }"
                          "message Value { oneof kind { E e = 1; double d = 2; string s = 3;"
                          "                bool b = 4; Value one = 5; Value other = 6; } }",
                          "Value");
    assert_kept(type, "{'other':{'e':'A'}}");
    ncs_type_release(&type);
}

static void an_opaque_body_is_base64(void **state) {
    (void)state;
    ncs_type *type = NULL;
    assert_int_equal(ncs_type_opaque("raw", &type), NCS_OK);
    assert_prints(type, BYTES("abcd"), "\"YWJjZA==\"");
    assert_kept(type, "'YWJjZA=='");
    assert_kept(type, "{}");
    assert_refused(type, "{'a': 1}", "type raw has no schema");
    ncs_type_release(&type);
}

static void nesting_stops_at_64_levels_both_ways(void **state) {
    (void)state;
    ncs_type *type = type_of_descriptor(&sample__tree__descriptor);
    buffer body = nested_tree(TYPE_MAX_DEPTH), deeper = nested_tree(TYPE_MAX_DEPTH + 1), text = {0};
    char *json = NULL;
    assert_fails(ncs_body_to_json(type, deeper.data, deeper.size, &json), NCS_TOO_LARGE, "64");
    assert_fails(ncs_body_to_json(type, body.data, body.size - 1, &json), NCS_INVALID,
                 "the sample.Tree body is not well-formed");
    assert_int_equal(ncs_body_to_json(type, body.data, body.size, &json), NCS_OK);
    buffer again = body_of_json(type, json);
    assert_int_equal(again.size, body.size);
    buffer_printf(&text, "{\"child\":%s}", json);
    void *bytes = NULL;
    size_t size = 0;
    assert_fails(ncs_body_from_json(type, (char *)text.data, text.size, &bytes, &size),
                 NCS_TOO_LARGE, "64 levels");
    ncs_free(json);
    buffer_free(&again);
    buffer_free(&text);
    buffer_free(&body);
    buffer_free(&deeper);
    ncs_type_release(&type);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_print_in_their_fewest_digits),
        cmocka_unit_test(strings_print_as_inert_utf8),
        cmocka_unit_test(every_scalar_keeps_its_extremes),
        cmocka_unit_test(other_spellings_of_a_value_are_accepted),
        cmocka_unit_test(a_wrong_value_is_refused_with_what_would_do),
        cmocka_unit_test(malformed_json_is_refused_with_its_place),
        cmocka_unit_test(a_wrong_field_is_refused_with_its_path),
        cmocka_unit_test(json_gives_the_bytes_that_generated_code_does),
        cmocka_unit_test(maps_print_sorted_by_key),
        cmocka_unit_test(a_field_with_presence_prints_only_when_set),
        cmocka_unit_test(an_any_shows_a_payload_whose_schema_is_at_hand),
        cmocka_unit_test(well_known_types_have_their_own_forms),
        cmocka_unit_test(a_well_known_value_with_no_string_prints_as_a_message),
        cmocka_unit_test(an_opaque_body_is_base64),
        cmocka_unit_test(nesting_stops_at_64_levels_both_ways),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
