/* What a user is told of a filter that is refused, or that fails on an event. */
#include "tests/unit/filter/fixture.h"

#include <stdio.h>

typedef struct telling {
    const char *text, *message;
} telling;

static void assert_refusals(const telling *rows, size_t count) {
    for (size_t i = 0; i < count; i++) {
        filter *compiled = NULL;
        assert_int_equal(filter_compile(rows[i].text, &compiled), NCS_INVALID);
        assert_null(compiled);
        assert_string_equal(ncs_last_error(), rows[i].message);
    }
}

static void the_usual_slips_get_a_hint(void **state) {
    (void)state;
    static const telling rows[] = {
        {"$a = 1", "column 4: unexpected \"=\"; write == to compare"},
        {"$a && $b", "column 4: unexpected \"&&\"; write \"and\""},
        {"$a || $b", "column 4: unexpected \"||\"; write \"or\""},
        {"!$a", "column 1: unexpected \"!\"; write \"not\""},
        {"$a <> 1", "column 4: unexpected \"<>\"; write !="},
        {"$a AND $b", "column 4: unexpected \"AND\"; write \"and\""},
        {"($a Or $b)", "column 5: unexpected \"Or\"; write \"or\""},
        {"$a and NOT ($b)", "column 8: unexpected \"NOT\"; write \"not\""},
        {"$a == \"x\"", "column 7: strings take single quotes, as in 'text'"},
        {"$a == 0x3", "column 7: numbers are decimal"},
        {"pos.az > 1", "column 4: unexpected \".\"; a path starts with $ and holds no blanks"},
        {"$ a", "column 3: expected an operator or the end of the filter, not \"a\"; a path holds "
                "no blanks"},
        {"1 not in $a", "column 3: expected an operator or the end of the filter, not \"not\"; "
                        "\"not\" goes before the whole test, as in not (1 in $list)"},
        {"1 < -$a", "column 5: a sign may precede only a number; to negate $a, write 0 - $a"},
        {"1 < $a < 3", "column 8: comparisons do not chain; join them with \"and\""},
        {"not not $a", "column 5: \"not\" does not chain; use parentheses"},
        {"$a._d",
         "column 3: the union form ._d is not supported; test a oneof's member with exist"},
        {"$a.(1)",
         "column 3: the union form .(N) is not supported; test a oneof's member with exist"},
        {"default $a",
         "column 1: the union form \"default\" is not supported; test a oneof's member with exist"},
    };
    assert_refusals(rows, COUNT_OF(rows));
}

static void a_refusal_names_its_place_in_characters(void **state) {
    (void)state;
    static const telling rows[] = {
        {"$a ==", "column 6: expected a value, but the filter ends"},
        {"($a", "column 4: expected an operator or \")\", but the filter ends"},
        {"exist 3", "column 7: expected a name or a $path after \"exist\", not \"3\""},
        {"$a == 'b", "column 7: this string has no closing quote"},
        {"'b\\", "column 1: this string has no closing quote"},
        {"'b\\n'", "column 3: the only escapes in a string are \\' and \\\\"},
        {"$a[1", "column 5: expected ] right after the index"},
        {"$a._length.b", "column 11: a path ends at ._length"},
        {"1 < -9223372036854775809",
         "column 5: this integer is out of range, which is -2^63 to 2^64-1"},
        {"'°\U0001F52D' ≠ 1", "column 6: unexpected \"≠\""},
        {"'\x80\xff' \x1b", "column 6: unexpected \"\\x1b\""},
        {"$a and\n\t$b;", "line 2, column 4: unexpected \";\""},
        {"$a;\r\nand $b", "line 1, column 3: unexpected \";\""},
        {"$a;\n", "column 3: unexpected \";\""},
        {NULL, "the filter is NULL"},
    };
    assert_refusals(rows, COUNT_OF(rows));
}

static void each_failure_is_explained(void **state) {
    static const telling rows[] = {
        {"$ok and $typename == 'a'", "column 9: lab.Reading has no field \"typename\", nor has the "
                                     "header or the data; did you mean \"type_name\"?"},
        {"$qqq", "column 1: lab.Reading has no field \"qqq\", nor has the header or the data"},
        {"True", "column 1: lab.Reading has no field \"True\", nor has the header or the data; did "
                 "you mean \"TRUE\"?"},
        {"$antenna == DV01", "column 13: lab.Reading has no field \"DV01\", nor has the header or "
                             "the data; if it is a string, write 'DV01'"},
        {"$status in sample", "column 12: lab.Reading has no field \"sample\", nor has the header "
                              "or the data; did you mean \"samples\"?"},
        {"$home.azi", "column 6: lab.Position has no field \"azi\"; did you mean \"az\"?"},
        {"$pos.2", "column 5: lab.Position has no field at .2; it has 2, counted from 0"},
        {"$.filterable_data(diff)", "column 1: the data has no diff"},
        {"$.header.variable_header('a b')", "column 1: the header has no 'a b'"},
        {"$curtime.date", "column 9: $curtime has only .time"},
        {"$device._length", "column 8: ._length does not apply to $device, which is a string"},
        {"$gain[0]", "column 6: [0] does not apply to $gain, which is a floating number in the "
                     "header or the data"},
        {"$labels(3)", "column 8: the keys of $labels are of type string, so none is 3"},
        {"$labels(room)", "column 1: $labels has no key room; test for it with exist"},
        {"$track[2].az", "column 1: $track has no element 2; test for it with exist"},
        {"0 < $spare", "column 5: $spare is not set; test for it with exist"},
        {"'atref' == $status",
         "column 1: lab.Status has no label \"atref\"; did you mean \"ATREF\"?"},
        {"$status == $device", "column 9: cannot compare an enum with a string"},
        {"$pos == $labels", "column 6: cannot compare a message with a map"},
        {"'a' in $samples", "column 5: cannot compare a string with an integer"},
        {"1 in $pos", "column 6: \"in\" needs a list or a map, but $pos is a message"},
        {"1 ~ $device", "column 3: \"~\" needs two strings, not an integer and a string"},
        {"1 + 2 - $tags", "column 7: \"-\" needs two numbers, not an integer and a list"},
        {"$ok and (1) + 2", "column 9: a boolean is needed, but (1) + 2 is an integer"},
        {"$big - 1 + 2", "column 10: integer overflow: the result is outside -2^63 to 2^64-1"},
        {"not exist $x and\n1 / $zero", "line 2, column 3: division by zero"},
        {"'\x1b'", "column 1: a boolean is needed, but '\\x1b' is a string"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_explains(*state, rows[i].text, rows[i].message);
}

static void a_long_name_is_shortened(void **state) {
    char text[2000], message[200];
    snprintf(text, sizeof text, "$pos.a%01900d", 0);
    snprintf(message, sizeof message, "column 5: lab.Position has no field \"a%079d...\"", 0);
    assert_explains(*state, text, message);
}

static void an_explanation_is_cut_to_fit(void **state) {
    const specimen *lab = *state;
    filter *compiled = NULL;
    bound_filter *bound = NULL;
    filter_fault fault;
    assert_int_equal(filter_compile("1 / 0", &compiled), NCS_OK);
    assert_int_equal(filter_bind(compiled, "ALMA", lab->type, &bound), NCS_OK);
    assert_int_equal(filter_run(bound, &(filter_event){0}, &fault), FILTER_FAILED);
    char text[9] = "as is";
    filter_explain(bound, &fault, text, 0);
    assert_string_equal(text, "as is");
    filter_explain(bound, &fault, text, sizeof text);
    assert_string_equal(text, "column 3");
    filter_unbind(&bound);
    filter_free(&compiled);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_usual_slips_get_a_hint),
        cmocka_unit_test(a_refusal_names_its_place_in_characters),
        cmocka_unit_test(each_failure_is_explained),
        cmocka_unit_test(a_long_name_is_shortened),
        cmocka_unit_test(an_explanation_is_cut_to_fit),
    };
    return cmocka_run_group_tests(tests, set_up_lab, tear_down_lab);
}
